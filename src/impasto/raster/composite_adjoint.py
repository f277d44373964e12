"""The adjoint of compositing. It walks the bins as that did, and sums a splat's gradient over lanes once a bin."""

from functools import partial
from itertools import islice

from impasto.canvas import Canvas
from impasto.lanes import (
    Buffer,
    Scratch,
    TileProgram,
    Value,
    Variable,
    dot,
    equal,
    gradients,
    interleaved,
    set_bits_in_pairs,
    span,
    spread,
    total,
    when,
    where,
)
from impasto.raster.bins import Bins, Tiling
from impasto.raster.composite import derived
from impasto.raster.layer import MAX_ALPHA, Layer, Records, Splat
from impasto.raster.spec import Spec
from impasto.raster.tiles import Bin
from impasto.table import Fields

_PHOTOMETRIC = frozenset({"rgb", "alpha"})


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
        outputs = planes | derived(planes, alpha)
        seeds = [pair for name in self._outputs for pair in zip(outputs[name], d_planes[name], strict=True)]
        *d_sums, d_alpha = gradients(seeds, [*sums, alpha])
        self._fed = [index for index, d_sum in enumerate(d_sums) if d_sum.op != "constant"]
        for index in self._fed:
            self._d_sums[index][tile] = d_sums[index]
        self._behind[tile] = dot(d_sums, sums) - d_alpha * (1.0 - alpha)

    def advance(self, tile: Value, layer: Layer, light: Value) -> tuple[Value, list[tuple[Value, Value]]]:
        """dL/dalpha of the layer, and (feature, dL/dfeature) pairs."""
        pairs = [(layer.features[index], self._d_sums[index][tile]) for index in self._fed]
        own = total(feature * d_sum for feature, d_sum in pairs)
        self._behind[tile] = behind = self._behind[tile] - layer.weight * own
        d_alpha = light * own - behind * (1.0 / (1.0 - layer.drawn_alpha))
        return d_alpha, [(feature, layer.weight * d_sum) for feature, d_sum in pairs]


def _probe(spec: Spec, layer: Layer, d_record: Fields) -> Fields:
    strong = where(layer.weight > (spec.probes.strong_weight or 0.0), 1.0, 0.0)
    return {"absolute_gradient": [abs(value) for value in d_record["pixel"]], "weight": [layer.weight, strong]}


@TileProgram
def composite_adjoint(
    task: Value,
    records: Records,
    bins: Bins,
    canvas: Canvas,
    d_canvas: Buffer,
    out: Records,
    *,
    spec: Spec,
    tiling: Tiling,
) -> None:
    """Adds to each slot's rows of `out`."""
    here = Bin(task, bins, canvas, tiling)
    light, d_median, median_slot = (Scratch(tiling.tiles) for _ in range(3))
    fixed = frozenset() if spec.distortion_moves_weights else spec.outputs & {"distortion"}
    # By the pixels at which they pull at alpha: one that a splat reaches without being drawn on has no geometry.
    groups = {
        "reached": spec.outputs & _PHOTOMETRIC,
        "drawn": spec.outputs - _PHOTOMETRIC - fixed - {"median_depth"},
        "none": fixed,
    }
    chains = {pixels: _Chain(spec, outputs, tiling) for pixels, outputs in groups.items() if outputs}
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

    def shares(slot: Value, splat: Splat, tile: Value) -> list[Value]:
        """Moves a tile's rays past a splat, and gives their shares of its gradient, and then of its texels'."""
        before, seeds = light[tile], []
        layer = splat.layer(here.centres(tile), before)
        light[tile] = before - layer.weight
        for pixels, chain in chains.items():
            d_alpha, d_features = chain.advance(tile, layer, before)
            seeds += d_features
            if pixels != "none":
                seeds.append((layer.alpha, where(getattr(layer, pixels) & (layer.alpha < MAX_ALPHA), d_alpha, 0.0)))
        if spec.wants("median_depth"):
            seeds.append((layer.depth, where(equal(median_slot[tile], slot - start + 1), d_median[tile], 0.0)))
        pulled = gradients(seeds, [*spec.differentiable.join(splat.record), *layer.texels])
        d_record = spec.differentiable.split(pulled)
        return spec.record_gradient.join(d_record | _probe(spec, layer, d_record)) + pulled[spec.differentiable.size :]

    for slot in span(start, bins.stops[task]):
        records.prefetch(spec, bins, slot, out)
        mask = bins.masks[slot]
        with when(~equal(mask, 0)):
            for splat in records.read(spec, bins.owners[slot]):
                sizes = [spec.record_gradient.size, *(size for _, size in splat.texel_layout.sizes)]
                totals = [Variable(spread(0.0)) for _ in range(sum(sizes))]
                # A tile is one long chain of dependent steps, so two at once take little longer than one.
                for tiles in set_bits_in_pairs(mask, tiling.tiles):
                    for sum_, *parts in zip(totals, *interleaved(partial(shares, slot, splat), tiles), strict=True):
                        sum_.value = total([sum_.value, *parts])
                remaining = iter(totals)
                for rows, size in zip([out.rows, *out.texels], sizes, strict=False):
                    rows.add_sums(bins.rows[slot], [sum_.value for sum_ in islice(remaining, size)])
