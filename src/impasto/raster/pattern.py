"""The texture on one splat (Wang et al. 2025): how its texels are laid out, and how a pixel reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.lanes import Value, clamp, detach, dot, maximum, total, where
from impasto.table import Fields, Layout

RANGES = {"colour": 1.0, "alpha": 0.2}  # of what a texel, which lies in [-1, 1], adds
_CHANNELS = {"colour": 3, "alpha": 1}
_AXES = {3: ((0, 1), (1, 2), (2, 0)), 1: ((0, 1),)}  # of each plane
_MOST_TEXELS = 16  # along a side; the kernels hold a line of code for each


@dataclass(frozen=True)
class Pattern:
    """Planes through a splat's centre, along its own axes, whose mean is added to its colour and its alpha.

    Texels are laid out by channel, then by plane. A factored plane is the outer product of two vectors, and as
    interpolation then separates, it is never built.
    """

    planes: int = 3  # or 1, along the two longest axes; or 0, for one value all over
    side: int = 4  # texels, the outer ones on the edges
    factored: bool = True
    alpha: bool = True  # False leaves alpha as it is
    gain: float = 1.0  # multiplies what is added
    reach: float = 3.0  # from the centre to an edge, in deviations
    extends: bool = False  # beyond an edge a plane keeps its value there, instead of giving nothing
    rim: float = 0.0  # where a splat's own alpha is under this, what is added to it fades away, and so makes no step
    least_opacity: float = 0.05  # a fainter splat has no texture
    least_weight: float = 0.0  # nor has one whose blend weights add up to less, in pixels; by twice this it is whole

    def __post_init__(self) -> None:
        if self.planes not in (0, *_AXES):
            raise ImpastoError(f"texture.planes must be 0, 1 or 3, not {self.planes}.")
        if not 2 <= self.side <= _MOST_TEXELS:
            raise ImpastoError(f"texture.side must be between 2 and {_MOST_TEXELS}, not {self.side}.")
        if not self.reach >= 0.1:
            raise ImpastoError(f"texture.reach must be at least 0.1, not {self.reach}.")

    @property
    def plane_size(self) -> int:
        """How many numbers make one channel of one plane."""
        return 1 if not self.planes else 2 * self.side if self.factored else self.side**2

    @cached_property
    def layout(self) -> Layout:
        """Of a splat's texels."""
        names = RANGES if self.alpha else ["colour"]
        return Layout.of(**{name: _CHANNELS[name] * max(self.planes, 1) * self.plane_size for name in names})

    def blank(self, size: int) -> Tensor:
        """[size] texels that add nothing. One factor of each pair is not zero, or neither would have a gradient."""
        is_second = torch.arange(size) // self.side % 2
        return 0.5 * is_second * bool(self.planes and self.factored)

    def own_from_local(self, rows: Sequence[list[Value]], log_lengths: Sequence[Value]) -> Sequence[list[Value]]:
        """Of a solid splat's rows, those for the axes that the planes lie along."""
        if self.planes != 1 or not rows:
            return rows[: self.planes]
        x, y, z = log_lengths
        drops_x, drops_z = (x <= y) & (x <= z), (z < x) & (z < y)
        return [
            [where(drops_x, b, a) for a, b in zip(*rows[:2], strict=True)],
            [where(drops_z, b, c) for b, c in zip(*rows[1:], strict=True)],
        ]

    def offsets(self, texels: Fields, point: Sequence[Value], strength: Value) -> Fields:
        """What is added to each channel at a point, in deviations along the axes. The point gets no gradient."""
        weights = [self._weights(detach(part)) for part in point] if self.planes else []
        offsets: Fields = {}
        for name, values in texels.items():
            planes = [values[start : start + self.plane_size] for start in range(0, len(values), self.plane_size)]
            if self.planes:
                axes = _AXES[self.planes] * _CHANNELS[name]
                values = [self._read(plane, weights[u], weights[v]) for plane, (u, v) in zip(planes, axes, strict=True)]
            count = max(self.planes, 1)
            sums = [total(values[start : start + count]) for start in range(0, len(values), count)]
            offsets[name] = [value * (strength * (self.gain * RANGES[name] / count)) for value in sums]
        return offsets

    def _weights(self, coordinate: Value) -> list[Value]:
        """Linear interpolation as a weight on every texel of a side, so that no lane has to gather."""
        last = self.side - 1
        place = coordinate * (0.5 * last / self.reach) + 0.5 * last
        place = clamp(place, 0.0, last) if self.extends else where(abs(coordinate) <= self.reach, place, -1.0)
        return [maximum(1.0 - abs(place - index), 0.0) for index in range(self.side)]

    def _read(self, plane: Sequence[Value], across: list[Value], down: list[Value]) -> Value:
        lines = [plane[start : start + self.side] for start in range(0, len(plane), self.side)]
        if self.factored:
            return dot(lines[0], across) * dot(lines[1], down)
        return dot([dot(line, down) for line in lines], across)

    def mean_size(self, plane: Sequence[Value]) -> Value:
        """The mean absolute value of one channel of one plane."""
        if self.planes and self.factored:
            return total(map(abs, plane[: self.side])) * total(map(abs, plane[self.side :])) * self.side**-2
        return total(map(abs, plane)) * (1 / len(plane))
