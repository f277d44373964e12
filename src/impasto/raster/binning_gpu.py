"""Binning for the GPU: primitives in order of depth are cut into slots, which a stable sort then groups by tile.

A bin is one tile. The cutting takes two steps, so that no lane has a whole screen of slots to write: a primitive
lists its bands, which are its tiles in one row, and then each band lists its slots.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from impasto.lanes import (
    GPU,
    Buffer,
    Program,
    Value,
    Variable,
    any_lane,
    clamp,
    floor,
    lane_count,
    loop,
    minimum,
    to_int,
    where,
)
from impasto.primitives.base import Ellipse
from impasto.raster.bins import LOOKAHEAD, Bins, Tiling, band_extent, require_room_for
from impasto.raster.spec import BOUNDS
from impasto.table import BLOCK, Table, gather, padded, row_index
from impasto.workspace import Workspace

_TILING = Tiling.of(GPU)


class _Bands(NamedTuple):
    """Four int32 [bands], in order of depth."""

    owners: Any
    first_tiles: Any
    first_slots: Any
    lengths: Any

    @classmethod
    def of(cls, count: int, workspace: Workspace) -> "_Bands":
        return cls(*(workspace.buffer(f"band_{name}", padded(count), torch.int32) for name in cls._fields))


class Binning:
    def __init__(self, bounds: Tensor, width: int, height: int, workspace: Workspace) -> None:
        across, down = _TILING.grid(width, height)
        self.gradient_rows = len(bounds) // BOUNDS.size
        bands, band_count, slots = _cut_into_bands(bounds, across, height, workspace)

        # A radix sort takes a pass for each byte of its keys.
        key_type = torch.int16 if across * down <= torch.iinfo(torch.int16).max else torch.int32
        tiles = workspace.buffer(f"tiles_{key_type}", slots, key_type)
        owners_by_depth = workspace.buffer("owners_by_depth", slots, torch.int32)
        _list_slots(-(-band_count // GPU.width), bands, band_count, tiles, owners_by_depth)

        tiles, order = torch.sort(tiles, stable=True)
        starts = torch.searchsorted(tiles, torch.arange(across * down + 1, dtype=key_type, device=bounds.device))
        owners = workspace.buffer("owners", slots + LOOKAHEAD, torch.int32)
        torch.index_select(owners_by_depth, 0, order, out=owners[:slots])
        owners[slots:].zero_()
        stops = workspace.buffer("stops", across * down, torch.int32)
        self.bins = Bins(across, starts, stops, owners, owners, workspace.buffer("masks", slots, torch.int64).fill_(1))

    def fold(self, record_gradients: Tensor, size: int) -> None:
        """Nothing is left to add: every slot's atomic sums went to its primitive's own row."""


def _cut_into_bands(bounds: Tensor, across: int, height: int, workspace: Workspace) -> tuple[_Bands, int, int]:
    """The bands, how many there are, and how many slots they hold."""
    rows = len(bounds) // BOUNDS.size
    depths = Table(BOUNDS, bounds.view(-1, BOUNDS.size, BLOCK), rows)["depth"]
    order = torch.argsort(depths.flatten(), stable=True)
    counts, ends = workspace.buffer("counts", 2 * rows, torch.int32), workspace.buffer("ends", 2 * rows, torch.int64)
    arguments = bounds, order, rows, across, height, counts, ends

    _walk_bands(rows // GPU.width, *arguments, _Bands.of(0, workspace), 0)
    torch.cumsum(counts, 0, dtype=torch.int64, out=ends)
    band_count, both_counts = ends[rows - 1 :: rows].tolist()  # the one wait for the GPU
    require_room_for(both_counts - band_count)

    bands = _Bands.of(band_count, workspace)
    _walk_bands(rows // GPU.width, *arguments, bands, band_count)
    return bands, band_count, both_counts - band_count


@Program
def _walk_bands(
    task: Value,
    bounds: Buffer,
    order: Buffer,
    rows: Value,
    across: Value,
    height: Value,
    counts: Buffer,
    ends: Buffer,
    bands: _Bands,
    band_count: Value,
) -> None:
    """Count each primitive's bands and then, `rows` further on, its slots. Lanes are primitives, nearest first.

    Called again with the running totals in `ends` and a `band_count` above 0, it lists the bands. One kernel does
    both because two might round differently, and then the bands would not fit the room that was counted for them.
    """
    at = row_index(task)
    owners = order[at]
    *fields, depth = (gather(bounds, BOUNDS.size, owners, column) for column in range(BOUNDS.size))
    ellipse, tile_width, tile_height = Ellipse(*fields), _TILING.tile_width, _TILING.tile_height
    first_row, last_row = (
        to_int(clamp(ellipse.y + side * ellipse.half_height, 0.0, height - 1)) // tile_height for side in (-1.0, 1.0)
    )
    last_row = where(depth > 0.0, last_row, -1)

    first_band, first_slot = ends[at] - counts[at], ends[rows + at] - counts[rows + at] - band_count
    row, band, slot = Variable(first_row), Variable(first_band), Variable(first_slot)
    with loop(lambda: any_lane(row.value <= last_row)):
        top = row.value * tile_height + 0.5
        meets, least, greatest = band_extent(ellipse, top, minimum(top + (tile_height - 1), height - 0.5))
        begin = to_int(clamp(-floor((tile_width - 0.5 - least) / tile_width), 0.0, across))
        end = to_int(clamp(floor((greatest - 0.5) / tile_width) + 1.0, 0.0, across))
        exists = (row.value <= last_row) & meets & (begin < end)
        for buffer, value in zip(
            bands, _Bands(owners, row.value * across + begin, slot.value, end - begin), strict=True
        ):
            buffer.scatter(band.value, value, exists & (band_count > 0))
        row.value += 1
        band.value += where(exists, 1, 0)
        slot.value += where(exists, end - begin, 0)
    counts.store(task * lane_count(), band.value - first_band)
    counts.store(rows + task * lane_count(), slot.value - first_slot)


@Program
def _list_slots(task: Value, bands: _Bands, band_count: Value, tiles: Buffer, owners: Buffer) -> None:
    """Lanes are bands."""
    band = _Bands(*(buffer.load(task * lane_count()) for buffer in bands))
    length, step = where(row_index(task) < band_count, band.lengths, 0), Variable(0)
    with loop(lambda: any_lane(step.value < length)):
        slot, exists = band.first_slots + step.value, step.value < length
        tiles.scatter(slot, band.first_tiles + step.value, exists)
        owners.scatter(slot, band.owners, exists)
        step.value += 1
