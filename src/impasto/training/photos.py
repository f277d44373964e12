"""The training photos: decoded when first needed, kept as bytes, and made ready for each step."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch

from impasto.camera import Camera
from impasto.canvas import Canvas
from impasto.capture import View
from impasto.lanes import Program, Value, lane_count, lane_index, target_for, total, where
from impasto.lanes.threads import thread_count
from impasto.parallel import map_ahead
from impasto.raster.drawing import Colour
from impasto.training.clock import Clock
from impasto.workspace import Workspace

_KEPT_BYTES = {"cpu": 2 * 2**30, "cuda": 6 * 2**30}  # photos beyond this are decoded for each use
_AHEAD_PER_THREAD = 24


class Photos:
    def __init__(self, views: Sequence[View], workspace: Workspace) -> None:
        self._views, self._workspace = views, workspace
        self._decoded: dict[int, Canvas] = {}
        self._bytes, self._most_bytes = 0, _KEPT_BYTES[workspace.device.type]
        largest = 4 * max(view.camera.width * view.camera.height for view in views)
        self._batch = max(1, min(_AHEAD_PER_THREAD * thread_count(), self._most_bytes // 8 // largest))

    def next(self, clock: Clock, reduction: int, background: Colour) -> Canvas:
        """The next step's photo over the background, with each square of `reduction` pixels a side averaged."""
        if clock.view() not in self._decoded:
            self._decode_ahead(clock)
        photo = self._decoded[clock.view()]
        if self._bytes > self._most_bytes:
            self._bytes -= self._decoded.pop(clock.view()).data.nbytes
        has_alpha = len(photo.data) == 4
        if reduction == 1 and not has_alpha:
            return photo
        small = self._workspace.canvas("photo", 3, photo.width // reduction, photo.height // reduction)
        tasks = small.height * -(-small.width // target_for(self._workspace.device).width)
        _reduce(tasks, photo, tuple(map(float, background)), small, reduction=reduction, has_alpha=has_alpha)
        return small

    def _decode_ahead(self, clock: Clock) -> None:
        coming = {clock.view(ahead) for ahead in range(self._batch)} - self._decoded.keys()
        for index, photo in zip(coming, map_ahead(self._decode, coming), strict=True):
            self._decoded[index] = photo
            self._bytes += photo.data.nbytes

    def _decode(self, index: int) -> Canvas:
        photo = Canvas.of(torch.from_numpy(self._views[index].load()))
        return photo._replace(data=photo.data.to(self._workspace.device))


def reduced_camera(camera: Camera, reduction: int) -> Camera:
    """The camera of a reduced photo, which drops the last rows and columns if they do not fill a square."""
    if reduction == 1:
        return camera
    width, height = camera.width // reduction, camera.height // reduction
    return replace(camera, width=width * reduction, height=height * reduction).resized(width, height)


@Program
def _reduce(
    task: Value, photo: Canvas, background: tuple[Value, ...], small: Canvas, *, reduction: int, has_alpha: bool
) -> None:
    across = (small.width + (lane_count() - 1)) // lane_count()
    left, y = task % across * lane_count(), task // across

    def square(channel: int) -> list[Value]:
        offsets = itertools.product(range(reduction), repeat=2)
        starts = (photo.at(channel, left * reduction + dx, y * reduction + dy) for dy, dx in offsets)
        return [photo.data.load(start, None if reduction == 1 else 1, reduction) * (1 / 255) for start in starts]

    alphas = square(3) if has_alpha else None
    for channel, behind in enumerate(background):
        values = square(channel)
        if alphas:
            values = [behind + alpha * (value - behind) for alpha, value in zip(alphas, values, strict=True)]
        mean = total(values) * (1 / len(values))
        small.data.store(small.at(channel, left, y), where(left + lane_index() < small.width, mean, 0.0))
