"""The 3D Gaussian, drawn through its affine projection (Zwicker et al. 2001; Kerbl et al. 2023)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from impasto.lanes import Number, Value, clamp, exp, exp2, rsqrt, sqrt, total, where
from impasto.primitives.base import Coverage, Ellipse, Footprint, Primitive
from impasto.primitives.spot import UNIT, Spot, squared_reach, whitened
from impasto.primitives.viewpoint import Placed, Viewpoint, screen_jacobian
from impasto.table import Fields, Layout

GUARD_BAND = 0.15  # of the image; the affine projection is frozen beyond it, where it would blow up


@dataclass(frozen=True)
class Gaussian(Primitive):
    """alpha = opacity exp(-d² / 2), d being the Mahalanobis distance under the projected covariance."""

    name: ClassVar[str] = "gaussian"
    own_from_local_size: ClassVar[int] = 2

    @property
    def layout(self) -> Layout:
        return Layout.of(log_scales=3)

    @property
    def shape_size(self) -> int:
        return 4

    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        slope = (
            _within_guard_band(placed.slope[0], view.fx, view.cx, view.width),
            _within_guard_band(placed.slope[1], view.fy, view.cy, view.height),
        )
        scales = [exp(log_scale) for log_scale in splat["log_scales"]]
        spot = Spot.of(*screen_jacobian(placed.axes, scales, slope, placed.centre[2], view), self.dilation)
        log_opacity = spot.log_opacity(placed.opacity, self.antialias)
        reach = sqrt(squared_reach(log_opacity)) * UNIT
        correlation = spot.xy * rsqrt(spot.xx) * rsqrt(spot.yy)
        bound = Ellipse(*placed.pixel, reach * sqrt(spot.xx), reach * sqrt(spot.yy), correlation)
        normal = placed.facing(_shortest_axis(splat["log_scales"], placed.axes))
        return Footprint([*spot.whitening, log_opacity], bound, normal, spot.own_from_whitened())

    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        u, v = whitened(shape, dx, dy)
        return Coverage(exp2(shape[3] - v * v - u * u), local=(u, v))

    def size(self, splat: Fields) -> Value:
        return total(exp(size) for size in splat["log_scales"]) * (1 / 3)

    def start(self, sizes: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        return {"quats": torch.eye(4)[0].expand(len(sizes), 4), "log_scales": sizes.log().expand(-1, 3)}

    def extents(self, splats: dict[str, Tensor]) -> Tensor:
        return splats["log_scales"].exp()

    def scaled(self, splats: dict[str, Tensor], factors: Tensor) -> dict[str, Tensor]:
        return {"log_scales": splats["log_scales"] + factors.log()}

    def shrinkage(self, splats: dict[str, Tensor], powers: Tensor, weights: Tensor) -> Tensor:
        """Keeps the integral along a line through the centre (Kheradmand et al. 2024)."""
        return 1 / (weights / powers.sqrt()).sum(1, keepdim=True)


def _within_guard_band(slope: Value, focal: Number, centre: Number, size: Number) -> Value:
    return clamp(slope, (-GUARD_BAND * size - centre) / focal, ((1 + GUARD_BAND) * size - centre) / focal)


def _shortest_axis(sizes: list[Value], axes: list[list[Value]]) -> list[Value]:
    first, second = (sizes[0] <= sizes[1]) & (sizes[0] <= sizes[2]), sizes[1] <= sizes[2]
    return [where(first, a, where(second, b, c)) for a, b, c in zip(*axes, strict=True)]
