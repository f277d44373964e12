"""Relocation for flat splats (Jurca et al. 2026), with no noise to push them off their planes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.primitives import Primitive
from impasto.training.clock import Clock
from impasto.training.densify.base import displaced_means, rows_where, scattered_means, select
from impasto.training.densify.relocation import Relocating
from impasto.training.densify.trial import acquitted
from impasto.training.population import Children, Population


@dataclass(frozen=True)
class PlanarChain(Relocating):
    """A surfel dies if it is faint, or if over a whole epoch it was never blended strongly or in too few views.

    Those that the images pull at hardest are split in two along their length. The other births go to parents drawn
    at random. Each becomes two, one of which moves within its plane.
    """

    stop: float = 0.7
    grown_by: float = 0.25
    min_opacity: float = 0.03
    angle_penalty: float = 0.08
    min_weight: float = 0.03
    min_views: int = 2
    split_share: float = 1.0  # of a round's births, at most
    split_threshold: float = 4e-4  # of the mean absolute gradient over the views that saw it
    rank_by_sum: bool = True  # over those views, which favours what is seen often; otherwise by the mean
    split_offset: float = 0.3  # how far each half moves, as a share of the parent's extent that way
    split_squeeze: float = 0.8  # halves are this much shorter along their length, and keep their area
    split_details: float = 0.5  # the share of the ripples in its outline that a parent hands down

    @property
    def tallies_absolute_gradient(self) -> bool:
        return True

    def round(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        splats, generator = population.geometry(), clock.generator()
        opacities = splats["opacity_logits"].flatten().sigmoid()
        alive = (opacities >= self.min_opacity) & acquitted(population)
        if not alive.any():
            return

        births = self.target_count(len(population), clock, budget) - int(alive.sum())
        fertile = alive & (1 - (1 - opacities).sqrt() >= self.min_opacity)
        allowed = int(self.split_share * births)
        broods = self.divided(population, splats, primitive, self._candidates(population, fertile)[:allowed], allowed)
        for brood in broods:
            births -= len(brood.parents) - len(brood.parents.unique())  # type: ignore[no-untyped-call]
            alive[brood.parents] = False

        weights, rows = self.fertility(splats, clock) * self.spend_errors(population), rows_where(fertile & alive)
        parents = rows[_without_replacement(weights[rows], births, generator)]
        chosen = select(splats, parents)
        halves = self.copied(torch.full_like(chosen["opacity_logits"], 2), primitive, chosen)
        moved = halves | {"means": scattered_means(primitive, chosen, self.clone_noise, generator)}
        alive[parents] = False
        population.clear("views", "widest")
        population.renew(rows_where(alive), *broods, Children(parents, halves), Children(parents, moved))

    def _candidates(self, population: Population, fertile: Tensor) -> Tensor:
        """Rows, the most urgent first."""
        means, sums = population.per_view("absolute_gradient"), population.tallies["absolute_gradient"].flatten()
        rows = rows_where(fertile & (means >= self.split_threshold))
        return rows[(sums if self.rank_by_sum else means)[rows].argsort(descending=True, stable=True)]

    def fertility(self, splats: dict[str, Tensor], clock: Clock) -> Tensor:
        """[N] weights by which parents are drawn."""
        return splats["opacity_logits"].flatten().sigmoid()

    def divided(
        self, population: Population, splats: dict[str, Tensor], primitive: Primitive, rows: Tensor, births: int
    ) -> list[Children]:
        """Children to replace the first of `rows`, and add at most `births`."""
        twins = select(splats, rows.repeat(2))
        extents = primitive.extents(twins)
        offsets = self.split_offset * self.long_radii(twins, extents)
        offsets[len(rows) :] *= -1
        halves = twins | self.copied(torch.full_like(twins["opacity_logits"], 2), primitive, twins)
        squeeze = self.split_squeeze ** (extents[:, :1] - extents[:, 1:2]).sign()
        halves |= primitive.scaled(halves, torch.cat([squeeze, 1 / squeeze], dim=1))
        halves |= {name: twins[name] * self.split_details for name in primitive.details.keys() & twins}
        return [Children(rows.repeat(2), halves | {"means": displaced_means(twins, offsets)})]

    def long_radii(self, splats: dict[str, Tensor], extents: Tensor) -> Tensor:
        """[N, 3]: the extent in the direction in which each is longest, along its own axes."""
        return extents * torch.nn.functional.one_hot(extents.argmax(1), 3)


def _without_replacement(weights: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """The winners of a race of exponential clocks. Unlike torch.multinomial it has no limit on size."""
    times = torch.empty(len(weights)).exponential_(generator=generator).to(weights) / weights
    return times.topk(min(count, len(times)), largest=False).indices
