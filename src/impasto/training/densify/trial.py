"""Finding the splats that the photos do not vouch for. Nothing corrects them, and they float in new views."""

import torch
from torch import Tensor

from impasto.training.clock import Clock
from impasto.training.population import Population

_FEW_VIEWS = 10  # with fewer, being seen by one is enough


def judge(population: Population, clock: Clock, min_views: int) -> None:
    """After each epoch, condemn those that were never blended strongly, or were drawn in too few views.

    It needs the probe `strong_weight`. Splats born during the epoch are not on trial: they may have missed their views.
    """
    if not clock.is_between_epochs:
        return
    tallies, min_views = population.tallies, min_views if clock.views >= _FEW_VIEWS else min(min_views, 1)
    failed = (tallies["strong_pixels"] == 0) | (tallies["views_drawn"] < min_views)
    tallies.write("condemned", torch.arange(len(failed), device=failed.device), failed * tallies["on_trial"])
    tallies.fill("on_trial", 1.0)
    population.clear("strong_pixels", "views_drawn")


def acquitted(population: Population) -> Tensor:
    """[N]"""
    return population.tallies["condemned"].flatten() == 0
