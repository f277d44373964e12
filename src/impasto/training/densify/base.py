"""What the training loop asks of a densifier."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.lanes import Number, Value, as_value, sqrt
from impasto.primitives import Primitive
from impasto.raster.spec import Probes
from impasto.table import Fields
from impasto.training.clock import Clock
from impasto.training.densify.trial import judge
from impasto.training.population import Population


@dataclass(frozen=True)
class Densifier(ABC):
    """An instance holds settings only. What it has to remember goes in the population's tallies."""

    every: int = 100  # steps between rounds
    start: float = 0.02  # of the run
    stop: float = 0.8
    min_views: int = 0  # a splat dies if over a whole epoch it was drawn in fewer views...
    min_weight: float = 0.0  # ...or was never blended as strongly as this

    @property
    def probes(self) -> Probes:
        return Probes(self.tallies_absolute_gradient, self.min_weight if self.min_views or self.min_weight else None)

    @property
    def tallies_absolute_gradient(self) -> bool:
        return False

    def penalty(self, splat: Fields, size: Value, distance: Value) -> Value:
        """A lane program: the term of a primitive, `distance` from the camera, in a loss that is a mean over all."""
        return as_value(0.0)

    def drift(self, splat: Fields, noise: list[Value]) -> list[Number]:
        """A lane program: how far a primitive moves at random in a step, over the learning rate of the means."""
        return [0.0] * 3

    def absolute_size(self, x: Value, y: Value) -> Value:
        """A lane program: what is tallied of a view's sums of |dL/dx| and |dL/dy|."""
        return sqrt(x * x + y * y)

    def after_step(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        if self.min_views or self.min_weight:
            judge(population, clock, self.min_views)
        if clock.step % self.every == 0 and self.start < clock.progress <= self.stop:
            self.round(population, primitive, clock, budget)

    @abstractmethod
    def round(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        """Leaves at least one primitive, and at most `budget`."""


def rows_where(mask: Tensor) -> Tensor:
    return mask.flatten().nonzero().flatten()


def select(splats: dict[str, Tensor], rows: Tensor) -> dict[str, Tensor]:
    return {name: field[rows] for name, field in splats.items()}


def scattered_means(
    primitive: Primitive, splats: dict[str, Tensor], spread: float, generator: torch.Generator
) -> Tensor:
    """Each mean moved by a normal draw along the splat's own axes, with `spread` times its extents as deviations."""
    draws = torch.randn(splats["means"].shape, generator=generator).to(splats["means"])
    return displaced_means(splats, spread * primitive.extents(splats) * draws)


def displaced_means(splats: dict[str, Tensor], local_offsets: Tensor) -> Tensor:
    """Each mean moved by its row of `local_offsets` [N, 3], which are lengths along the splat's own axes."""
    quats = torch.nn.functional.normalize(splats["quats"])
    turned = 2 * torch.linalg.cross(quats[:, 1:], local_offsets)
    moved: Tensor = splats["means"] + local_offsets + quats[:, :1] * turned + torch.linalg.cross(quats[:, 1:], turned)
    return moved
