"""What the two Monte Carlo densifiers share: a budget, and copies that together draw what their parent drew."""

from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.lanes import Value, sigmoid
from impasto.primitives import Primitive
from impasto.table import Fields
from impasto.training.clock import Clock
from impasto.training.densify.base import Densifier
from impasto.training.population import Population

MAX_COPIES = 16  # of one parent in one round


@dataclass(frozen=True)
class Relocating(Densifier):
    """Grows at a steady rate until the budget is spent, and gives the places of the dead to copies of the living."""

    grown_by: float = 0.5  # of the run
    growth: float = 0.0  # above 0, the count grows by this share in each round instead
    min_opacity: float = 0.005
    opacity_penalty: float = 0.003
    size_penalty: float = 0.0  # on the size in the model's frame
    angle_penalty: float = 0.2  # on the size over the distance, which is what drawing costs; published as 0
    clone_noise: float = 0.5  # how far copies scatter, as a share of their parent's extents
    clone_shrink: float = 0.75  # scattered copies cover more, so each is made this much smaller; published as 1
    error_power: float = 1.0  # a parent's chance is multiplied by its absolute gradient to this power; published as 0

    @property
    def tallies_absolute_gradient(self) -> bool:
        return self.error_power > 0

    def penalty(self, splat: Fields, size: Value, distance: Value) -> Value:
        by_size = self.size_penalty + self.angle_penalty / distance
        return self.opacity_penalty * sigmoid(splat["opacity_logits"][0]) + by_size * size

    def spend_errors(self, population: Population) -> Tensor:
        """[N] factors that favour parents where the images are still wrong. The tally starts again."""
        errors = population.tallies["absolute_gradient"].flatten() + 1e-12
        population.clear("absolute_gradient")
        return errors**self.error_power

    def copied(self, copies: Tensor, primitive: Primitive, parents: dict[str, Tensor]) -> dict[str, Tensor]:
        """The fields that change in each of `copies` [N, 1]. Opacity makes up for shrinking, as far as the parent's."""
        shared = shared_among(copies, primitive, parents)
        logits = (shared["opacity_logits"].sigmoid() / self.clone_shrink**2).clamp(max=1).logit()
        smaller = primitive.scaled(shared, torch.full_like(logits, self.clone_shrink))
        return smaller | {"opacity_logits": logits.minimum(parents["opacity_logits"])}

    def target_count(self, count: int, clock: Clock, budget: int) -> int:
        if self.growth:
            return min(budget, int(count * (1 + self.growth)))
        rounds_left = max(1.0, 1 + clock.steps_until(self.grown_by) / self.every)
        return min(budget, round(float(count * (budget / count) ** (1 / rounds_left))))


def shared_among(copies: Tensor, primitive: Primitive, parents: dict[str, Tensor]) -> dict[str, Tensor]:
    """The opacity and size at which `copies` [N, 1] coincident splats keep their parent's peak and mass.

    Stacked, they give 1 - (1 - o f)^n = Σ_j (-1)^(j - 1) C(n, j) o^j f^j, for opacity o and falloff f.
    """
    opacity = parents["opacity_logits"].double().sigmoid().clamp(max=1 - 1e-7)
    shared = 1 - (1 - opacity) ** (1 / copies.double())
    powers = torch.arange(1, int(copies.max()) + 1 if len(copies) else 2).to(shared)
    weights = -((copies - powers + 1) / powers * -shared).cumprod(dim=1) / opacity
    factors = primitive.shrinkage(parents, powers, weights).float()
    return primitive.scaled(parents, factors) | {"opacity_logits": shared.logit().float()}
