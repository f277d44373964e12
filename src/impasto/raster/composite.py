"""Blending records into pixels, front to back.

A task owns a bin and keeps the state of all its tiles. It takes the splats one at a time and visits only the
tiles that each touches, so a splat is read once, however large it is.
"""

from impasto.canvas import Canvas
from impasto.lanes import (
    Scratch,
    TileProgram,
    Value,
    Variable,
    any_lane,
    equal,
    maximum,
    minimum,
    set_bits,
    when,
    where,
)
from impasto.raster.bins import Bins, Tiling
from impasto.raster.layer import MIN_LIGHT, Layer, Records, Splat
from impasto.raster.spec import Spec
from impasto.raster.tiles import Bin
from impasto.table import Fields


def derived(sums: Fields, alpha: Value) -> Fields:
    """The outputs that are more than a sum."""
    outputs = {"alpha": [alpha], "depth": [depth / maximum(alpha, 1e-6) for depth in sums["depth_sum"]]}
    moments = sums["disparity_moments"]
    return outputs | {"distortion": [alpha * moments[1] - moments[0] * moments[0]] if moments else []}


@TileProgram
def composite(
    task: Value,
    records: Records,
    bins: Bins,
    background: tuple[Value, ...],
    canvas: Canvas,
    *,
    spec: Spec,
    tiling: Tiling,
) -> None:
    here = Bin(task, bins, canvas, tiling)
    light, weight_sum, median_depth, median_slot, *sums = (Scratch(tiling.tiles) for _ in range(4 + spec.sums.size))
    # 1 - light keeps few digits of a faint pixel's alpha, and these outputs magnify the loss.
    sums_weights = spec.wants("depth", "distortion")
    for tile in here.every_tile():
        light[tile] = where(here.in_image(tile), 1.0, 0.0)
        for state in [*sums, median_depth, median_slot] if spec.wants("median_depth") else sums:
            state[tile] = 0.0
        if sums_weights:
            weight_sum[tile] = 0.0

    start = bins.starts[task]

    def blend(slot: Value, splat: Splat, tile: Value) -> Layer:
        before = light[tile]
        layer = splat.layer(here.centres(tile), before)
        light[tile] = before - layer.weight
        for sum_, feature in zip(sums, layer.features, strict=True):
            sum_[tile] += layer.weight * feature
        if sums_weights:
            weight_sum[tile] += layer.weight
        if spec.wants("median_depth"):
            is_median = layer.drawn & (before > 0.5)
            median_depth[tile] = where(is_median, layer.depth, median_depth[tile])
            median_slot[tile] = where(is_median, slot - start + 1, median_slot[tile])
        return layer

    for slot, tiles in here.walk(light, MIN_LIGHT):
        records.prefetch(spec, bins, slot)
        used = Variable(0)
        with when(~equal(tiles, 0)):
            for splat in records.read(spec, bins.owners[slot]):
                for tile in set_bits(tiles, tiling.tiles):
                    used.value |= where(any_lane(blend(slot, splat, tile).reached), 1, 0) << tile
        bins.masks[slot] = used.value

    for tile in here.every_tile():
        planes = spec.sums.split([sum_[tile] for sum_ in sums])
        planes["rgb"] = [value + light[tile] * behind for value, behind in zip(planes["rgb"], background, strict=False)]
        planes |= derived(planes, minimum(weight_sum[tile], 1.0) if sums_weights else 1.0 - light[tile])
        planes |= {"median_depth": [median_depth[tile]], "median_slot": [median_slot[tile]]}
        for channel, value in enumerate(spec.planes.join(planes)):
            here.store(channel, tile, value)
