"""Values that make the best of a coarse stream: splats grow over the holes, and rounding errors come to cancel."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from impasto.stream.judge import Judge
from impasto.stream.pieces import steps_at
from impasto.stream.plan import Offer, Plan
from impasto.stream.source import Source

_STEPS = 240
_RATE = 0.017  # in the plan's finest steps...
_BOLDNESS = 0.7  # ...times this power of the plan's size over the prefix's, as a short one has further to go


def refitted(source: Source, plan: Plan, prefixes: Sequence[Sequence[Offer]], judge: Judge) -> Tensor:
    """[columns, N] values that, rounded as each of the prefixes rounds them, best draw the model's pictures."""
    levels = [_steps(source, prefix) for prefix in prefixes]
    rows = max(level.shape[1] for level in levels)
    units = _steps(source, plan.chosen(math.inf))[:, :rows]
    rate = _RATE * (plan.size / max(sum(offer.size for offer in prefix) for prefix in prefixes)) ** _BOLDNESS
    moves = torch.zeros_like(units, requires_grad=True)
    optimiser = torch.optim.Adam([moves], betas=(0.9, 0.99), eps=1e-15, fused=True)
    for number, camera in enumerate(judge.fresh_cameras(_STEPS)):
        steps = levels[number % len(levels)]
        present = slice(steps.shape[1])
        values = source.values[:, present].addcmul(moves.detach()[:, present], units[:, present])
        rounded = values.div_(steps).round_().mul_(steps).nan_to_num_(0.0).requires_grad_()
        judge.difference(judge.decoded(source.columns, rounded), camera).backward()  # type: ignore[no-untyped-call]
        assert rounded.grad is not None
        # Straight through the rounding. Adam does not mind that the gradient is not scaled by the units.
        moves.grad = torch.nn.functional.pad(rounded.grad.mul_(steps > 0), (0, rows - steps.shape[1]))
        optimiser.param_groups[0]["lr"] = rate * min(1, 2 * (1 - number / _STEPS))
        optimiser.step()
    return source.values.slice_scatter(source.values[:, :rows] + moves.detach().nan_to_num(0.0) * units, 1, 0, rows)


def _steps(source: Source, offers: Sequence[Offer]) -> Tensor:
    """[columns, splats that have arrived]: the step of each value, or 0 if nothing of it has been sent."""
    steps = np.zeros((len(source.values), source.tiers[max(offer.block.tier for offer in offers)].stop), np.float32)
    for offer in offers:
        steps[offer.block.columns, source.tiers[offer.block.tier]] = steps_at(offer.rungs)[:, None]
    return torch.from_numpy(steps).to(source.values.device)
