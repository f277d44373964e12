"""Scores a mesh against the true surface: Chamfer distance and F-score."""

import math
from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import NDArray

from impasto.capture import Capture
from impasto.errors import ImpastoError
from impasto.mesh.distances import distances_to_cloud, distances_to_triangles
from impasto.mesh.dtu import score_dtu
from impasto.mesh.dtu_truth import is_dtu_truth
from impasto.mesh.reference import find_fault, read_reference
from impasto.mesh.sampling import sample_at_random
from impasto.mesh.scores import Scores

__all__ = ["Scores", "score_against"]

_SAMPLES = 200_000  # each way; a share is then good to about 0.1%
_THRESHOLD = 0.005  # of the diagonal of the reference's bounding box


def score_against(
    mesh: trimesh.Trimesh, reference: Path, *, capture: Capture | None = None, threshold: float | None = None
) -> Scores:
    """Measure the distances from a mesh to a reference, and back.

    Args:
        mesh: In the capture's frame.
        reference: A mesh or a point cloud in the same frame; or DTU's `Points/stl/stlNNN_total.ply`, which selects
            DTU's protocol and its millimetres.
        capture: The one that the mesh was made from. Only DTU's protocol needs it.
        threshold: The distance within which a point counts towards the F-score. By default it is 0.5% of the diagonal
            of the reference's bounding box, or 1 mm for DTU.
    """
    if threshold is not None and not 0 < threshold < math.inf:
        raise ImpastoError(f"The F-score's threshold is {threshold}, but must be a positive distance.")
    if fault := find_fault(mesh) if len(mesh.faces) else "has no faces":
        raise ImpastoError(f"The mesh {fault}, so it cannot be scored against {reference}. Extract it again.")
    if is_dtu_truth(reference):
        return score_dtu(mesh, reference, capture, threshold)

    truth = read_reference(reference)
    threshold = threshold or _THRESHOLD * float(np.linalg.norm(np.ptp(truth.vertices, axis=0)))
    protocol = f"to a {'mesh' if len(truth.faces) else 'point cloud'}, in the capture's units"
    return Scores.of(_distances(mesh, truth), _distances(truth, mesh), threshold, protocol)


def _distances(source: trimesh.Trimesh, target: trimesh.Trimesh) -> NDArray[np.float64]:
    """Only the source is sampled. Gaps between samples of the target would put a floor under the score."""
    points = sample_at_random(source, _SAMPLES)
    if len(target.faces):
        return distances_to_triangles(points, target.triangles)
    return distances_to_cloud(points, target.vertices)
