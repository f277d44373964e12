"""A camera as a lane program sees it, and the part of projection that all primitives share."""

from typing import NamedTuple

from impasto.camera import Camera
from impasto.lanes import Number, Value, dot, sigmoid, where
from impasto.table import Fields


class Viewpoint(NamedTuple):
    axes: tuple[tuple[Number, ...], ...]  # right, down and forward, in the world
    position: tuple[Number, ...]
    fx: Number
    fy: Number
    cx: Number
    cy: Number
    width: Number
    height: Number

    @classmethod
    def of(cls, camera: Camera) -> "Viewpoint":
        numbers = camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height
        axes = tuple(map(tuple, camera.rotation.astype(float).tolist()))
        return cls(axes, tuple(camera.position.astype(float).tolist()), *map(float, numbers))


class Placed(NamedTuple):
    """A splat in the camera's frame."""

    centre: list[Value]
    axes: list[list[Value]]  # its own three, of unit length
    slope: tuple[Value, Value]  # x / z and y / z of the centre
    pixel: tuple[Value, Value]
    opacity: Value

    def facing(self, direction: list[Value]) -> list[Value]:
        """A direction or its opposite, whichever looks at the camera."""
        sign = where(dot(direction, self.centre) > 0.0, -1.0, 1.0)
        return [part * sign for part in direction]


def place(splat: Fields, view: Viewpoint) -> Placed:
    centre = [dot(axis, sight_line(splat, view)) for axis in view.axes]
    axes = [[dot(axis, own) for axis in view.axes] for own in own_axes(splat["quats"])]
    slope = centre[0] * (1.0 / centre[2]), centre[1] * (1.0 / centre[2])
    pixel = slope[0] * view.fx + view.cx, slope[1] * view.fy + view.cy
    return Placed(centre, axes, slope, pixel, sigmoid(splat["opacity_logits"][0]))


def sight_line(splat: Fields, view: Viewpoint) -> list[Value]:
    """From the camera to the splat, in the world."""
    return [mean - origin for mean, origin in zip(splat["means"], view.position, strict=True)]


def own_axes(quat: list[Value]) -> list[list[Value]]:
    """The columns of the rotation of a quaternion (wxyz) of any length."""
    w, x, y, z = quat
    s = 2.0 / dot(quat, quat)
    return [
        [1.0 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)],
        [s * (x * y - w * z), 1.0 - s * (x * x + z * z), s * (y * z + w * x)],
        [s * (x * z + w * y), s * (y * z - w * x), 1.0 - s * (x * x + y * y)],
    ]


def screen_jacobian(
    axes: list[list[Value]], lengths: list[Value], slope: tuple[Value, Value], depth: Value, view: Viewpoint
) -> tuple[list[Value], list[Value]]:
    """How many pixels, in x and in y, a step of each length along each axis moves a point."""
    steps = [(axis, length * (1.0 / depth)) for axis, length in zip(axes, lengths, strict=True)]
    return (
        [(axis[0] - slope[0] * axis[2]) * step * view.fx for axis, step in steps],
        [(axis[1] - slope[1] * axis[2]) * step * view.fy for axis, step in steps],
    )
