"""Gaussians as the opacity field meets them: along any ray, and only as far as a point on it."""

import math
from dataclasses import dataclass, replace

import torch

from impasto.errors import ImpastoError
from impasto.lanes import Value, exp2, maximum, sqrt, where
from impasto.model import Model
from impasto.primitives.base import Coverage, Ellipse, Footprint
from impasto.primitives.gaussian import Gaussian
from impasto.primitives.ray_gaussian import NO_FILTER, Ray, RayGaussian
from impasto.primitives.viewpoint import Placed, Viewpoint
from impasto.table import Fields

_TO_PIXEL_CENTRE = math.sqrt(0.5)  # from anywhere in that pixel, at most


@dataclass(frozen=True)
class Solid(RayGaussian):
    """Binning heeds only the centres of pixels, so this bound holds the centre of every pixel that it touches."""

    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        footprint = super().project(splat, placed, view)
        return footprint._replace(bound=_widened(footprint.bound, _TO_PIXEL_CENTRE))

    def cover_up_to(self, shape: list[Value], dx: Value, dy: Value, depth_ratio: Value) -> Coverage:
        """`cover` at a point that is so many times as deep as the centre. Behind the peak it is the peak's."""
        peak, (u, v, w, squared_length), nearness = self.cover(shape, dx, dy), Ray.of(shape, dx, dy), shape[6]
        gap = maximum(peak.depth_ratio - depth_ratio, 0.0)
        scaled_gap = gap * (1.0 / maximum(nearness, 1e-30))
        # Stepping back from the peak keeps the digits that (1 - r w) / nearness would lose for a thin splat.
        local = [part + step for part, step in zip(peak.local, (-(gap * u), -(gap * v), scaled_gap * w), strict=True)]
        return Coverage(peak.alpha * exp2(-(gap * scaled_gap * squared_length)), peak.depth_ratio - gap, local=local)


def as_solids(model: Model) -> Model:
    primitive, fields = model.primitive, {name: field.detach() for name, field in model.splats.fields().items()}
    if not isinstance(primitive, Gaussian):
        raise ImpastoError(
            f"--method tetrahedra needs 3D Gaussians, but {primitive.name} splats are flat. Use --method fusion."
        )
    fields.setdefault("log_filters", torch.full_like(fields["opacity_logits"], NO_FILTER))
    solid = Solid(primitive.dilation, primitive.antialias)
    return replace(model, primitive=solid, splats=Model.from_fields(solid, fields).splats)


def _widened(bound: Ellipse, margin: float) -> Ellipse:
    """For any p > 0, the ellipse (1 + 1/p) A + (1 + p) B holds every sum of a point of A and a point of B."""
    x, y, half_width, half_height, correlation = bound
    p = maximum(sqrt(half_width * half_height) * (1 / margin), 1.0)
    gain, added = 1.0 + 1.0 / p, (1.0 + p) * margin**2
    wider, higher = (sqrt(gain * half * half + added) for half in (half_width, half_height))
    lean = correlation * gain * (half_width / wider) * (half_height / higher)
    return Ellipse(x, y, where(half_width > 0.0, wider, 0.0), higher, lean)
