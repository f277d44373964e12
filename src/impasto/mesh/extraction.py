"""`extract_mesh`: from a model to a coloured mesh."""

import logging
import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from trimesh import Trimesh

from impasto.camera import Camera
from impasto.capture import Capture, View
from impasto.errors import ImpastoError
from impasto.mesh.colouring import colours_of
from impasto.mesh.depth_maps import DepthMaps
from impasto.mesh.fusion import Space, fused_surface, plan_fusion
from impasto.mesh.surface import Surface
from impasto.mesh.tetrahedra import level_surface
from impasto.model import Model
from impasto.primitives import RayGaussian
from impasto.stream.viewpoints import guessed_cameras

Method: TypeAlias = Literal["fusion", "tetrahedra"]
_Extracted: TypeAlias = tuple[Surface, NDArray[np.uint8], dict[str, Any]]  # with its colours and its metadata

# The options that belong to one method, and their defaults.
_OWN_OPTIONS: dict[Method, dict[str, Any]] = {
    "fusion": {"space": "auto", "radius": None, "voxel_size": None, "max_voxels": 50_000_000, "truncation": 10.0},
    "tetrahedra": {"max_points": 1_000_000},
}
_LEAST_COUNTS = {"max_voxels": 100_000, "max_points": 1000}
_LENGTHS = "radius", "voxel_size", "max_depth", "truncation"


def extract_mesh(
    model: Model,
    *,
    method: Method | None = None,
    cameras: Capture | Sequence[Camera] = (),
    max_depth: float | None = None,
    min_faces: int = 500,
    space: Space | None = None,
    radius: float | None = None,
    voxel_size: float | None = None,
    max_voxels: int | None = None,
    truncation: float | None = None,
    max_points: int | None = None,
) -> Trimesh:
    """A model's surface as a mesh in the capture's frame, with sRGB vertex colours and outward faces.

    Lengths are in the capture's units. The mesh's `metadata` holds the `method`, and the `space`, `radius` and
    `voxel_size` that fusion used, or the number of `points` that the tetrahedra had.

    Args:
        method: "fusion" fuses rendered depth, and suits any model. "tetrahedra" finds where the opacity field of 3D
            Gaussians is 0.5, and is the default for `gof` unless an option of fusion is given.
        cameras: The views to use; by default those that the model was trained on. A capture gives its training
            views, and its object masks if it has any.
        max_depth: A view ignores what is deeper than this.
        min_faces: Drop connected pieces with fewer faces, except the largest.
        space: Fusion: "bounded" has voxels of one size, and "contracted" larger ones far from the subject.
        radius: Fusion: how far from the middle of the surface a bounded mesh ends, or contracted voxels start to grow.
        voxel_size: Fusion: by default a pixel's footprint at the subject, or as near to that as `max_voxels` allows.
        max_voxels: Fusion: bounds the memory, and with it the size of the mesh. By default 50,000,000.
        truncation: Fusion: how many voxels behind its surface a view takes for solid, by default 10. More copes with
            noisier depth, and less keeps thin parts thin.
        max_points: Tetrahedra: bounds the time, the memory and the size of the mesh. A splat gives 9 points, and those
            that look largest come first. By default 1,000,000.
    """
    grid = {"space": space, "radius": radius, "voxel_size": voxel_size, "max_voxels": max_voxels}
    for_fusion = grid | {"truncation": truncation}
    has_field = isinstance(model.primitive, RayGaussian) and all(value is None for value in for_fusion.values())
    method = method or ("tetrahedra" if has_field else "fusion")
    options = _checked_options(method, max_depth=max_depth, max_points=max_points, **for_fusion)
    extract = _by_fusion if method == "fusion" else _by_tetrahedra
    surface, colours, facts = extract(DepthMaps(model, _views(model, cameras), max_depth), min_faces, **options)
    vertices = np.array(model.frame.origin) + model.frame.scale * surface.points.T
    return Trimesh(vertices, surface.faces, vertex_colors=colours, metadata={"method": method} | facts, process=False)


def _by_fusion(depth_maps: DepthMaps, min_faces: int, truncation: float, **grid: Any) -> _Extracted:
    plan, scale = plan_fusion(depth_maps, **grid), depth_maps.model.frame.scale
    surface = fused_surface(depth_maps, plan, truncation).without_crumbs(min_faces)
    facts = {
        "space": "contracted" if plan.grid.contraction else "bounded",
        "radius": plan.radius * scale,
        "voxel_size": plan.grid.voxel_size * scale,
    }
    return surface, colours_of(surface, depth_maps, depth_maps.model.device), facts


def _by_tetrahedra(depth_maps: DepthMaps, min_faces: int, max_points: int) -> _Extracted:
    surface, points = level_surface(depth_maps.model, depth_maps.views, depth_maps.max_depth, max_points)
    surface = surface.without_crumbs(min_faces)
    return surface, colours_of(surface, depth_maps.once(), depth_maps.model.device), {"points": points}


def _checked_options(method: Method, **options: Any) -> dict[str, Any]:
    """The method's own, with defaults for those that are None."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value, kind in (("method", method, Method), ("space", given.get("space", "auto"), Space)):
        if value not in get_args(kind):
            raise ImpastoError(f"{name} must be among {', '.join(get_args(kind))}, not {value!r}.")
    for name, value in given.items():
        flag = "--" + name.replace("_", "-")
        for other, own in _OWN_OPTIONS.items():
            if name in own and other != method:
                raise ImpastoError(f"{flag} applies to --method {other}, not to {method}. Leave it out.")
        if name in _LEAST_COUNTS and value < _LEAST_COUNTS[name]:
            raise ImpastoError(f"{flag} must be at least {_LEAST_COUNTS[name]:,}, not {value}.")
        if name in _LENGTHS and not 0 < value < math.inf:
            raise ImpastoError(f"{flag} must be a number above 0, not {value}.")
    return {name: given.get(name, default) for name, default in _OWN_OPTIONS[method].items()}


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
