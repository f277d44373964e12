"""3D Gaussian Splatting as Markov chain Monte Carlo (Kheradmand et al. 2024)."""

from dataclasses import dataclass

import torch

from impasto.lanes import Number, Value, dot, exp, sigmoid
from impasto.primitives import Primitive
from impasto.primitives.viewpoint import own_axes
from impasto.table import Fields
from impasto.training.clock import Clock
from impasto.training.densify.base import rows_where, scattered_means, select
from impasto.training.densify.relocation import MAX_COPIES, Relocating
from impasto.training.densify.trial import acquitted
from impasto.training.population import Children, Population


@dataclass(frozen=True)
class MarkovChain(Relocating):
    """Nearly transparent Gaussians wander at random; dead ones move onto living ones, drawn by opacity.

    The paper's noise and scale penalty are in world units. These are in the model's frame.
    """

    size_penalty: float = 0.05
    noise: float = 1e6

    def drift(self, splat: Fields, noise: list[Value]) -> list[Number]:
        gate = self.noise * sigmoid(100.0 * (self.min_opacity - sigmoid(splat["opacity_logits"][0])))
        along_axes = [gate * exp(2.0 * size) * draw for size, draw in zip(splat["log_scales"], noise, strict=True)]
        return [dot(row, along_axes) for row in zip(*own_axes(splat["quats"]), strict=True)]

    def round(self, population: Population, primitive: Primitive, clock: Clock, budget: int) -> None:
        splats = population.geometry()
        opacities = splats["opacity_logits"].flatten().sigmoid()
        alive = (opacities > self.min_opacity) & acquitted(population)
        if not alive.any():
            return

        generator = clock.generator()
        births = self.target_count(len(population), clock, budget) - int(alive.sum())
        cumulative = (opacities * self.spend_errors(population)).where(alive, 0).double().cumsum(dim=0)
        draws = torch.rand(births, generator=generator, dtype=torch.float64).to(cumulative) * cumulative[-1]
        picks = torch.bincount(torch.searchsorted(cumulative, draws, right=True), minlength=len(population))

        parents = rows_where(picks > 0)
        copies = (picks[parents] + 1).clamp(max=MAX_COPIES)
        chosen, each = select(splats, parents), torch.repeat_interleave(copies)
        changes = select(self.copied(copies[:, None], primitive, chosen), each)
        changes["means"] = scattered_means(primitive, select(chosen, each), self.clone_noise, generator)
        population.renew(rows_where(alive & (picks == 0)), Children(parents[each], changes))
