"""The densification of Gaussian Opacity Fields (Yu et al. 2024), whose statistic cannot cancel between pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.lanes import Value
from impasto.primitives.ray_gaussian import filtered
from impasto.training.densify.adaptive import Adaptive
from impasto.training.population import Population


@dataclass(frozen=True)
class AdaptiveByRank(Adaptive):
    """As many splats again as pass the threshold are chosen by their absolute gradient."""

    absolute_gradient: bool = True
    clone_noise: float = 1.0

    def absolute_size(self, x: Value, y: Value) -> Value:
        return x + y

    def urgency(self, population: Population, is_large: Tensor) -> Tensor:
        urgency, absolute = population.per_view("gradient") / self.threshold, population.per_view("absolute_gradient")
        passing = int((urgency >= 1).sum())
        if not (passing and self.absolute_gradient):
            return urgency
        return torch.maximum(urgency, absolute / absolute.topk(passing).values[-1].clamp(min=1e-30))

    def drawn_share(self, population: Population) -> Tensor | float:
        return filtered(population.geometry())[1]
