"""One splat on one tile: what compositing and its adjoint both compute."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from impasto.lanes import Buffer, Value, as_value, dot, maximum, minimum, row_size, when, where
from impasto.lanes.memory import ROW_QUANTUM
from impasto.primitives.base import MIN_ALPHA
from impasto.raster.bins import LOOKAHEAD, Bins
from impasto.raster.spec import Spec
from impasto.table import Fields, Layout

MAX_ALPHA = 0.99
MIN_LIGHT = 1e-4  # a ray ends once no more than this gets through


class Layer(NamedTuple):
    alpha: Value  # before it is cut off and clamped
    drawn_alpha: Value
    weight: Value
    drawn: Value
    reached: Value
    depth: Value
    features: list[Value]  # laid out as `Spec.sums`
    texels: list[Value]  # that were read for it


class Splat(NamedTuple):
    """A projected primitive."""

    spec: Spec
    row: Value
    record: Fields
    texel_rows: Sequence[Buffer]  # none if its texture does not show

    @classmethod
    def bare(cls, spec: Spec, records: Buffer, row: Value) -> "Splat":
        return cls(spec, row, spec.record.split(records.get_row(row, spec.record.size)), ())

    @property
    def texel_layout(self) -> Layout:
        return self.spec.pattern.layout if self.spec.pattern and self.texel_rows else Layout.of()

    def texels(self) -> Fields:
        fields = zip(self.texel_layout.sizes, self.texel_rows, strict=True)
        return {name: rows.get_row(self.row, size) for (name, size), rows in fields}

    def painted(self, alpha: Value, local: Sequence[Value], texels: Fields) -> tuple[Value, list[Value]]:
        """Its alpha and colour at a point. A texture adds only where the splat would be drawn without it."""
        if not (self.spec.pattern and texels):
            return alpha, self.record["rgb"]
        factors, size = self.record["own_from_local"], len(local)
        point = [dot(factors[start : start + size], local) for start in range(0, len(factors), size)] or local
        offsets = self.spec.pattern.offsets(texels, point, self.record["strength"][0])
        colour = [maximum(own + added, 0.0) for own, added in zip(self.record["rgb"], offsets["colour"], strict=False)]
        added, rim = offsets["alpha"][0] if "alpha" in offsets else as_value(0.0), self.spec.pattern.rim
        added *= minimum(alpha * (1 / rim), 1.0) if rim else 1.0
        return alpha + where(alpha > MIN_ALPHA, added, 0.0), colour

    def layer(self, pixels: tuple[Value, Value], light: Value) -> Layer:
        spec, record, texels = self.spec, self.record, self.texels()
        dx, dy = (pixel - centre for pixel, centre in zip(pixels, record["pixel"], strict=True))
        bare_alpha, depth_ratio, reached, local = spec.primitive.cover(record["shape"], dx, dy)
        alpha, colour = self.painted(bare_alpha, local, texels)
        drawn = (light > MIN_LIGHT) & (alpha > MIN_ALPHA)
        drawn_alpha = where(drawn, minimum(alpha, MAX_ALPHA), 0.0)
        if reached is not None and texels:
            reached &= drawn | (bare_alpha <= MIN_ALPHA)
        reached = drawn if reached is None else reached & (light > MIN_LIGHT)

        depth = record["depth"][0] * depth_ratio if record["depth"] else as_value(1.0)
        features = {
            "rgb": colour,
            "normal": record["normal"] and spec.primitive.normal_at(record["shape"], record["normal"], dx, dy),
            "depth_sum": [depth],
            "disparity_moments": [1.0 / depth, (1.0 / depth) * (1.0 / depth)],
        }
        blended = spec.sums.join(features), self.texel_layout.join(texels)
        return Layer(alpha, drawn_alpha, drawn_alpha * light, drawn, reached, depth, *blended)


class Records(NamedTuple):
    """One row for each primitive, or for the gradient of each. Tensors outside a lane program, and buffers inside."""

    rows: Any
    texels: tuple[Any, ...] = ()  # rows for each field of the pattern

    def read(self, spec: Spec, row: Value) -> Iterator[Splat]:
        """With a pattern the block is traced twice, so that a splat whose texture does not show costs no more."""
        splat = Splat.bare(spec, self.rows, row)
        if not spec.pattern:
            yield splat
            return
        shows = splat.record["strength"][0] > 0.0
        for condition, texel_rows in ((shows, self.texels), (~shows, ())):
            with when(condition):
                yield splat._replace(texel_rows=texel_rows)

    def prefetch(self, spec: Spec, bins: Bins, slot: Value, *gradients: "Records") -> None:
        """What coming slots will read. Whether one has texels is known only once its record has arrived."""
        fetches = [(self, bins.owners, spec.record), *((out, bins.rows, spec.record_gradient) for out in gradients)]
        for records, rows, layout in fetches:
            prefetch_row(records.rows, rows[slot + LOOKAHEAD], layout.size)
        if spec.pattern:
            soon = slot + LOOKAHEAD // 2
            strength = self.rows[bins.owners[soon] * row_size(spec.record.size) + spec.record.columns["strength"][0]]
            with when(strength > 0.0):
                for records, rows, _ in fetches:
                    for texels, (_, size) in zip(records.texels, spec.pattern.layout.sizes, strict=True):
                        prefetch_row(texels, rows[soon], size)


def prefetch_row(rows: Buffer, row: Value, count: int) -> None:
    for offset in range(0, count, ROW_QUANTUM):
        rows.prefetch(row * row_size(count) + offset)
