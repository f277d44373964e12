"""The 3D Gaussian of Gaussian Opacity Fields (Yu et al. 2024), drawn where it peaks along each ray.

In a frame where the Gaussian is round and the camera looks at it from the distance D, a ray runs along
(u, v, D w), with u, v and w - 1 linear in the pixel's offset. It passes the centre at the squared distance
(u² + v²) / (w² + (u² + v²) / D²), in which nothing cancels however thin the splat is.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from impasto.lanes import Value, as_value, cross, detach, dot, exp, exp2, maximum, normalised, rsqrt, sqrt, where
from impasto.primitives.base import Coverage, Footprint
from impasto.primitives.gaussian import Gaussian
from impasto.primitives.plane import Plane
from impasto.primitives.spot import UNIT, Spot, squared_area, squared_reach, whitened
from impasto.primitives.viewpoint import Placed, Viewpoint, screen_jacobian
from impasto.table import Fields, Layout

NO_FILTER = -20.0  # as a logarithm
_NEAREST_PEAK = 0.01  # of the centre's depth; a peak that is nearer, or behind the camera, is not drawn


class Ray(NamedTuple):
    """A pixel's ray as a splat sees it."""

    u: Value
    v: Value
    w: Value
    squared_length: Value  # of (u / D, v / D, w)

    @classmethod
    def of(cls, shape: list[Value], dx: Value, dy: Value) -> "Ray":
        (u, v), (_, tilt_u, tilt_v, nearness) = whitened(shape, dx, dy), shape[3:]
        w = 1.0 - tilt_u * u - tilt_v * v
        return cls(u, v, w, maximum(w * w + nearness * (u * u + v * v), 1e-12))


@dataclass(frozen=True)
class RayGaussian(Gaussian):
    """alpha = opacity exp(-|xi|² / 2), xi being the ray's nearest point to the centre, in deviations.

    `log_filters` is the deviation of a round Gaussian that blurs the splat in space, so that no training view sees it
    thinner than a pixel (Yu et al. 2024, Mip-Splatting). It has no gradient.
    """

    name: ClassVar[str] = "ray-gaussian"
    normal_size: ClassVar[int] = 4
    own_from_local_size: ClassVar[int] = 3
    dilation: float = 0.0

    @property
    def layout(self) -> Layout:
        return Layout.of(log_scales=3, log_filters=1)

    @property
    def shape_size(self) -> int:
        return 7

    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        blur, opacity, scales = exp(2.0 * detach(splat["log_filters"][0])), placed.opacity, []
        for log_scale in splat["log_scales"]:
            variance = exp(log_scale) * exp(log_scale) + blur
            scales.append(variance * rsqrt(variance))
            opacity *= exp(log_scale) * rsqrt(variance)

        x, y = screen_jacobian(placed.axes, scales, placed.slope, placed.centre[2], view)
        z = [axis[2] * (scale * (1.0 / placed.centre[2])) for axis, scale in zip(placed.axes, scales, strict=True)]
        spot = Spot.of(x, y, self.dilation)
        own = spot.own_from_whitened()
        tilt = [dot(z, column) for column in zip(*own, strict=True)]
        # 1 / D² is the variance of the depth behind one pixel: a ratio of determinants.
        volume = dot(cross(x, y), z)
        dilated = self.dilation * (squared_area(x, z) + squared_area(y, z) + self.dilation * dot(z, z))
        nearness = (volume * volume + dilated) / spot.determinant * UNIT**2

        log_opacity = spot.log_opacity(opacity, self.antialias)
        u_by_x, u_by_y, v_by_y = spot.whitening
        plane = Plane([1.0 / u_by_x, -(u_by_y / u_by_x / v_by_y)], [as_value(0.0), 1.0 / v_by_y], tilt)
        reach = squared_reach(log_opacity)
        bound = plane.bound(sqrt(reach / maximum(1.0 - nearness * reach, 1e-6)), placed, view)

        lens = [as_value(view.fx), as_value(view.fy), *placed.slope]
        own = [[*row, dot(tilt, row) - depth * UNIT**2] for row, depth in zip(own, z, strict=True)]
        return Footprint([*spot.whitening, log_opacity, *tilt, nearness], bound, lens, own)

    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        u, v, w, squared_length = Ray.of(shape, dx, dy)
        fall, depth_ratio = (u * u + v * v) * (1.0 / squared_length), w * (1.0 / squared_length)
        alpha = where(depth_ratio > _NEAREST_PEAK, exp2(shape[3] - fall), 0.0)
        return Coverage(alpha, maximum(depth_ratio, _NEAREST_PEAK), local=(u * depth_ratio, v * depth_ratio, fall))

    def normal_at(self, shape: list[Value], normal: list[Value], dx: Value, dy: Value) -> list[Value]:
        """Of the plane in which neighbouring rays peak: minus the gradient of `squared_length` by the ray."""
        (u, v, w, _), (u_by_x, u_by_y, v_by_y, _, tilt_u, tilt_v, nearness) = Ray.of(shape, dx, dy), shape
        fx, fy, slope_x, slope_y = normal
        by_u, by_v = tilt_u * w - nearness * u, tilt_v * w - nearness * v
        x, y = by_u * u_by_x * fx, (by_u * u_by_y + by_v * v_by_y) * fy
        return normalised([x, y, -(w + x * slope_x + y * slope_y)])

    def start(self, sizes: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        return super().start(sizes, generator) | {"log_filters": torch.full_like(sizes, NO_FILTER)}


def filtered(splats: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """The deviations [N, 3] of splats as they are drawn, and the share [N, 1] of their opacity that is left."""
    log_scales = 0.5 * torch.logaddexp(2 * splats["log_scales"], 2 * splats["log_filters"])
    return log_scales.exp(), (splats["log_scales"] - log_scales).sum(dim=1, keepdim=True).exp()


def baked(splats: dict[str, Tensor]) -> dict[str, Tensor]:
    """Splats with no filter that are drawn just as these are."""
    scales, share = filtered(splats)
    logits = (splats["opacity_logits"].sigmoid() * share).logit(1e-7)
    return splats | {
        "log_scales": scales.log(),
        "opacity_logits": logits,
        "log_filters": torch.full_like(share, NO_FILTER),
    }
