"""DTU's protocol, as the published scores of 2DGS and Gaussian opacity fields follow it. Lengths are millimetres."""

from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from impasto.capture import Capture, View
from impasto.capture.dtu import Projections, camera_position, find_projections
from impasto.errors import ImpastoError
from impasto.mesh.distances import distances_to_cloud
from impasto.mesh.dtu_truth import Truth, read_positions, tree_of
from impasto.mesh.sampling import sample_lattices, thin
from impasto.mesh.scores import Scores
from impasto.parallel import map_ahead

_SPACING = 0.2
_MARGINS = np.array([[-60], [120]])  # below and above the observed box
_DROPPED_FROM = 20
_THRESHOLD = 1.0  # ours; the protocol has no F-score
_DILATION = 6 / 800  # of a view's width: 6 pixels at the half size that is published, and as far at any other
_MISPLACED = 20  # a camera that fits no better than this is paired with another's position


def score_dtu(mesh: trimesh.Trimesh, reference: Path, capture: Capture | None, threshold: float | None) -> Scores:
    if capture is None:
        raise ImpastoError(f"{reference} is DTU's ground truth. Give the capture too, to cull and align the mesh.")
    truth = Truth.read(reference)
    vertices = trimesh.transform_points(mesh.vertices, millimetres_from_capture(capture, tree_of(reference)))
    kept = inside_masks(np.asarray(mesh.vertices), capture.views)
    triangles = vertices[mesh.faces[kept[mesh.faces].all(axis=1)]]
    points = _sample(vertices[kept], triangles, truth.box + _MARGINS)

    to_reference = distances_to_cloud(points[truth.observes(points)], truth.points, _DROPPED_FROM)
    to_mesh = distances_to_cloud(truth.points_above_table, points, _DROPPED_FROM)
    if not (np.isfinite(to_reference).any() and np.isfinite(to_mesh).any()):
        raise ImpastoError(
            f"Once culled and aligned, none of the mesh is within {_DROPPED_FROM} mm of {reference}. "
            f"Check that the mesh was made from {capture.path}, and that this is scan {truth.scan}."
        )
    culling = "culled by masks" if capture.views[0].mask_source else "not culled, for want of masks"
    return Scores.of(
        to_reference, to_mesh, threshold or _THRESHOLD, f"DTU scan {truth.scan}, in millimetres, {culling}"
    )


def inside_masks(vertices: NDArray[np.float64], views: tuple[View, ...]) -> NDArray[np.bool_]:
    """Which vertices [V, 3] every view sees on its dilated mask, or does not see."""
    kept = np.ones(len(vertices), np.bool_)
    for stray in map_ahead(partial(_off_mask, vertices), views):
        kept[stray] = False
    return kept


def millimetres_from_capture(capture: Capture, tree: Path) -> NDArray[np.float64]:
    """The similarity [4, 4] that takes the capture's frame to that of the ground truth."""
    file, calibration = find_projections(capture.path), tree / "Calibration" / "cal18"
    if file and capture.format == "dtu":
        return Projections.read(file).world_from_capture
    positions = np.array([view.camera.position for view in capture.views])
    if calibration.is_dir():
        return _fit_cameras(positions, read_positions(calibration, len(positions)), calibration)
    if file:
        true_positions = np.array([camera_position(each) for each in Projections.read(file).pixel_from_world])
        return _fit_cameras(positions, true_positions[: len(positions)], file)
    raise ImpastoError(
        f"{calibration} is missing, and {capture.path} has no cameras.npz. Add either, to align the mesh with the scan."
    )


def _off_mask(vertices: NDArray[np.float64], view: View) -> NDArray[np.intp]:
    mask, camera = view.mask(at_least=1), view.camera
    if mask is None:
        return np.empty(0, np.intp)
    background = distance_transform_edt(~mask) > max(round(_DILATION * camera.width), 1) if mask.any() else ~mask
    x, y, z = camera.rotation @ (vertices - camera.position).T
    with np.errstate(divide="ignore", invalid="ignore"):
        column, row = camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy
    seen = np.flatnonzero((z > 0) & (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height))
    return np.asarray(seen[background[row[seen].astype(np.intp), column[seen].astype(np.intp)]])


def _fit_cameras(positions: NDArray[np.float64], targets: NDArray[np.float64], source: Path) -> NDArray[np.float64]:
    """Scale is the ratio of the mean distances to the centroids, and the rest a least-squares fit."""
    here, there = positions - positions.mean(axis=0), targets - targets.mean(axis=0)
    if len(here) != len(there) or min(np.linalg.matrix_rank(each, rtol=1e-6) for each in (here, there)) < 2:
        raise ImpastoError(f"Aligning needs 3 or more views, not in a line, and a camera in {source} for each.")
    scale = np.linalg.norm(there, axis=1).mean() / np.linalg.norm(here, axis=1).mean()
    similarity = np.eye(4)
    similarity[:3, :3] = scale * Rotation.align_vectors(there, here)[0].as_matrix()
    similarity[:3, 3] = targets.mean(axis=0) - similarity[:3, :3] @ positions.mean(axis=0)
    if (misfit := np.linalg.norm(here @ similarity[:3, :3].T - there, axis=1).max()) > _MISPLACED:
        raise ImpastoError(
            f"The capture's cameras are up to {misfit:.0f} mm from those in {source}. "
            "They are paired in name order, so check that none of the scan's photos is missing."
        )
    return similarity


def _sample(
    vertices: NDArray[np.float64], triangles: NDArray[np.float64], box: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Evenly spaced points [N, 3] within a box [2, 3]."""
    # A far background would take most of the samples, only to lose them.
    outside = ((triangles < box[0]).all(axis=1) | (triangles >= box[1]).all(axis=1)).any(axis=1)
    points = np.concatenate([vertices, sample_lattices(triangles[~outside], _SPACING)])
    points = points[((points >= box[0]) & (points < box[1])).all(axis=1)]
    return thin(points, _SPACING) if len(points) else points
