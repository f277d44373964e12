"""The 2D Gaussian that a 3D one makes on the screen, in the units that are cheapest at a pixel."""

import math
from typing import NamedTuple

from impasto.lanes import LOG2_E, Value, cross, dot, log2, maximum, rsqrt
from impasto.primitives.base import MIN_ALPHA

UNIT = math.sqrt(2 / LOG2_E)  # in deviations, so that the falloff is 2^(-u² - v²)


class Spot(NamedTuple):
    x: list[Value]  # pixels for each deviation along the splat's own axes
    y: list[Value]
    xx: Value  # the covariance, dilated
    xy: Value
    yy: Value
    determinant: Value

    @classmethod
    def of(cls, x: list[Value], y: list[Value], dilation: float) -> "Spot":
        xx, yy = dot(x, x) + dilation, dot(y, y) + dilation
        return cls(x, y, xx, dot(x, y), yy, squared_area(x, y) + dilation * (xx + yy - dilation))

    def log_opacity(self, opacity: Value, antialias: bool) -> Value:
        """In base 2."""
        dimming = 0.5 * log2(maximum(squared_area(self.x, self.y) / self.determinant, 1e-30)) if antialias else 0.0
        return log2(maximum(opacity, 1e-30)) + dimming

    @property
    def whitening(self) -> list[Value]:
        """The inverse Cholesky factor, for `whitened`."""
        v_by_y = rsqrt(self.yy) * (1 / UNIT)
        u_by_x = v_by_y * self.yy * rsqrt(self.determinant)
        return [u_by_x, -(u_by_x * self.xy / self.yy), v_by_y]

    def own_from_whitened(self) -> list[list[Value]]:
        """[3][2]: from (u, v) to where the splat is densest behind that pixel, in deviations along its own axes."""
        return [
            [part * UNIT**2 for part in whitened(self.whitening, *axis)] for axis in zip(self.x, self.y, strict=True)
        ]


def whitened(shape: list[Value], dx: Value, dy: Value) -> tuple[Value, Value]:
    """(u, v) of an offset in pixels, for a shape that begins with `Spot.whitening`."""
    return shape[0] * dx + shape[1] * dy, shape[2] * dy


def squared_reach(log_opacity: Value) -> Value:
    """The u² + v² at which a splat becomes too faint to draw."""
    return maximum(log_opacity - math.log2(MIN_ALPHA), 0.0)


def squared_area(a: list[Value], b: list[Value]) -> Value:
    """As a sum of squares, because |a|² |b|² - (a·b)² cancels for a needle."""
    return dot(cross(a, b), cross(a, b))
