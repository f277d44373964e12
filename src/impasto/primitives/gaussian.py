"""The 3D Gaussian, drawn through its affine projection (Zwicker et al. 2001; Kerbl et al. 2023)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from impasto.lanes import LOG2_E, Number, Value, clamp, dot, exp, exp2, log2, maximum, rsqrt, sqrt, total, where
from impasto.primitives.base import MIN_ALPHA, Coverage, Ellipse, Footprint, Primitive
from impasto.primitives.viewpoint import Placed, Viewpoint, screen_jacobian
from impasto.table import Fields, Layout

_GUARD_BAND = 0.15  # of the image; the affine projection is frozen beyond it, where it would blow up


@dataclass(frozen=True)
class Gaussian(Primitive):
    """alpha = opacity exp(-d² / 2), d being the Mahalanobis distance under the projected covariance."""

    name: ClassVar[str] = "gaussian"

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
        x, y = screen_jacobian(placed.axes, scales, slope, placed.centre[2], view)
        xx, xy, yy = dot(x, x) + self.dilation, dot(x, y), dot(y, y) + self.dilation
        # A sum of squares, because xx yy - xy² cancels for a needle.
        minors = [x[i] * y[j] - x[j] * y[i] for i, j in ((0, 1), (1, 2), (2, 0))]
        determinant = dot(minors, minors) + self.dilation * (xx + yy - self.dilation)

        log_opacity = log2(maximum(placed.opacity, 1e-30))
        if self.antialias:
            log_opacity += 0.5 * log2(maximum(dot(minors, minors) / determinant, 1e-30))
        # The inverse Cholesky factor, scaled so that alpha = 2^(log_opacity - u² - v²).
        v_by_y = rsqrt(yy) * math.sqrt(LOG2_E / 2)
        u_by_x = v_by_y * yy * rsqrt(determinant)
        shape = [u_by_x, -(u_by_x * xy / yy), v_by_y, log_opacity]

        reach = sqrt(maximum(log_opacity - math.log2(MIN_ALPHA), 0.0) * (2 / LOG2_E))
        bound = Ellipse(*placed.pixel, reach * sqrt(xx), reach * sqrt(yy), xy * rsqrt(xx) * rsqrt(yy))
        return Footprint(shape, bound, _shortest_axis(splat["log_scales"], placed.axes))

    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        u_by_x, u_by_y, v_by_y, log_opacity = shape
        u, v = u_by_x * dx + u_by_y * dy, v_by_y * dy
        return Coverage(exp2(log_opacity - v * v - u * u))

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
    return clamp(slope, (-_GUARD_BAND * size - centre) / focal, ((1 + _GUARD_BAND) * size - centre) / focal)


def _shortest_axis(sizes: list[Value], axes: list[list[Value]]) -> list[Value]:
    first, second = (sizes[0] <= sizes[1]) & (sizes[0] <= sizes[2]), sizes[1] <= sizes[2]
    return [where(first, a, where(second, b, c)) for a, b, c in zip(*axes, strict=True)]
