"""Binning for the CPU: a counting sort into bins, then a radix sort by depth inside each, all in cache.

Every slot has a gradient row to itself, so no sum needs an atomic or depends on the number of threads.
A primitive's first slot has the primitive's own row; its other slots have spare rows, which `fold` adds in.
"""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from impasto.lanes import (
    CPU,
    Buffer,
    Program,
    Value,
    clamp,
    floor,
    lane_count,
    lane_index,
    row_size,
    span,
    spread,
    to_int,
    where,
)
from impasto.lanes.threads import on_every_thread
from impasto.primitives.base import Ellipse
from impasto.raster.bins import LOOKAHEAD, Bins, Tiling, band_extent, require_room_for
from impasto.raster.spec import BOUNDS
from impasto.raster.workspace import Workspace
from impasto.table import BLOCK, gather

_TILING = Tiling.of(CPU)
_BIN = _TILING.bin_width
_CHUNKS = 64  # of the primitives, each counted and placed by one thread
_DIGIT = 9  # bits sorted in one pass

Floats, Ints, Keys = NDArray[np.float32], NDArray[np.int32], NDArray[np.int64]
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class Binning:
    def __init__(self, bounds: Tensor, width: int, height: int, workspace: Workspace) -> None:
        across, down = _TILING.grid(width, height)
        table = bounds.numpy().reshape(-1, BOUNDS.size, BLOCK)
        self._own_rows = len(table) * BLOCK

        boxes = workspace.buffer("boxes", self._own_rows * 4, torch.int32).numpy().reshape(-1, 4)
        cursors = np.zeros((_CHUNKS, across * down), np.int32)
        seen = np.zeros(_CHUNKS, np.int32)
        on_every_thread(lambda *thread: _count(*thread, table, width, height, across, boxes, seen, cursors))
        starts, spare_starts = _accumulate(cursors, seen)
        slots, spares = int(starts[-1]), int(spare_starts[-1])
        require_room_for(slots)

        keys = workspace.buffer("keys", slots, torch.int64).numpy()
        self._spare_starts = torch.from_numpy(spare_starts)
        self._spare_owners = workspace.buffer("spare_owners", spares, torch.int32)
        spare_owners = self._spare_owners.numpy()
        on_every_thread(lambda *thread: _place(*thread, across, boxes, seen, cursors, spare_starts, keys, spare_owners))

        room = slots + max(LOOKAHEAD, CPU.width)
        owners, rows = (workspace.buffer(name, room, torch.int32) for name in ("owners", "rows"))
        owners[slots:] = 0
        lists = owners.numpy(), rows.numpy()
        on_every_thread(lambda *thread: _sort(*thread, starts, keys, self._own_rows, spare_owners, *lists))

        masks, stops = (
            workspace.buffer("masks", room, torch.int64),
            workspace.buffer("stops", across * down, torch.int32),
        )
        self.bins = Bins(across, torch.from_numpy(starts), stops, owners, rows, masks)
        self.gradient_rows = self._own_rows + spares
        _mask_tiles(across * down, bounds, self.bins._replace(masks=masks.view(torch.int32)))

    def fold(self, record_gradients: Tensor, size: int) -> None:
        """Add the spare rows to their primitives' own, and clear them."""
        _fold(_CHUNKS, record_gradients, self._own_rows, self._spare_starts, self._spare_owners, size=row_size(size))


@_compiled
def _first_block(chunk: int, blocks: int) -> int:
    return chunk * blocks // _CHUNKS


@_compiled
def _bin_range(centre: float, half: float, size: int) -> int:
    """The first bin, and in the upper half the one after the last, along one axis."""
    first, last = int(min(max(centre - half, 0.0), size - 1)), int(min(max(centre + half, 0.0), size - 1))
    return first // _BIN | (last // _BIN + 1) << 16


@_compiled
def _count(
    thread: int,
    threads: int,
    bounds: Floats,
    width: int,
    height: int,
    across: int,
    boxes: Ints,
    seen: Ints,
    counts: Ints,
) -> None:
    """List each chunk's visible primitives as (index, depth, bins across, bins down), and count its slots by bin."""
    depth_bits = bounds.view(np.int32)
    for chunk in range(thread, _CHUNKS, threads):
        first = at = _first_block(chunk, len(bounds)) * BLOCK
        for index in range(first, _first_block(chunk + 1, len(bounds)) * BLOCK):
            boxes[at, 0], boxes[at, 1] = index, depth_bits[index // BLOCK, 5, index % BLOCK]
            at += boxes[at, 1] > 0
        seen[chunk] = at - first
        for box in boxes[first:at]:
            x, y, half_width, half_height = bounds[box[0] // BLOCK, :4, box[0] % BLOCK]
            box[2], box[3] = _bin_range(x, half_width, width), _bin_range(y, half_height, height)
            for row in range(box[3] & 0xFFFF, box[3] >> 16):
                for column in range(box[2] & 0xFFFF, box[2] >> 16):
                    counts[chunk, row * across + column] += 1


@_compiled
def _accumulate(counts: Ints, seen: Ints) -> tuple[Keys, Keys]:
    """Turn counts into each chunk's first slot in each bin. Returns the first slots of bins and spares of chunks."""
    spare_starts = np.zeros(_CHUNKS + 1, np.int64)
    spare_starts[1:] = np.cumsum(counts.sum(axis=1) - seen)
    starts, slot = np.zeros(counts.shape[1] + 1, np.int64), 0
    for bin_ in range(counts.shape[1]):
        for chunk in range(_CHUNKS):
            counts[chunk, bin_], slot = slot, slot + counts[chunk, bin_]
        starts[bin_ + 1] = slot
    return starts, spare_starts


@_compiled
def _place(
    thread: int,
    threads: int,
    across: int,
    boxes: Ints,
    seen: Ints,
    cursors: Ints,
    spare_starts: Keys,
    keys: Keys,
    spare_owners: Ints,
) -> None:
    """Give every slot the key (depth, gradient row)."""
    for chunk in range(thread, _CHUNKS, threads):
        first, spare = _first_block(chunk, len(boxes) // BLOCK) * BLOCK, spare_starts[chunk]
        for box in boxes[first : first + seen[chunk]]:
            depth, is_first = np.int64(box[1]) << 32, True
            for row in range(box[3] & 0xFFFF, box[3] >> 16):
                for column in range(box[2] & 0xFFFF, box[2] >> 16):
                    slot = cursors[chunk, row * across + column]
                    cursors[chunk, row * across + column] = slot + 1
                    if is_first:
                        keys[slot], is_first = depth | box[0], False
                    else:
                        keys[slot], spare_owners[spare] = depth | (len(boxes) + spare), box[0]
                        spare += 1


@_compiled
def _sort(
    thread: int, threads: int, starts: Keys, keys: Keys, own_rows: int, spare_owners: Ints, owners: Ints, rows: Ints
) -> None:
    """Order each bin by depth; ties keep the order of the primitives."""
    other = np.empty(np.diff(starts).max(), np.int64)
    cursors = np.empty(1 << _DIGIT, np.uint32)
    for bin_ in range(len(starts) - 1):
        start, stop = starts[bin_], starts[bin_ + 1]
        if start == stop or start * threads // len(keys) != thread:  # an equal share of the slots each
            continue
        source, sink = keys[start:stop], other[: stop - start]
        least = source.min() >> 32 << 32
        shift, spanned = 32, source.max() - least
        while shift < 64 and spanned >> shift:
            _radix_pass(source, sink, least, shift, cursors)
            source, sink, shift = sink, source, shift + _DIGIT
        for index, key in enumerate(source):
            row = rows[start + index] = key & 0xFFFFFFFF
            owners[start + index] = row if row < own_rows else spare_owners[row - own_rows]


@_compiled
def _radix_pass(source: Keys, sink: Keys, least: int, shift: int, cursors: NDArray[np.uint32]) -> None:
    cursors[:] = 0
    for key in source:
        cursors[(key - least) >> shift & (1 << _DIGIT) - 1] += 1
    slot = 0
    for digit in range(1 << _DIGIT):
        cursors[digit], slot = slot, slot + cursors[digit]
    for key in source:
        digit = (key - least) >> shift & (1 << _DIGIT) - 1
        sink[cursors[digit]] = key
        cursors[digit] += 1


@Program
def _mask_tiles(task: Value, bounds: Buffer, bins: Bins) -> None:
    """Mark the tiles whose pixel centres each slot's ellipse may hold. Lanes are slots; a mask is two int32."""
    left, top = task % bins.across * _BIN + 0.5, task // bins.across * _BIN + 0.5
    start, stop = bins.starts[task], bins.starts[task + 1]
    side, tile_width, tile_height = _TILING.side, _TILING.tile_width, _TILING.tile_height
    for group in span(0, (stop - start + (lane_count() - 1)) // lane_count()):
        first = start + group * lane_count()
        owners = bins.owners.load(first)
        ellipse = Ellipse(*(gather(bounds, BOUNDS.size, owners, column) for column in BOUNDS.columns["ellipse"]))
        halves = [spread(0), spread(0)]
        for row in range(side):
            meets, least, greatest = band_extent(ellipse, top + row * tile_height, top + (row + 1) * tile_height - 1)
            begin = to_int(clamp(-floor((left + (tile_width - 1) - least) / tile_width), 0.0, side))
            end = to_int(clamp(floor((greatest - left) / tile_width) + 1.0, 0.0, side))
            halves[row * side // 32] |= where(meets & (begin < end), (1 << end) - (1 << begin), 0) << (row * side % 32)
        slots = first + lane_index()
        for half, bits in enumerate(halves):
            bins.masks.scatter(2 * slots + half, bits, slots < stop)


@Program
def _fold(task: Value, rows: Buffer, own_rows: Value, starts: Buffer, owners: Buffer, *, size: int) -> None:
    for spare in span(starts[task], starts[task + 1]):
        source, sink = (own_rows + spare) * size, owners[spare] * size
        for offset in range(0, size, lane_count()):
            rows.store(sink + offset, rows.load(sink + offset) + rows.load(source + offset))
            rows.store(source + offset, 0.0)
