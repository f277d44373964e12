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
from impasto.mesh.colouring import colours_of
from impasto.mesh.depth_maps import DepthMaps
from impasto.mesh.fusion import Space, fused_surface, plan_fusion
from impasto.model import Model
from impasto.stream.viewpoints import guessed_cameras

_FEWEST_VOXELS = 100_000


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
    depth_maps = DepthMaps(model, _views(model, cameras), max_depth)
    plan = plan_fusion(depth_maps, space, radius, voxel_size, max_voxels)
    surface = fused_surface(depth_maps, plan, truncation).without_crumbs(min_faces)
    colours = colours_of(surface, depth_maps, model.device)
    del depth_maps  # before the mesh takes its own memory

    origin, scale = np.array(model.frame.origin), model.frame.scale
    metadata = {
        "space": "contracted" if plan.grid.contraction else "bounded",
        "radius": plan.radius * scale,
        "voxel_size": plan.grid.voxel_size * scale,
    }
    return Trimesh(
        origin + scale * surface.points.T, surface.faces, vertex_colors=colours, metadata=metadata, process=False
    )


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
