"""Adam for tensors other than the splats' fields. The rule itself is shared with theirs."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from impasto.lanes import (
    Buffer,
    Number,
    Program,
    Value,
    any_lane,
    equal,
    lane_count,
    rsqrt,
    spread,
    target_for,
    when,
    where,
)
from impasto.table import padded

BETAS = 0.9, 0.999
EPSILON = 1e-15


def blended(moment: Value, new: Value, beta: float, moving: Value) -> Value:
    return where(moving, moment + (1 - beta) * (new - moment), moment)


def gain(second_moment: Value, root_of_bias: Number) -> Value:
    return root_of_bias * rsqrt(second_moment + EPSILON**2)


class Adam:
    """Owns `values`, and `gradients` for callers to add to. Unless `plain`, an element with no gradient stays put."""

    def __init__(self, values: Mapping[str, Tensor], device: torch.device, plain: bool) -> None:
        self._device, self._plain = device, plain
        self._stacks: dict[str, Tensor] = {}
        self.values: dict[str, Tensor] = {}
        self.gradients: dict[str, Tensor] = {}
        self.moments: dict[str, Tensor] = {}  # [2, ...]
        for name, value in values.items():
            self._allocate(name, value.shape)
            self.values[name].copy_(value)

    def _allocate(self, name: str, shape: Sequence[int]) -> None:
        self._stacks[name] = stack = torch.zeros(4, padded(math.prod(shape)), device=self._device)
        shaped = stack[:, : math.prod(shape)].view(4, *shape)
        self.values[name], self.gradients[name], self.moments[name] = shaped[0], shaped[1], shaped[2:]

    def step(self, rates: Mapping[str, float], count: int) -> None:
        """The `count`th step, for the tensors that have a rate. It clears their gradients."""
        first_bias, second_bias = (1 - beta**count for beta in BETAS)
        for name, rate in rates.items():
            stack = self._stacks[name]
            tasks = stack.shape[1] // target_for(self._device).width
            _descend(tasks, stack, stack.shape[1], rate / first_bias, second_bias**0.5, plain=self._plain)
            torch.autograd.graph.increment_version(stack)

    def take(self, rows: Tensor, inherits: Tensor) -> None:
        """Keep some rows of every tensor. Those that do not inherit start with no moments."""
        for name in self.values:
            before = self.values[name], *self.moments[name]
            self._allocate(name, (len(rows), *before[0].shape[1:]))
            for old, new in zip(before, (self.values[name], *self.moments[name]), strict=True):
                torch.index_select(old, 0, rows, out=new)
            self.moments[name].mul_(inherits[:, None])


@Program
def _descend(task: Value, stack: Buffer, length: Value, rate: Value, root_of_bias: Value, *, plain: bool) -> None:
    value, gradient, first, second = (task * lane_count() + length * index for index in range(4))
    pull = stack.load(gradient)
    moving = equal(pull, pull) if plain else abs(pull) > 0.0
    with when(any_lane(moving | ~equal(pull, 0.0))):
        momentum = blended(stack.load(first), pull, BETAS[0], moving)
        square = blended(stack.load(second), pull * pull, BETAS[1], moving)
        moved = stack.load(value) - where(moving, rate * momentum * gain(square, root_of_bias), 0.0)
        for at, new in zip((value, gradient, first, second), (moved, spread(0.0), momentum, square), strict=True):
            stack.store(at, new)
