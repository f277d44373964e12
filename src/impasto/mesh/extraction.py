"""`extract_mesh`: from a model to a coloured mesh."""

import logging
import math
from collections.abc import Sequence
from typing import get_args

import numpy as np
from trimesh import Trimesh

from impasto.camera import Camera
from impasto.capture import Capture, View
from impasto.errors import ImpastoError
from impasto.mesh.cleaning import without_crumbs
from impasto.mesh.colouring import colours_of
from impasto.mesh.depth_maps import DepthMaps
from impasto.mesh.fusion import fuse
from impasto.mesh.marching import zero_level
from impasto.mesh.planning import Space, plan_grid
from impasto.mesh.samples import Samples
from impasto.model import Model
from impasto.stream.viewpoints import guessed_cameras

_FEWEST_VOXELS = 100_000
_VOXELS_PER_SAMPLE = 6
_FEWEST_SAMPLES = 1_000_000


def extract_mesh(
    model: Model,
    *,
    cameras: Capture | Sequence[Camera] = (),
    space: Space = "auto",
    radius: float | None = None,
    voxel_size: float | None = None,
    max_voxels: int = 50_000_000,
    max_depth: float | None = None,
    truncation: float = 10.0,
    min_faces: int = 500,
) -> Trimesh:
    """Fuse a model's rendered depth into a mesh in the capture's frame, with sRGB vertex colours and outward faces.

    Lengths are in the capture's units. The mesh's `metadata` holds the `space`, `radius` and `voxel_size` used.

    Args:
        cameras: The views to fuse; by default those that the model was trained on. A capture gives its training
            views, and its object masks if it has any.
        space: "bounded" has voxels of one size, and "contracted" larger ones far from the subject.
        radius: How far from the middle of the surface a bounded mesh ends, or contracted voxels start to grow.
        voxel_size: By default a pixel's footprint at the subject, or as near to that as `max_voxels` allows.
        max_voxels: Bounds the memory, and with it the size of the mesh.
        max_depth: Ignore pixels that are deeper than this.
        truncation: How many voxels behind its surface a view takes for solid. More copes with noisier depth, and
            less keeps thin parts thin.
        min_faces: Drop connected pieces with fewer faces, except the largest.
    """
    lengths = {"--radius": radius, "--voxel-size": voxel_size, "--max-depth": max_depth, "--truncation": truncation}
    _check_options(space, max_voxels, lengths)
    origin, scale = np.array(model.frame.origin), model.frame.scale
    depth_maps = DepthMaps(model, _views(model, cameras), max_depth)

    samples = Samples.of(depth_maps, max(max_voxels // _VOXELS_PER_SAMPLE, _FEWEST_SAMPLES))
    if not len(samples):
        advice = "Raise --max-depth." if max_depth else "Check that the cameras are the model's, or train for longer."
        raise ImpastoError(f"The mesh is empty, as no camera sees a pixel that is at least half opaque. {advice}")
    plan = plan_grid(samples, space, radius and radius / scale, voxel_size and voxel_size / scale, max_voxels)
    del samples

    distances = fuse(depth_maps, plan.grid, plan.blocks, truncation, model.device).cpu().numpy()
    places, faces = zero_level(distances, plan.blocks)
    del distances
    if not len(faces):
        raise ImpastoError(
            f"The mesh is empty, as the views agree on no surface in voxels of {plan.grid.voxel_size * scale:.3g}. "
            "Try another --voxel-size, or train for longer."
        )
    places, faces = without_crumbs(places, faces, min_faces)
    points, sizes = plan.grid.points_at(places)
    colours = colours_of(points, sizes, depth_maps, model.device)

    metadata = {
        "space": "contracted" if plan.grid.contraction else "bounded",
        "radius": plan.radius * scale,
        "voxel_size": plan.grid.voxel_size * scale,
    }
    return Trimesh(origin + scale * points.T, faces, vertex_colors=colours, metadata=metadata, process=False)


def _check_options(space: str, max_voxels: int, lengths: dict[str, float | None]) -> None:
    if space not in get_args(Space):
        raise ImpastoError(f"space must be among {', '.join(get_args(Space))}, not {space!r}.")
    if max_voxels < _FEWEST_VOXELS:
        raise ImpastoError(f"--max-voxels must be at least {_FEWEST_VOXELS:,}, not {max_voxels}.")
    for flag, length in lengths.items():
        if length is not None and not 0 < length < math.inf:
            raise ImpastoError(f"{flag} must be a number above 0, not {length}.")


def _views(model: Model, cameras: Capture | Sequence[Camera]) -> Sequence[View | Camera]:
    if isinstance(cameras, Capture):
        return cameras.train or cameras.views
    if known := cameras or model.cameras:
        return known
    message = "The model does not record its cameras, so they are guessed. That suits only an object; use --cameras."
    logging.getLogger("impasto").warning(message)
    # The nearer half of the guesses may stand inside the object, and would take its inside for open space.
    guesses = guessed_cameras(model)
    middle = np.mean([camera.position for camera in guesses], axis=0)
    return sorted(guesses, key=lambda camera: float(np.linalg.norm(camera.position - middle)))[len(guesses) // 2 :]
