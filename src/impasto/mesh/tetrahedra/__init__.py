"""Finds a surface as a level set of the opacity field, by marching tetrahedra (Yu et al. 2024)."""

from collections.abc import Sequence

import numpy as np
import torch

from impasto.camera import Camera
from impasto.capture import View
from impasto.errors import ImpastoError
from impasto.mesh.surface import Surface
from impasto.mesh.tetrahedra.bisection import crossings
from impasto.mesh.tetrahedra.field import OpacityField
from impasto.mesh.tetrahedra.marching import delaunay_cells, march
from impasto.mesh.tetrahedra.points import DEVIATIONS, choose_points
from impasto.mesh.tetrahedra.solids import as_solids
from impasto.model import Model

__all__ = ["level_surface"]

_FEWEST_POINTS = 5  # that Qhull takes


def level_surface(
    model: Model, views: Sequence[View | Camera], max_depth: float | None, max_points: int
) -> tuple[Surface, int]:
    """The surface, and the number of points between which it was sought."""
    field = OpacityField(as_solids(model), views, max_depth)
    places, reaches, is_inside = choose_points(field, max_points)
    _require(len(places) >= _FEWEST_POINTS and bool(is_inside.any()), field)
    edges, faces = march(places, delaunay_cells(places), is_inside, reaches)

    inner, outer, spans = (
        torch.from_numpy(part.astype(np.float32)).to(model.device)
        for part in (places[edges[:, 0]], places[edges[:, 1]], reaches[edges].sum(axis=1))
    )
    spans = spans.clamp(max=spans.median() / 2)  # a floor's splats are so wide that its whole shadow is within reach
    points, is_surface = (part.cpu().numpy() for part in crossings(field, inner, outer, spans))
    faces = faces[is_surface[faces].all(axis=1)]
    _require(len(faces) > 0, field)
    return Surface(points.T.astype(np.float64), reaches[edges].min(axis=1) / DEVIATIONS, faces), len(places)


def _require(has_surface: bool, field: OpacityField) -> None:
    if not has_surface:
        advice = "Raise --max-depth." if field.max_depth else "Check the cameras, or train for longer."
        raise ImpastoError(f"The mesh is empty, as the cameras see nothing that is at least half opaque. {advice}")
