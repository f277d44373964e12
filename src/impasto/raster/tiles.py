"""The tiles of one bin, as the task that owns it sees them."""

from collections.abc import Iterator

from impasto.lanes import Buffer, Scratch, Value, as_value, lane_index, span, where
from impasto.raster.bins import Bins, Tiling
from impasto.raster.canvas import Canvas


class Bin:
    """Where a task's tiles lie."""

    def __init__(self, task: Value, bins: Bins, canvas: Canvas, tiling: Tiling) -> None:
        self.tiling, self.canvas = tiling, canvas
        self.left, self.top = task % bins.across * tiling.bin_width, task // bins.across * tiling.bin_height
        self._xs, self._ys = Scratch(tiling.side), Scratch(tiling.side)
        for step in range(tiling.side):
            self._xs[step] = self.left + step * tiling.tile_width + lane_index() % tiling.tile_width + 0.5
            self._ys[step] = self.top + step * tiling.tile_height + lane_index() // tiling.tile_width + 0.5

    def every_tile(self) -> Iterator[Value]:
        return span(0, self.tiling.tiles) if self.tiling.tiles > 1 else iter([as_value(0)])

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
