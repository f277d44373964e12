"""The perspective map between a surfel's plane and the screen, which every flat primitive shares."""

from typing import NamedTuple

import torch
from torch import Tensor

from impasto.lanes import Number, Value, dot, maximum, rsqrt, sqrt, where
from impasto.primitives.base import Ellipse
from impasto.primitives.viewpoint import Placed, Viewpoint, screen_jacobian

HOMOGRAPHY_SIZE = 6
_LEAST_CLEARANCE = 1e-2  # a disc that comes closer than this to the camera's plane has no useful ellipse


class Plane(NamedTuple):
    """The point p of the plane lies (x·p, y·p) / (1 + tilt·p) pixels from the centre, 1 + tilt·p times as deep."""

    x: list[Value]
    y: list[Value]
    tilt: list[Value]

    @classmethod
    def of(cls, placed: Placed, units: list[Value], view: Viewpoint) -> "Plane":
        """With p measured in `units` along the splat's first two axes."""
        axes, depth = placed.axes[:2], placed.centre[2]
        x, y = screen_jacobian(axes, units, placed.slope, depth, view)
        return cls(x, y, [axis[2] * (unit * (1.0 / depth)) for axis, unit in zip(axes, units, strict=True)])

    @property
    def determinant(self) -> Value:
        return self.x[0] * self.y[1] - self.x[1] * self.y[0]

    def dilated(self, amount: Number) -> "Plane":
        """Stretch the screen so that J Jᵀ, for the Jacobian J = (x; y), gains `amount` times the identity.

        With the polar decomposition J = S Q, this is sqrt(J Jᵀ + amount I) Q. It costs nothing per pixel.
        """
        xx, xy, yy = dot(self.x, self.x) + amount, dot(self.x, self.y), dot(self.y, self.y) + amount
        root = sqrt(self.determinant * self.determinant + amount * (xx + yy - amount))
        sign = where(self.determinant < 0.0, -1.0, 1.0)
        cos, sin = self.x[0] + sign * self.y[1], self.x[1] - sign * self.y[0]
        scale = rsqrt(xx + yy + 2.0 * root) * rsqrt(cos * cos + sin * sin)
        columns = [(cos, -(sign * sin)), (sin, sign * cos)]
        x, y = ([dot(row, column) * scale for column in columns] for row in ((xx + root, xy), (xy, yy + root)))
        return Plane(x, y, self.tilt)

    def homography(self) -> list[Value]:
        """The inverse map, for `hit`."""
        inverse = 1.0 / self.determinant
        u, v = [self.y[1] * inverse, -(self.x[1] * inverse)], [-(self.y[0] * inverse), self.x[0] * inverse]
        return [*u, *v, *(-dot(self.tilt, column) for column in zip(u, v, strict=True))]

    def bound(self, radius: Value, placed: Placed, view: Viewpoint) -> Ellipse:
        """The image of the disc |p| <= radius."""
        clearance = 1.0 - radius * radius * dot(self.tilt, self.tilt)
        gain = radius * radius / maximum(clearance, _LEAST_CLEARANCE)
        x, y = -(gain * dot(self.x, self.tilt)), -(gain * dot(self.y, self.tilt))
        half_width, half_height = sqrt(gain * dot(self.x, self.x) + x * x), sqrt(gain * dot(self.y, self.y) + y * y)
        correlation = (gain * dot(self.x, self.y) + x * y) / (half_width * half_height)
        ellipse = Ellipse(placed.pixel[0] + x, placed.pixel[1] + y, half_width, half_height, correlation)

        # Without an ellipse, take the whole image, unless the disc lies beyond one of the frustum's sides.
        outside = self._beyond_sides(self.x, placed.pixel[0], view.width, radius)
        outside |= self._beyond_sides(self.y, placed.pixel[1], view.height, radius)
        whole = (view.width * 0.5, view.height * 0.5, where(outside, 0.0, view.width), view.height, 0.0)
        return Ellipse(*(where(clearance > _LEAST_CLEARANCE, a, b) for a, b in zip(ellipse, whole, strict=True)))

    def _beyond_sides(self, along: list[Value], centre: Value, size: Number, radius: Value) -> Value:
        def reach(offset: Value) -> Value:
            side = [a + offset * t for a, t in zip(along, self.tilt, strict=True)]
            return radius * sqrt(dot(side, side))

        return (reach(centre) < -centre) | (reach(centre - size) < centre - size)


def hit(homography: list[Value], dx: Value, dy: Value) -> tuple[Value, Value, Value]:
    """(u, v, w): a pixel's ray meets the plane at (u w, v w), w times as deep as the centre.

    A ray that misses the plane gets a huge w, which puts it far outside any outline.
    """
    u, v, slant = (dot(homography[row : row + 2], (dx, dy)) for row in (0, 2, 4))
    return u, v, 1.0 / maximum(1.0 + slant, 1e-6)


def random_quats(count: int, generator: torch.Generator) -> Tensor:
    """Planes that face every way with equal chance."""
    return torch.nn.functional.normalize(torch.randn(count, 4, generator=generator))
