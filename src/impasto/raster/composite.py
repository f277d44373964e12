"""Blending records into pixels, front to back, and its adjoint.

A task owns a bin and keeps the state of all its tiles. It takes the splats one at a time and visits only the
tiles that each touches, so a splat is read once and its gradient is summed over lanes once, however large it is.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from impasto.lanes import (
    Buffer,
    Scratch,
    TileProgram,
    Value,
    Variable,
    any_lane,
    as_value,
    dot,
    equal,
    gradients,
    interleaved,
    lane_index,
    loop,
    maximum,
    minimum,
    row_size,
    set_bits,
    set_bits_in_pairs,
    span,
    spread,
    total,
    when,
    where,
)
from impasto.lanes.memory import ROW_QUANTUM
from impasto.primitives.base import MIN_ALPHA
from impasto.raster.bins import LOOKAHEAD, Bins, Tiling
from impasto.raster.canvas import Canvas
from impasto.raster.spec import Spec
from impasto.table import Fields

MAX_ALPHA = 0.99
MIN_LIGHT = 1e-4  # a ray ends once no more than this gets through
_PHOTOMETRIC = frozenset({"rgb", "alpha"})
_BATCH = 32  # slots between looks at which tiles are finished


class _Bin:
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


class _Layer(NamedTuple):
    """One splat on one tile."""

    alpha: Value  # as the primitive gave it
    drawn_alpha: Value
    weight: Value
    drawn: Value
    reached: Value
    depth: Value
    features: list[Value]  # laid out as `Spec.sums`


def _layer(spec: Spec, record: Fields, centres: tuple[Value, Value], light: Value) -> _Layer:
    dx, dy = (centre - pixel for centre, pixel in zip(centres, record["pixel"], strict=True))
    alpha, depth_ratio, reached = spec.primitive.cover(record["shape"], dx, dy)
    drawn = (light > MIN_LIGHT) & (alpha > MIN_ALPHA)
    drawn_alpha = where(drawn, minimum(alpha, MAX_ALPHA), 0.0)
    depth = record["depth"][0] * depth_ratio if record["depth"] else as_value(1.0)
    features = record | {"depth_sum": [depth], "disparity_moments": [1.0 / depth, (1.0 / depth) * (1.0 / depth)]}
    reached = drawn if reached is None else reached & (light > MIN_LIGHT)
    return _Layer(alpha, drawn_alpha, drawn_alpha * light, drawn, reached, depth, spec.sums.join(features))


def _derived(sums: Fields, alpha: Value) -> Fields:
    """The outputs that are more than a sum."""
    outputs = {"alpha": [alpha], "depth": [depth / maximum(alpha, 1e-6) for depth in sums["depth_sum"]]}
    moments = sums["disparity_moments"]
    return outputs | {"distortion": [alpha * moments[1] - moments[0] * moments[0]] if moments else []}


def _prefetch_row(rows: Buffer, row: Value, count: int) -> None:
    for offset in range(0, count, ROW_QUANTUM):
        rows.prefetch(row * row_size(count) + offset)


def _read_record(spec: Spec, records: Buffer, bins: Bins, slot: Value) -> Fields:
    return spec.record.split(records.get_row(bins.owners[slot], spec.record.size))


@TileProgram
def composite(
    task: Value,
    records: Buffer,
    bins: Bins,
    background: tuple[Value, ...],
    canvas: Canvas,
    *,
    spec: Spec,
    tiling: Tiling,
) -> None:
    here = _Bin(task, bins, canvas, tiling)
    light, weight_sum, median_depth, median_slot, *sums = (Scratch(tiling.tiles) for _ in range(4 + spec.sums.size))
    # 1 - light keeps few digits of a faint pixel's alpha, and these outputs magnify the loss.
    sums_weights = spec.wants("depth", "distortion")
    for tile in here.every_tile():
        light[tile] = where(here.in_image(tile), 1.0, 0.0)
        for state in [*sums, median_depth, median_slot] if spec.wants("median_depth") else sums:
            state[tile] = 0.0
        if sums_weights:
            weight_sum[tile] = 0.0

    start, stop = bins.starts[task], bins.starts[task + 1]
    done, unfinished = Variable(start), Variable(-1)
    with loop(lambda: (done.value < stop) & ~equal(unfinished.value, 0)):
        batch_stop = minimum(done.value + _BATCH, stop)
        for slot in span(done.value, batch_stop):
            _prefetch_row(records, bins.owners[slot + LOOKAHEAD], spec.record.size)
            record, used = _read_record(spec, records, bins, slot), Variable(0)
            for tile in set_bits(bins.masks[slot] & unfinished.value, tiling.tiles):
                before = light[tile]
                layer = _layer(spec, record, here.centres(tile), before)
                light[tile] = before - layer.weight
                for sum_, feature in zip(sums, layer.features, strict=True):
                    sum_[tile] += layer.weight * feature
                if sums_weights:
                    weight_sum[tile] += layer.weight
                if spec.wants("median_depth"):
                    is_median = layer.drawn & (before > 0.5)
                    median_depth[tile] = where(is_median, layer.depth, median_depth[tile])
                    median_slot[tile] = where(is_median, slot - start + 1, median_slot[tile])
                used.value |= where(any_lane(layer.reached), 1, 0) << tile
            bins.masks[slot] = used.value
        done.value, unfinished.value = batch_stop, 0
        for tile in here.every_tile():
            unfinished.value |= where(any_lane(light[tile] > MIN_LIGHT), 1, 0) << tile
    bins.stops[task] = done.value

    for tile in here.every_tile():
        planes = spec.sums.split([sum_[tile] for sum_ in sums])
        planes["rgb"] = [value + light[tile] * behind for value, behind in zip(planes["rgb"], background, strict=False)]
        planes |= _derived(planes, minimum(weight_sum[tile], 1.0) if sums_weights else 1.0 - light[tile])
        planes |= {"median_depth": [median_depth[tile]], "median_slot": [median_slot[tile]]}
        for channel, value in enumerate(spec.planes.join(planes)):
            here.store(channel, tile, value)


class _Chain:
    """dL/dalpha along the rays of a bin, through some of the outputs.

    It goes front to back, like the forward pass: what lies behind a splat is the whole less what has been passed.
    """

    def __init__(self, spec: Spec, outputs: frozenset[str], tiling: Tiling) -> None:
        self._spec, self._outputs = spec, sorted(outputs)
        self._behind = Scratch(tiling.tiles)
        self._d_sums = [Scratch(tiling.tiles) for _ in range(spec.sums.size)]
        self._fed: list[int] = []  # the sums that these outputs depend on

    def begin(self, tile: Value, planes: Fields, d_planes: Fields) -> None:
        sums, alpha = self._spec.sums.join(planes), planes["alpha"][0] if planes["alpha"] else spread(0.0)
        outputs = planes | _derived(planes, alpha)
        seeds = [pair for name in self._outputs for pair in zip(outputs[name], d_planes[name], strict=True)]
        *d_sums, d_alpha = gradients(seeds, [*sums, alpha])
        self._fed = [index for index, d_sum in enumerate(d_sums) if d_sum.op != "constant"]
        for index in self._fed:
            self._d_sums[index][tile] = d_sums[index]
        self._behind[tile] = dot(d_sums, sums) - d_alpha * (1.0 - alpha)

    def advance(self, tile: Value, layer: _Layer, light: Value) -> tuple[Value, list[tuple[Value, Value]]]:
        """dL/dalpha of the layer, and (feature, dL/dfeature) pairs."""
        pairs = [(layer.features[index], self._d_sums[index][tile]) for index in self._fed]
        own = total(feature * d_sum for feature, d_sum in pairs)
        self._behind[tile] = behind = self._behind[tile] - layer.weight * own
        d_alpha = light * own - behind * (1.0 / (1.0 - layer.drawn_alpha))
        return d_alpha, [(feature, layer.weight * d_sum) for feature, d_sum in pairs]


def _probe(spec: Spec, layer: _Layer, d_record: Fields) -> Fields:
    strong = where(layer.weight >= (spec.probes.strong_weight or 0.0), 1.0, 0.0)
    return {"absolute_gradient": [abs(value) for value in d_record["pixel"]], "weight": [layer.weight, strong]}


@TileProgram
def composite_adjoint(
    task: Value,
    records: Buffer,
    bins: Bins,
    canvas: Canvas,
    d_canvas: Buffer,
    out: Buffer,
    *,
    spec: Spec,
    tiling: Tiling,
) -> None:
    """Adds to each slot's row of `out`."""
    here = _Bin(task, bins, canvas, tiling)
    light, d_median, median_slot = (Scratch(tiling.tiles) for _ in range(3))
    # A pixel that a splat reaches without being drawn on pulls at it for colour and cover, not for geometry.
    groups = {True: spec.outputs & _PHOTOMETRIC, False: spec.outputs - _PHOTOMETRIC - {"median_depth"}}
    chains = {photometric: _Chain(spec, outputs, tiling) for photometric, outputs in groups.items() if outputs}
    for tile in here.every_tile():
        planes, d_planes = (
            spec.planes.split([here.load(data, channel, tile) for channel in range(spec.planes.size)])
            for data in (canvas.data, d_canvas)
        )
        light[tile] = where(here.in_image(tile), 1.0, 0.0)
        for chain in chains.values():
            chain.begin(tile, planes, d_planes)
        if spec.wants("median_depth"):
            d_median[tile], median_slot[tile] = d_planes["median_depth"][0], planes["median_slot"][0]

    start = bins.starts[task]

    def shares(slot: Value, record: Fields, tile: Value) -> list[Value]:
        """Moves a tile's rays past a splat, and gives their shares of its gradient."""
        before, seeds = light[tile], []
        layer = _layer(spec, record, here.centres(tile), before)
        light[tile] = before - layer.weight
        for photometric, chain in chains.items():
            d_alpha, d_features = chain.advance(tile, layer, before)
            pulls = (layer.reached if photometric else layer.drawn) & (layer.alpha < MAX_ALPHA)
            seeds += [(layer.alpha, where(pulls, d_alpha, 0.0)), *d_features]
        if spec.wants("median_depth"):
            seeds.append((layer.depth, where(equal(median_slot[tile], slot - start + 1), d_median[tile], 0.0)))
        d_record = spec.record.split(gradients(seeds, spec.record.join(record)))
        return spec.record_gradient.join(d_record | _probe(spec, layer, d_record))

    for slot in span(start, bins.stops[task]):
        _prefetch_row(records, bins.owners[slot + LOOKAHEAD], spec.record.size)
        _prefetch_row(out, bins.rows[slot + LOOKAHEAD], spec.record_gradient.size)
        mask = bins.masks[slot]
        with when(~equal(mask, 0)):
            shares_of = partial(shares, slot, _read_record(spec, records, bins, slot))
            totals = [Variable(spread(0.0)) for _ in range(spec.record_gradient.size)]
            # A tile is one long chain of dependent steps, so two at once take little longer than one.
            for tiles in set_bits_in_pairs(mask, tiling.tiles):
                for sum_, *parts in zip(totals, *interleaved(shares_of, tiles), strict=True):
                    sum_.value = total([sum_.value, *parts])
            out.add_sums(bins.rows[slot], [sum_.value for sum_ in totals])
