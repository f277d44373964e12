"""How much of a camera's light reaches points in space: 1 less that view's opacity field.

Lanes are points. A task goes through the splats of each bin that its points fall in, so it is fastest when they lie
close together. No view then has to sort them.
"""

import math
from typing import Any, NamedTuple

from impasto.lanes import (
    Buffer,
    Program,
    Value,
    Variable,
    any_lane,
    as_value,
    clamp,
    equal,
    lane_count,
    loop,
    maximum,
    minimum,
    set_bits,
    span,
    spread,
    to_int,
    total,
    where,
)
from impasto.mesh.sighting import in_camera
from impasto.mesh.tetrahedra.solids import Solid
from impasto.primitives.base import MIN_ALPHA
from impasto.primitives.viewpoint import Viewpoint
from impasto.raster.bins import Bins, Tiling
from impasto.raster.layer import MAX_ALPHA, Records, Splat
from impasto.raster.project import NEAR
from impasto.raster.spec import Spec
from impasto.table import row_index

_BATCH = 32  # slots between looks at which points are finished


class Frustum(NamedTuple):
    """The space that a view has a say in."""

    view: Viewpoint
    far: Any
    mask: Any  # int32 [H, W]: 0 in a pixel that is to be ignored


@Program
def trace_light(
    task: Value,
    points: Buffer,
    count: Value,
    frustum: Frustum,
    records: Records,
    bins: Bins,
    bin_bits: Value,
    least_light: Value,
    lights: Buffer,
    *,
    spec: Spec,
    tiling: Tiling,
) -> None:
    """NaN for a point [count, 3] outside the frustum. A ray may stop once its light is below `least_light`."""
    view, first = frustum.view, 3 * minimum(row_index(task), count - 1)
    x, y, depth = in_camera([points[first + axis] for axis in range(3)], view)
    pixel = x / maximum(depth, NEAR) * view.fx + view.cx, y / maximum(depth, NEAR) * view.fy + view.cy
    is_seen = (depth > NEAR) & (depth <= frustum.far)
    is_seen &= (pixel[0] >= 0.0) & (pixel[0] < view.width) & (pixel[1] >= 0.0) & (pixel[1] < view.height)
    column, row = to_int(clamp(pixel[0], 0.0, view.width - 1)), to_int(clamp(pixel[1], 0.0, view.height - 1))
    is_seen &= frustum.mask[row * to_int(as_value(view.width)) + column] > 0
    tile = column // tiling.tile_width % tiling.side, row // tiling.tile_height % tiling.side

    light = Variable(spread(1.0))
    pending = Variable(where(is_seen, row // tiling.bin_height * bins.across + column // tiling.bin_width, -1))
    with loop(lambda: any_lane(pending.value >= 0)):
        bin_ = _greatest(pending.value, bin_bits)
        is_here = equal(pending.value, bin_)
        done, stop = Variable(bins.starts[bin_]), bins.starts[bin_ + 1]
        with loop(lambda: (done.value < stop) & any_lane(is_here & (light.value >= least_light))):
            start, tiles = done.value, _tile_mask(*tile, is_here & (light.value >= least_light), tiling.side)
            done.value = minimum(start + _BATCH, stop)
            # Gathered as bits, because a branch on each slot is one that a processor cannot foresee.
            hits = Variable(0)
            for slot in span(start, done.value):
                hits.value |= where(equal(bins.masks[slot] & tiles, 0), 0, 1) << (slot - start)
            for hit in set_bits(hits.value, _BATCH):
                for splat in records.read(spec, bins.owners[start + hit]):
                    light.value *= 1.0 - where(is_here, _alpha(splat, pixel, depth), 0.0)
        pending.value = where(is_here, -1, pending.value)
    lights.store(task * lane_count(), where(is_seen, light.value, math.nan))


def _alpha(splat: Splat, pixel: tuple[Value, Value], depth: Value) -> Value:
    solid, record = splat.spec.primitive, splat.record
    assert isinstance(solid, Solid)
    dx, dy = (along - centre for along, centre in zip(pixel, record["pixel"], strict=True))
    coverage = solid.cover_up_to(record["shape"], dx, dy, depth * (1.0 / record["depth"][0]))
    alpha, _ = splat.painted(coverage.alpha, coverage.local, splat.texels())
    return where(alpha > MIN_ALPHA, minimum(alpha, MAX_ALPHA), 0.0)


def _greatest(values: Value, bits: Value) -> Value:
    """Of wide integers below 2^bits, as a uniform one."""
    found = Variable(0)
    for step in span(0, bits):
        trial = found.value | as_value(1) << (bits - 1 - step)
        found.value = where(any_lane(values >= trial), trial, found.value)
    return found.value


def _tile_mask(across: Value, down: Value, counts: Value, side: int) -> Value:
    """The tiles of a bin that have both a column and a row in which a lane that counts lies."""
    columns = total(where(any_lane(counts & equal(across, step)), 1 << step, 0) for step in range(side))
    return total(where(any_lane(counts & equal(down, step)), columns, 0) << step * side for step in range(side))
