"""The tiles of one bin, as the task that owns it sees them."""

from collections.abc import Iterator

from impasto.canvas import Canvas
from impasto.lanes import (
    Buffer,
    Scratch,
    Value,
    Variable,
    any_lane,
    as_value,
    equal,
    lane_index,
    loop,
    minimum,
    span,
    where,
)
from impasto.raster.bins import Bins, Tiling

_BATCH = 32  # slots between looks at which tiles are finished


class Bin:
    """Where a task's tiles lie."""

    def __init__(self, task: Value, bins: Bins, canvas: Canvas, tiling: Tiling) -> None:
        self.tiling, self.canvas, self._task, self._bins = tiling, canvas, task, bins
        self.left, self.top = task % bins.across * tiling.bin_width, task // bins.across * tiling.bin_height
        self._xs, self._ys = Scratch(tiling.side), Scratch(tiling.side)
        for step in range(tiling.side):
            self._xs[step] = self.left + step * tiling.tile_width + lane_index() % tiling.tile_width + 0.5
            self._ys[step] = self.top + step * tiling.tile_height + lane_index() // tiling.tile_width + 0.5

    def every_tile(self) -> Iterator[Value]:
        return span(0, self.tiling.tiles) if self.tiling.tiles > 1 else iter([as_value(0)])

    def walk(self, light: Scratch, least_light: float) -> Iterator[tuple[Value, Value]]:
        """Each slot with its mask of unfinished tiles, until no ray has more light. It records where it stopped."""
        bins, stop = self._bins, self._bins.starts[self._task + 1]
        done, unfinished = Variable(bins.starts[self._task]), Variable(-1)
        with loop(lambda: (done.value < stop) & ~equal(unfinished.value, 0)):
            batch_stop = minimum(done.value + _BATCH, stop)
            for slot in span(done.value, batch_stop):
                yield slot, bins.masks[slot] & unfinished.value
            done.value, unfinished.value = batch_stop, 0
            for tile in self.every_tile():
                unfinished.value |= where(any_lane(light[tile] > least_light), 1, 0) << tile
        bins.stops[self._task] = done.value

    def centres(self, tile: Value) -> tuple[Value, Value]:
        return self._xs[tile % self.tiling.side], self._ys[tile // self.tiling.side]

    def in_image(self, tile: Value) -> Value:
        x, y = self.centres(tile)
        inside: Value = (x < self.canvas.width) & (y < self.canvas.height)
        return inside

    def _place(self, channel: int, tile: Value) -> Value:
        x = self.left + tile % self.tiling.side * self.tiling.tile_width
        return self.canvas.at(channel, x, self.top + tile // self.tiling.side * self.tiling.tile_height)

    def load(self, data: Buffer, channel: int, tile: Value) -> Value:
        return data.load(self._place(channel, tile), self.tiling.tile_width, self.canvas.stride)

    def store(self, channel: int, tile: Value, value: Value) -> None:
        kept = where(self.in_image(tile), value, 0.0)
        self.canvas.data.store(self._place(channel, tile), kept, self.tiling.tile_width, self.canvas.stride)
