"""Which splats show their textures, and how strongly.

A texture changes a picture in proportion to its splat's blend weights, and most splats in a view are tiny or hidden.
A quick pass without textures finds the few that are worth painting.
"""

from impasto.canvas import Canvas
from impasto.lanes import (
    Buffer,
    Program,
    Scratch,
    TileProgram,
    Value,
    Variable,
    clamp,
    equal,
    lane_count,
    row_size,
    set_bits,
    spread,
    when,
    where,
)
from impasto.raster.bins import LOOKAHEAD, Bins, Tiling
from impasto.raster.layer import Splat, prefetch_row
from impasto.raster.spec import BOUNDS, Spec
from impasto.raster.tiles import Bin
from impasto.table import Rows

_UNCOUNTED = 0.1  # the last share of a ray's light, which gives no weight, so that the pass ends early


@TileProgram
def weigh(
    task: Value, records: Buffer, bins: Bins, canvas: Canvas, weights: Buffer, *, spec: Spec, tiling: Tiling
) -> None:
    """Adds to each slot's row of `weights`."""
    here, light = Bin(task, bins, canvas, tiling), Scratch(tiling.tiles)
    for tile in here.every_tile():
        light[tile] = where(here.in_image(tile), 1.0, 0.0)
    for slot, tiles in here.walk(light, _UNCOUNTED):
        prefetch_row(records, bins.owners[slot + LOOKAHEAD], spec.record.size)
        prefetch_row(weights, bins.rows[slot + LOOKAHEAD], 1)
        with when(~equal(tiles, 0)):
            splat, counted = Splat.bare(spec, records, bins.owners[slot]), Variable(spread(0.0))
            for tile in set_bits(tiles, tiling.tiles):
                before = light[tile]
                weight = splat.layer(here.centres(tile), before).weight
                light[tile] = before - weight
                counted.value += clamp(before - _UNCOUNTED, 0.0, weight)
            weights.add_sums(bins.rows[slot], [counted.value])


@Program
def fade(task: Value, records: Buffer, bounds: Buffer, weights: Buffer, shows: Buffer, *, spec: Spec) -> None:
    """Scales each record's strength by its weight, clears that, and marks with 1 the splats that have any left."""
    assert spec.pattern
    first, visible = task * lane_count(), Rows(bounds, BOUNDS, task).load("depth") > 0.0
    place = first * row_size(spec.record.size) + spec.record.columns["strength"][0], 1, row_size(spec.record.size)
    strength = records.load(*place)
    if spec.pattern.least_weight:
        strength *= clamp(weights.load_rows(first, 1)[0] * (1 / spec.pattern.least_weight) - 1.0, 0.0, 1.0)
        records.store(place[0], strength, *place[1:])
        weights.store_rows(first, [0.0])
    shows.store(first, where(visible & (strength > 0.0), 1, 0))
