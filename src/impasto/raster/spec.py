"""Everything that the rasteriser's kernels are compiled for."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from impasto.primitives import Primitive
from impasto.raster.harmonics import rest_size
from impasto.raster.pattern import Pattern
from impasto.table import Layout

OUTPUTS = {"rgb": 3, "alpha": 1, "depth": 1, "median_depth": 1, "normal": 3, "distortion": 1}  # and their channels
BOUNDS = Layout.of(ellipse=5, depth=1)  # of each projected primitive; a depth of 0 means that it was culled


def splat_layout(primitive: Primitive, sh_degree: int) -> Layout:
    """The fields of a model."""
    own = dict(primitive.layout.sizes)
    return Layout.of(means=3, quats=4, opacity_logits=1, **own, sh_dc=3, sh_rest=rest_size(sh_degree))


@dataclass(frozen=True)
class Probes:
    """Sums over a primitive's pixels that densifiers ask the backward pass for."""

    absolute_gradient: bool = False  # |dL/dx| and |dL/dy| of the centre, taken pixel by pixel
    strong_weight: float | None = None  # the blend weight, and the count of pixels where it exceeds this


@dataclass(frozen=True)
class Spec:
    primitive: Primitive
    stored: Layout  # of the table of splats
    sh_degree: int  # the highest band in use
    outputs: frozenset[str] = frozenset({"rgb"})
    probes: Probes = Probes()
    pattern: Pattern | None = None  # of the textures
    distortion_moves_weights: bool = True  # otherwise it pulls at depths alone

    @classmethod
    @lru_cache
    def of(cls, *fields: Any, **named: Any) -> "Spec":
        """A shared instance, so that its layouts are not worked out again for every frame."""
        return cls(*fields, **named)

    def wants(self, *outputs: str) -> bool:
        return not self.outputs.isdisjoint(outputs)

    @cached_property
    def used(self) -> Layout:
        """The part of each splat that is read, and that has a gradient."""
        return splat_layout(self.primitive, self.sh_degree)

    @cached_property
    def record(self) -> Layout:
        """What projection hands to compositing."""
        axes = {0: 0, 1: 2, 3: 3}[self.pattern.planes] if self.pattern else 0
        texturing = {"strength": 1 * bool(self.pattern), "own_from_local": axes * self.primitive.own_from_local_size}
        return Layout.of(**dict(self.differentiable.sizes), **texturing)

    @cached_property
    def differentiable(self) -> Layout:
        """The start of a record, which has a gradient."""
        return Layout.of(
            pixel=2,
            shape=self.primitive.shape_size,
            rgb=3 * self.wants("rgb"),
            depth=1 * self.wants("depth", "median_depth", "distortion"),
            normal=self.primitive.normal_size * self.wants("normal"),
        )

    @cached_property
    def record_gradient(self) -> Layout:
        """What compositing hands back."""
        return Layout.of(
            **dict(self.differentiable.sizes),
            absolute_gradient=2 * self.probes.absolute_gradient,
            weight=2 * (self.probes.strong_weight is not None),
        )

    @cached_property
    def sums(self) -> Layout:
        """What is blended along a ray."""
        return Layout.of(
            rgb=3 * self.wants("rgb"),
            normal=3 * self.wants("normal"),
            depth_sum=1 * self.wants("depth"),
            disparity_moments=2 * self.wants("distortion"),
        )

    @cached_property
    def planes(self) -> Layout:
        """The channels of the canvas: the outputs, and what the backward pass needs besides."""
        sizes = {name: channels * self.wants(name) for name, channels in OUTPUTS.items()} | dict(self.sums.sizes)
        sizes["alpha"] = 1 * self.wants("alpha", "depth", "distortion")
        return Layout.of(**sizes, median_slot=1 * self.wants("median_depth"))
