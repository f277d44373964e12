"""The Gaussian surfel of 2DGS (Huang et al. 2024): a flat Gaussian, drawn where each ray meets its plane."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from impasto.lanes import LOG2_E, Value, exp, exp2, log2, maximum, minimum, sqrt, where
from impasto.primitives.base import Coverage, Ellipse, Footprint, Primitive
from impasto.primitives.plane import HOMOGRAPHY_SIZE, Plane, hit, random_quats
from impasto.primitives.spot import UNIT, squared_reach
from impasto.primitives.viewpoint import Placed, Viewpoint
from impasto.table import Fields, Layout


@dataclass(frozen=True)
class GaussianSurfel(Primitive):
    """alpha = opacity exp(-(u² + v²) / 2), with (u, v) in deviations along the first two axes."""

    name: ClassVar[str] = "surfel"
    dilation: float = 0.15
    low_pass: bool = False  # the published filter: the falloff is at least exp(-d²), d pixels from the centre

    @property
    def layout(self) -> Layout:
        return Layout.of(log_scales=2)

    @property
    def shape_size(self) -> int:
        return HOMOGRAPHY_SIZE + 1

    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        plane = sharp = Plane.of(placed, [exp(log_scale) * UNIT for log_scale in splat["log_scales"]], view)
        opacity = placed.opacity
        if self.dilation:
            plane = sharp.dilated(self.dilation * UNIT**2)
            if self.antialias:
                opacity *= abs(sharp.determinant / plane.determinant)
        log_opacity = log2(maximum(opacity, 1e-30))
        reach = sqrt(squared_reach(log_opacity))
        bound = plane.bound(reach, placed, view)
        if self.low_pass:
            bound = _widened(bound, reach * LOG2_E**-0.5)
        return Footprint([*plane.homography(), log_opacity], bound, placed.facing(placed.axes[2]))

    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        u, v, depth_ratio = hit(shape[:HOMOGRAPHY_SIZE], dx, dy)
        fall = (u * u + v * v) * (depth_ratio * depth_ratio)
        local = [part * (depth_ratio * UNIT) for part in (u, v)]
        if self.low_pass:
            filtered = (dx * dx + dy * dy) * LOG2_E
            fall, depth_ratio = minimum(fall, filtered), where(fall < filtered, depth_ratio, 1.0)
        return Coverage(exp2(shape[-1] - fall), depth_ratio, local=local)

    def size(self, splat: Fields) -> Value:
        return 0.5 * (exp(splat["log_scales"][0]) + exp(splat["log_scales"][1]))

    def start(self, sizes: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        return {"quats": random_quats(len(sizes), generator), "log_scales": sizes.log().expand(-1, 2)}

    def extents(self, splats: dict[str, Tensor]) -> Tensor:
        return torch.nn.functional.pad(splats["log_scales"].exp(), (0, 1))

    def scaled(self, splats: dict[str, Tensor], factors: Tensor) -> dict[str, Tensor]:
        return {"log_scales": splats["log_scales"] + factors.log()}

    def shrinkage(self, splats: dict[str, Tensor], powers: Tensor, weights: Tensor) -> Tensor:
        """Keeps the integral over the plane."""
        return (weights / powers).sum(1, keepdim=True).rsqrt()


def _widened(ellipse: Ellipse, radius: Value) -> Ellipse:
    """Holds a disc about any point of the ellipse: (1 + p) A + (1 + 1/p) B holds the sum of two ellipses."""
    share = radius / maximum(maximum(ellipse.half_width, ellipse.half_height), 1e-3)
    grown, added = 1.0 + share, radius * radius * (1.0 + 1.0 / maximum(share, 1e-6))
    half_width, half_height = (sqrt(grown * half * half + added) for half in (ellipse.half_width, ellipse.half_height))
    lean = ellipse.correlation * grown * (ellipse.half_width / half_width) * (ellipse.half_height / half_height)
    return Ellipse(ellipse.x, ellipse.y, where(ellipse.half_width > 0.0, half_width, 0.0), half_height, lean)
