"""The densifier of Fourier Splatting (Jurca et al. 2026): relocation with no noise to push surfels off their planes."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from impasto.lanes import Value, exp
from impasto.primitives import Primitive
from impasto.primitives.fourier import sigmas
from impasto.raster.spec import Probes
from impasto.table import Fields
from impasto.training.clock import Clock
from impasto.training.densify.base import rows_where, scattered_means, select
from impasto.training.densify.relocation import Relocating
from impasto.training.population import Children, Population

_FEW_VIEWS = 10  # with fewer, being seen by one is enough


@dataclass(frozen=True)
class PlanarChain(Relocating):
    """A surfel dies if it is faint, or if over a whole epoch it was never blended strongly or in too few views.

    Parents are drawn by opacity and by sharpness in turn. Each becomes two, one of which moves within its plane.
    """

    min_opacity: float = 0.014
    angle_penalty: float = 0.08
    min_weight: float = 0.022
    min_views: int = 2

    @property
    def probes(self) -> Probes:
        return replace(super().probes, strong_weight=self.min_weight)

    def size(self, splat: Fields) -> Value:
        aspect = exp(splat["log_aspects"][0])
        return 0.5 * exp(splat["log_radii"][0]) * (aspect + 1.0 / aspect)

    def after_step(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        if clock.is_between_epochs:
            self._judge(population, clock)
        super().after_step(population, primitive, clock, budget)

    def _judge(self, population: Population, clock: Clock) -> None:
        """Only those that were there when the epoch began are on trial: the rest may have missed their views."""
        tallies, min_views = population.tallies, self.min_views if clock.views >= _FEW_VIEWS else min(self.min_views, 1)
        failed = (tallies["strong_pixels"] == 0) | (tallies["views_drawn"] < min_views)
        tallies.write("condemned", torch.arange(len(failed), device=failed.device), failed * tallies["on_trial"])
        tallies.fill("on_trial", 1.0)
        population.clear("strong_pixels", "views_drawn")

    def round(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        splats, generator = population.geometry(), clock.generator()
        opacities = splats["opacity_logits"].flatten().sigmoid()
        alive = (opacities >= self.min_opacity) & (population.tallies["condemned"].flatten() == 0)
        if not alive.any():
            return

        births = self.target_count(len(population), clock, budget) - int(alive.sum())
        weights = 1 / sigmas(splats).flatten() if clock.step // self.every % 2 else opacities
        weights = weights * self.spend_errors(population)
        fertile = rows_where(alive & (1 - (1 - opacities).sqrt() >= self.min_opacity))
        parents = fertile[_without_replacement(weights[fertile], births, generator)]

        chosen = select(splats, parents)
        halves = self.copied(torch.full_like(chosen["opacity_logits"], 2), primitive, chosen)
        moved = halves | {"means": scattered_means(primitive, chosen, self.clone_noise, generator)}
        alive[parents] = False
        population.renew(rows_where(alive), Children(parents, halves), Children(parents, moved))


def _without_replacement(weights: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """The winners of a race of exponential clocks. Unlike torch.multinomial it has no limit on size."""
    times = torch.empty(len(weights)).exponential_(generator=generator).to(weights) / weights
    return times.topk(min(count, len(times)), largest=False).indices
