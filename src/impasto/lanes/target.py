"""What a target offers, and which one runs a device's tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TypeAlias

import torch

from impasto.errors import ImpastoError
from impasto.lanes.graph import Graph

NUMBERS = int, float  # any other argument of a kernel is a tensor, which isinstance is slower to recognise
Kernel: TypeAlias = Callable[[int, Sequence[torch.Tensor | float]], None]  # (number of tasks, arguments)


@dataclass(frozen=True)
class Target:
    """A kind of processor: how many lanes suit it, and the module whose `build` compiles for it."""

    module: str
    width: int  # lanes of a program over a list
    tile: tuple[int, int]  # width and height of the lanes of a program over pixels
    bin_side: int  # a task holds the state of this many tiles, squared

    def build(self, graph: Graph) -> Kernel:
        kernel: Kernel = import_module(self.module).build(graph)
        return kernel


CPU = Target("impasto.lanes.cpu", width=16, tile=(4, 4), bin_side=8)
GPU = Target("impasto.lanes.gpu", width=32, tile=(16, 8), bin_side=1)

_targets = {"cpu": CPU, "cuda": GPU}


def target_for(device: torch.device) -> Target:
    if device.type not in _targets:
        raise ImpastoError(f"There are no kernels for the device '{device}'. Use 'cpu' or 'cuda'.")
    return _targets[device.type]


@contextmanager
def on_cpu_tensors(target: Target) -> Iterator[None]:
    """Send CPU tensors to another target: Triton's interpreter runs the GPU's kernels this way."""
    before, _targets["cpu"] = _targets["cpu"], target
    try:
        yield
    finally:
        _targets["cpu"] = before
