"""Adaptive density control (Kerbl et al. 2023), with the absolute gradient of AbsGS (Ye et al. 2024) as an option."""

from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.primitives import Primitive
from impasto.training.clock import Clock
from impasto.training.densify.base import Densifier, rows_where, scattered_means, select
from impasto.training.densify.trial import acquitted
from impasto.training.population import Children, Population

_SPLIT_SHRINKS_BY = 1.6
_OPACITY_AFTER_RESET = 0.01


@dataclass(frozen=True)
class Adaptive(Densifier):
    """Where the projected centre is pulled hard, a small splat is cloned and a large one is split."""

    stop: float = 0.55
    threshold: float = 1.2e-4  # of the mean gradient; published as 2e-4
    absolute_gradient: bool = False  # split by it, so that pulls in opposite directions do not cancel
    absolute_threshold: float = 4e-4
    split_size: float = 0.01
    clone_noise: float = 0.0  # how far a clone is scattered, as a share of its parent's extents
    min_opacity: float = 0.005
    max_size: float = 0.1  # applies from the first reset on
    reset_every: int = 3000  # steps; 0 is never

    @property
    def tallies_absolute_gradient(self) -> bool:
        return self.absolute_gradient

    def after_step(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        super().after_step(population, primitive, clock, budget)
        if self.reset_every and clock.step % self.reset_every == 0 and clock.progress < self.stop:
            _reset_opacities(population, self.drawn_share(population))

    def drawn_share(self, population: Population) -> Tensor | float:
        """[N, 1] shares of the stored opacities that are drawn."""
        return 1.0

    def urgency(self, population: Population, is_large: Tensor) -> Tensor:
        """[N]: from 1 up, a splat is to be cloned or split."""
        urgency = population.per_view("gradient") / self.threshold
        if self.absolute_gradient:
            return (population.per_view("absolute_gradient") / self.absolute_threshold).where(is_large, urgency)
        return urgency

    def round(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        splats = population.geometry()
        sizes, opacities = primitive.extents(splats).amax(dim=1), splats["opacity_logits"].flatten().sigmoid()
        alive = (opacities >= self.min_opacity) & acquitted(population)
        if 0 < self.reset_every < clock.step:
            alive &= sizes <= self.max_size
        if not alive.any():
            return

        is_large = sizes > self.split_size
        urgency = self.urgency(population, is_large)
        # A floater before one camera is pulled hard, and its children would breed before they came to trial.
        is_vouched_for = population.tallies["views"].flatten() >= min(self.min_views, self.every // 10)
        chosen = rows_where(alive & is_vouched_for & (urgency >= 1))
        chosen = chosen[urgency[chosen].argsort(descending=True, stable=True)[: budget - int(alive.sum())]]

        split = chosen[is_large[chosen]].repeat(2)
        parents = select(splats, split)
        halves = primitive.scaled(parents, torch.full_like(parents["opacity_logits"], 1 / _SPLIT_SHRINKS_BY))
        generator, cloned = clock.generator(), chosen[~is_large[chosen]]
        halves["means"] = scattered_means(primitive, parents, 1.0, generator)
        clones = {"means": scattered_means(primitive, select(splats, cloned), self.clone_noise, generator)}
        alive[split] = False
        population.renew(rows_where(alive), Children(cloned, clones), Children(split, halves))
        population.clear("views", "gradient", "absolute_gradient")


def _reset_opacities(population: Population, drawn_share: Tensor | float) -> None:
    """Splats that are needed soon recover; floaters do not, and are pruned."""
    logits = population.splats["opacity_logits"]
    logits = logits.minimum((torch.full_like(logits, _OPACITY_AFTER_RESET) / drawn_share).clamp(max=1).logit())
    population.splats.write("opacity_logits", torch.arange(len(logits), device=logits.device), logits)
    population.first_moments.fill("opacity_logits", 0.0)
    population.second_moments.fill("opacity_logits", 0.0)
