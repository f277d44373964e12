"""L1 and SSIM against a photo, and their gradient.

SSIM is the usual one: an 11 x 11 Gaussian window of deviation 1.5, per channel, with zero padding. A task walks
down a strip of columns, blurring across as it loads and down through a chain of partial sums held in registers.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch import Tensor

from impasto.canvas import Canvas
from impasto.lanes import (
    Buffer,
    Program,
    Value,
    Variable,
    dot,
    gradients,
    lane_count,
    lane_index,
    minimum,
    span,
    spread,
    target_for,
    when,
    where,
)
from impasto.workspace import Workspace

_RADIUS = 5
_BELL = [math.exp(-(offset**2) / (2 * 1.5**2)) for offset in range(-_RADIUS, _RADIUS + 1)]
_WINDOW = [weight / sum(_BELL) for weight in _BELL]
_C1, _C2 = 0.01**2, 0.03**2
_BAND = 96  # rows a task; each also reads 10 that are its neighbours'
_CHANNELS = 3


class Comparison:
    """Compares the first three channels of `image` with a photo, which is floats in [0, 1] or bytes."""

    def __init__(self, image: Canvas, photo: Canvas, workspace: Workspace) -> None:
        self._image, self._photo = image, photo.data
        lanes = target_for(workspace.device).width
        self._tasks = _CHANNELS * -(-image.width // lanes) * -(-image.height // _BAND)
        self._values = _CHANNELS * image.width * image.height
        self._slopes = workspace.canvas("ssim_slopes", 3 * _CHANNELS, image.width, image.height).data
        self._sums = workspace.buffer("photometric_sums", 2 * self._tasks * lanes)
        _compare(self._tasks, image, self._photo, self._slopes, self._sums)

    def means(self) -> Tensor:
        """[2]: the mean absolute error, and the mean SSIM."""
        return self._sums.view(self._tasks, 2, -1).double().sum((0, 2)).div(self._values)

    def write_gradient(self, ssim_weight: float, d_image: Canvas, *, with_l1: bool = True) -> None:
        """Of (1 - ssim_weight) L1 + ssim_weight (1 - SSIM)."""
        weights = with_l1 * (1 - ssim_weight) / self._values, -ssim_weight / self._values
        _compare_adjoint(self._tasks, self._image, self._photo, self._slopes, weights, d_image.data)


class _Strip(NamedTuple):
    channel: Value
    left: Value
    top: Value
    bottom: Value
    in_image: Value

    @classmethod
    def of(cls, task: Value, image: Canvas) -> "_Strip":
        across = (image.width + (lane_count() - 1)) // lane_count()
        left, channel, top = (
            task % across * lane_count(),
            task // across % _CHANNELS,
            task // across // _CHANNELS * _BAND,
        )
        return cls(channel, left, top, minimum(top + _BAND, image.height), left + lane_index() < image.width)

    def blurred(
        self, image: Canvas, maps: int, read: Callable[[Value], list[Value]]
    ) -> Iterator[tuple[Value, list[Value]]]:
        """For each row, its index in the canvas and the windowed means of the `maps` values that `read` gives."""
        chains = [[Variable(spread(0.0)) for _ in _WINDOW[1:]] for _ in range(maps)]
        for y in span(self.top - _RADIUS, self.bottom + _RADIUS):
            at = image.at(self.channel, self.left, y)
            taps = [read(at + offset) for offset in range(-_RADIUS, _RADIUS + 1)]
            means = []
            for chain, values in zip(chains, zip(*taps, strict=True), strict=True):
                across = dot(_WINDOW, values)
                means.append(chain[0].value + _WINDOW[0] * across)
                for index, link in enumerate(chain, start=1):
                    link.value = _WINDOW[index] * across + (chain[index].value if index < len(chain) else 0.0)
            with when(y >= self.top + _RADIUS):
                yield at - _RADIUS * image.stride, means


def _intensity(photo: Buffer, at: Value) -> Value:
    return photo.load(at) * (1 / 255 if photo.pointer.detail == "uint8" else 1.0)


@Program
def _compare(task: Value, image: Canvas, photo: Buffer, slopes: Buffer, sums: Buffer) -> None:
    """Sums L1 and SSIM, and keeps the slopes of SSIM by the three windowed means that the image affects."""

    def moments(at: Value) -> list[Value]:
        x, y = image.data.load(at), _intensity(photo, at)
        return [x, y, x * x + y * y, x * y]

    strip, l1_sum, ssim_sum = _Strip.of(task, image), Variable(spread(0.0)), Variable(spread(0.0))
    for at, (x, y, squares, product) in strip.blurred(image, 4, moments):
        mean_squares = x * x + y * y
        ssim = (2.0 * (x * y) + _C1) * (2.0 * (product - x * y) + _C2)
        ssim /= (mean_squares + _C1) * (squares - mean_squares + _C2)
        for index, slope in enumerate(gradients([(ssim, 1.0)], [x, squares, product])):
            slopes.store(at + index * _CHANNELS * image.plane, where(strip.in_image, slope, 0.0))
        ssim_sum.value += where(strip.in_image, ssim, 0.0)
        l1_sum.value += abs(image.data.load(at) - _intensity(photo, at))
    sums.store(2 * task * lane_count(), l1_sum.value)
    sums.store((2 * task + 1) * lane_count(), ssim_sum.value)


@Program
def _compare_adjoint(
    task: Value, image: Canvas, photo: Buffer, slopes: Buffer, weights: tuple[Value, Value], d_image: Buffer
) -> None:
    def read(at: Value) -> list[Value]:
        return [slopes.load(at + index * _CHANNELS * image.plane) for index in range(3)]

    strip = _Strip.of(task, image)
    for at, (by_mean, by_squares, by_product) in strip.blurred(image, 3, read):
        x, y = image.data.load(at), _intensity(photo, at)
        # Bytes over 255 are inexact, and the sign of a rounding error would push on pixels that are already right.
        d_l1 = where(x - y > 1e-6, 1.0, where(y - x > 1e-6, -1.0, 0.0))
        d_ssim = by_mean + 2.0 * x * by_squares + y * by_product
        d_image.store(at, where(strip.in_image, dot(weights, (d_l1, d_ssim)), 0.0))
