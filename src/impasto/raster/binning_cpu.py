"""Binning for the CPU: a counting sort into bins, then a radix sort by depth inside each, all in cache.

Every slot has a gradient row to itself, so no sum needs an atomic or depends on the number of threads.
A primitive's first slot has the primitive's own row; its other slots have spare rows, which `fold` adds in.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from impasto.lanes import (
    CPU,
    Buffer,
    Number,
    Program,
    Value,
    Variable,
    any_lane,
    clamp,
    equal,
    floor,
    lane_count,
    lane_index,
    loop,
    maximum,
    minimum,
    row_size,
    span,
    spread,
    to_int,
    when,
    where,
)
from impasto.primitives.base import Ellipse
from impasto.raster.bins import LOOKAHEAD, Bins, Tiling, band_extent, require_room_for
from impasto.raster.spec import BOUNDS
from impasto.table import BLOCK, Rows, gather, padded
from impasto.workspace import Workspace

_TILING = Tiling.of(CPU)
_BIN = _TILING.bin_width
_CHUNKS = 128  # of the primitives, each counted and placed by one task
_DIGIT = 9  # bits sorted in one pass
_BOX = 4 * BLOCK  # integers that a chunk's task has to itself, to pass a block's boxes from lanes to a loop
_AHEAD = 16  # spare rows between a prefetch and its use


class _Chunks(NamedTuple):
    """The projected primitives, and what the task of each chunk of them keeps."""

    bounds: Any
    blocks: Any  # how many
    width: Any
    height: Any
    across: Any
    bins: Any  # how many
    stride: Any  # of `cursors`: `bins` rounded up to whole blocks
    boxes: Any  # int32 [_CHUNKS, _BOX]
    cursors: Any  # int32 [_CHUNKS, stride]: a chunk's count of slots in each bin, and then its next slot there
    spare_starts: Any  # int64 [_CHUNKS + 1]: a chunk's count of spare rows, and then its first

    def cursor(self, chunk: Number, bin_: Number) -> Value:
        index: Value = self.stride * chunk + bin_
        return index


class Binning:
    def __init__(self, bounds: Tensor, width: int, height: int, workspace: Workspace) -> None:
        def integers(name: str, size: int) -> Tensor:
            return workspace.buffer(name, size, torch.int32)

        across, down = _TILING.grid(width, height)
        bins, self._own_rows = across * down, len(bounds) // BOUNDS.size
        boxes, cursors = integers("boxes", _CHUNKS * _BOX), integers("cursors", _CHUNKS * padded(bins))
        starts = workspace.buffer("starts", bins + 1, torch.int64)
        self._spare_starts = workspace.buffer("spare_starts", _CHUNKS + 1, torch.int64)
        grid = width, height, across, bins, padded(bins)
        chunks = _Chunks(bounds, self._own_rows // BLOCK, *grid, boxes, cursors, self._spare_starts)
        _count(_CHUNKS, chunks)
        _accumulate(1, chunks, starts)
        slots, spares = int(starts[-1]), int(self._spare_starts[-1])
        require_room_for(slots)

        keys = workspace.buffer("keys", 2 * slots, torch.int64)  # two halves, for the sort to go back and forth
        self._spare_owners = integers("spare_owners", spares + _AHEAD)
        _place(_CHUNKS, chunks, bounds.view(torch.int32), keys, self._spare_owners)

        room = slots + max(LOOKAHEAD, CPU.width)
        owners, masks = integers("owners", room), workspace.buffer("masks", room, torch.int64)
        owners[slots:].zero_()
        self.bins = Bins(across, starts, integers("stops", bins), owners, integers("rows", room), masks)
        self.gradient_rows = self._own_rows + spares
        sorting = keys, slots, integers("digits", bins << _DIGIT), self._own_rows, self._spare_owners
        _order(bins, bounds, self.bins._replace(masks=masks.view(torch.int32)), *sorting)

    def fold(self, record_gradients: Tensor, size: int) -> None:
        """Add the spare rows to their primitives' own, and clear them."""
        _fold(_CHUNKS, record_gradients, self._own_rows, self._spare_starts, self._spare_owners, size=row_size(size))


def _slots_of(chunk: Value, chunks: _Chunks) -> Iterator[tuple[Value, Value, Value]]:
    """For each slot of a chunk: its primitive, its bin, and whether it is the primitive's first."""

    def bin_range(centre: Value, half: Value, size: Value) -> tuple[Value, Value]:
        first, last = (to_int(clamp(edge, 0.0, size - 1)) // _BIN for edge in (centre - half, centre + half))
        return first, last - first + 1

    for block in span(chunk * chunks.blocks // _CHUNKS, (chunk + 1) * chunks.blocks // _CHUNKS):
        rows = Rows(chunks.bounds, BOUNDS, block)
        visible = rows.load("depth") > 0.0
        with when(any_lane(visible)):
            ellipse = Ellipse(*rows.fields()["ellipse"])
            left, wide = bin_range(ellipse.x, ellipse.half_width, chunks.width)
            top, high = bin_range(ellipse.y, ellipse.half_height, chunks.height)
            box = top * chunks.across + left, wide, where(visible, wide * high, 0)
            for index, value in enumerate(box):
                chunks.boxes.store(chunk * _BOX + index * BLOCK, value)
            for lane in span(0, BLOCK):
                corner, columns, count = (chunks.boxes[chunk * _BOX + index * BLOCK + lane] for index in range(3))
                # One loop, not two, because the end of each is a branch that the processor cannot foresee.
                bin_, row_stop = Variable(corner), Variable(corner + columns)
                for ordinal in span(0, count):
                    yield block * BLOCK + lane, bin_.value, equal(ordinal, 0)
                    wraps = equal(bin_.value + 1, row_stop.value)
                    bin_.value += where(wraps, chunks.across - columns + 1, 1)
                    row_stop.value += where(wraps, chunks.across, 0)


@Program
def _count(chunk: Value, chunks: _Chunks) -> None:
    for group in span(0, chunks.stride // BLOCK):
        chunks.cursors.store(chunks.cursor(chunk, group * BLOCK), 0)
    spares = Variable(0)
    for _, bin_, is_first in _slots_of(chunk, chunks):
        chunks.cursors[chunks.cursor(chunk, bin_)] += 1
        spares.value += where(is_first, 0, 1)
    chunks.spare_starts[chunk] = spares.value


def _to_offsets(counts: Buffer, places: Iterator[Value], running: Variable) -> None:
    """Replace each count by the running total before it."""
    for place in places:
        count = counts[place]
        counts[place] = running.value
        running.value += count


@Program
def _accumulate(_: Value, chunks: _Chunks, starts: Buffer) -> None:
    slots, spares = Variable(0), Variable(0)
    for bin_ in span(0, chunks.bins):
        starts[bin_] = slots.value
        _to_offsets(chunks.cursors, (chunks.cursor(chunk, bin_) for chunk in span(0, _CHUNKS)), slots)
    _to_offsets(chunks.spare_starts, span(0, _CHUNKS), spares)
    starts[chunks.bins], chunks.spare_starts[_CHUNKS] = slots.value, spares.value


@Program
def _place(chunk: Value, chunks: _Chunks, bound_bits: Buffer, keys: Buffer, spare_owners: Buffer) -> None:
    """Give every slot the key (depth, gradient row). The bits of a positive float sort as it does."""
    spare = Variable(chunks.spare_starts[chunk])
    for owner, bin_, is_first in _slots_of(chunk, chunks):
        slot = chunks.cursors[chunks.cursor(chunk, bin_)]
        chunks.cursors[chunks.cursor(chunk, bin_)] = slot + 1
        depth = gather(bound_bits, BOUNDS.size, owner, BOUNDS.columns["depth"][0])
        keys[slot] = depth << 32 | where(is_first, owner, chunks.blocks * BLOCK + spare.value)
        with when(~is_first):
            spare_owners[spare.value] = owner
            spare.value += 1


@Program
def _order(
    bin_: Value,
    bounds: Buffer,
    bins: Bins,
    keys: Buffer,
    slots: Value,
    digits: Buffer,
    own_rows: Value,
    spare_owners: Buffer,
) -> None:
    """List a bin's slots by depth, and mark their tiles."""
    start, stop = bins.starts[bin_], bins.starts[bin_ + 1]
    with when(start < stop):
        half = _sort(keys, slots, start, stop, digits, bin_ << _DIGIT)
        for slot in span(start, stop):
            row = bins.rows[slot] = keys[half + slot] & 0xFFFFFFFF
            bins.owners[slot] = where(row < own_rows, row, spare_owners[maximum(row - own_rows, 0)])
        _mask_tiles(bin_, bounds, bins, start, stop)


def _sort(keys: Buffer, slots: Value, start: Value, stop: Value, digits: Buffer, first_digit: Value) -> Value:
    """Sort a range of keys stably by their upper halves. Returns 0 or `slots`: the half of `keys` that it ends in."""
    least, most = Variable(keys[start] >> 32), Variable(0)
    for slot in span(start, stop):
        least.value, most.value = minimum(least.value, keys[slot] >> 32), maximum(most.value, keys[slot] >> 32)

    half, shift = Variable(0), Variable(0)

    def keys_and_digits() -> Iterator[tuple[Value, Value]]:
        for slot in span(start, stop):
            key = keys[half.value + slot]
            yield key, first_digit + (((key >> 32) - least.value) >> shift.value & (1 << _DIGIT) - 1)

    with loop(lambda: (most.value - least.value) >> shift.value > 0):
        for offset in range(0, 1 << _DIGIT, lane_count()):
            digits.store(first_digit + offset, 0)
        for _, digit in keys_and_digits():
            digits[digit] += 1
        _to_offsets(digits, span(first_digit, first_digit + (1 << _DIGIT)), Variable(start))
        for key, digit in keys_and_digits():
            place = digits[digit]
            keys[slots - half.value + place], digits[digit] = key, place + 1
        half.value, shift.value = slots - half.value, shift.value + _DIGIT
    return half.value


def _mask_tiles(bin_: Value, bounds: Buffer, bins: Bins, start: Value, stop: Value) -> None:
    """Mark the tiles whose pixel centres each slot's ellipse may hold. Lanes are slots; a mask is two int32."""
    left, top = bin_ % bins.across * _BIN + 0.5, bin_ // bins.across * _BIN + 0.5
    side, tile_width, tile_height = _TILING.side, _TILING.tile_width, _TILING.tile_height
    for group in span(0, (stop - start + (lane_count() - 1)) // lane_count()):
        first = start + group * lane_count()
        slots = first + lane_index()
        owners = where(slots < stop, bins.owners.load(first), 0)  # the next bin's may not be written yet
        ellipse = Ellipse(*(gather(bounds, BOUNDS.size, owners, column) for column in BOUNDS.columns["ellipse"]))
        halves = [spread(0), spread(0)]
        for row in range(side):
            meets, least, greatest = band_extent(ellipse, top + row * tile_height, top + (row + 1) * tile_height - 1)
            begin = to_int(clamp(-floor((left + (tile_width - 1) - least) / tile_width), 0.0, side))
            end = to_int(clamp(floor((greatest - left) / tile_width) + 1.0, 0.0, side))
            halves[row * side // 32] |= where(meets & (begin < end), (1 << end) - (1 << begin), 0) << (row * side % 32)
        for half, bits in enumerate(halves):
            with when(first + lane_count() <= stop):
                bins.masks.store(2 * first + half, bits, 1, 2)  # much faster than a scatter
            with when(first + lane_count() > stop):
                bins.masks.scatter(2 * slots + half, bits, slots < stop)


@Program
def _fold(task: Value, rows: Buffer, own_rows: Value, starts: Buffer, owners: Buffer, *, size: int) -> None:
    for spare in span(starts[task], starts[task + 1]):
        rows.prefetch(owners[spare + _AHEAD] * size)
        source, sink = (own_rows + spare) * size, owners[spare] * size
        for offset in range(0, size, lane_count()):
            rows.store(sink + offset, rows.load(sink + offset) + rows.load(source + offset))
            rows.store(source + offset, 0.0)
