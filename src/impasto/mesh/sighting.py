"""How a depth map sees a point: the part that the lane programs of fusion and colouring share."""

from collections.abc import Sequence
from typing import NamedTuple

from impasto.lanes import Buffer, Value, as_value, clamp, dot, floor, maximum, minimum, rsqrt, to_int
from impasto.primitives.viewpoint import Viewpoint

_NEAREST = 1e-6


class Square(NamedTuple):
    """The four pixel centres round a point's image."""

    pixels: list[Value]  # indices: upper left, upper right, lower left, lower right
    across: Value  # from 0 at the left pair to 1 at the right
    down: Value

    def blend(self, corners: Sequence[Value]) -> Value:
        upper, lower = _mix(corners[0], corners[1], self.across), _mix(corners[2], corners[3], self.across)
        return _mix(upper, lower, self.down)

    def slopes(self, corners: Sequence[Value]) -> tuple[Value, Value]:
        """Of `blend`, for a step of one pixel to the right and of one down."""
        return (
            _mix(corners[1] - corners[0], corners[3] - corners[2], self.down),
            _mix(corners[2] - corners[0], corners[3] - corners[1], self.across),
        )


class Sighting(NamedTuple):
    """A point, and the plane that the depth map shows at its image. The rest means nothing unless `is_seen`."""

    square: Square
    is_seen: Value  # whether all four pixels exist and show a surface
    height: Value  # of the point over the plane; positive on the camera's side
    facing: Value  # the cosine between the plane's normal and the ray; near 0 across a jump in depth
    footprint: Value  # the width of a pixel at the point


def in_camera(point: Sequence[Value], view: Viewpoint) -> list[Value]:
    offset = [along - origin for along, origin in zip(point, view.position, strict=True)]
    return [dot(axis, offset) for axis in view.axes]


def sight(point: Sequence[Value], view: Viewpoint, nearness: Buffer) -> Sighting:
    x, y, z = in_camera(point, view)
    inverse_z = 1.0 / maximum(z, _NEAREST)
    ray = x * inverse_z, y * inverse_z, 1.0
    column, row = ray[0] * view.fx + (view.cx - 0.5), ray[1] * view.fy + (view.cy - 0.5)
    is_inside = (z > _NEAREST) & (column >= 0.0) & (column <= view.width - 1) & (row >= 0.0) & (row <= view.height - 1)

    left, top = floor(clamp(column, 0.0, view.width - 2)), floor(clamp(row, 0.0, view.height - 2))
    width = to_int(as_value(view.width))
    first = to_int(top) * width + to_int(left)
    square = Square([first, first + 1, first + width, first + width + 1], column - left, row - top)
    corners = [nearness[pixel] for pixel in square.pixels]
    is_seen = is_inside & (minimum(minimum(*corners[:2]), minimum(*corners[2:])) > 0.0)

    # On the plane n · p = 1, nearness is n · ray. So its slopes give n.
    near, slopes = square.blend(corners), square.slopes(corners)
    normal = [slopes[0] * view.fx, slopes[1] * view.fy]
    normal.append(near - dot(normal, ray[:2]))
    plane_distance = rsqrt(maximum(dot(normal, normal), 1e-30))
    facing = near * plane_distance * rsqrt(dot(ray, ray))
    return Sighting(square, is_seen, (1.0 - near * z) * plane_distance, facing, z * (2.0 / (view.fx + view.fy)))


def _mix(a: Value, b: Value, share: Value) -> Value:
    return a + (b - a) * share
