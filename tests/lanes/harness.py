"""Running lane code over plain tensors."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from impasto.lanes import Program, Value, lane_count, target_for

COUNT = 64  # elements: several tasks on every target


def lanewise(function: Callable[..., Sequence[Value]], inputs: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """The results of `function` on each element of the inputs."""
    kinds = []

    @Program
    def apply(task, sources, floats, integers):
        at = task * lane_count()
        for row, result in enumerate(function(*(source.load(at) for source in sources))):
            kinds.append(result.kind)
            (floats if result.kind == "float" else integers).store(row * COUNT + at, result)

    floats, integers = (torch.zeros(32, COUNT, dtype=dtype, device=device) for dtype in (torch.float32, torch.int32))
    apply(tasks_on(device), tuple(tensor.to(device) for tensor in inputs), floats, integers)
    return [(floats if kind == "float" else integers)[row].cpu() for row, kind in enumerate(kinds)]


def tasks_on(device: torch.device) -> int:
    return COUNT // target_for(device).width


def uniform(low: float, high: float, seed: int = 0) -> Tensor:
    return low + (high - low) * torch.rand(COUNT, generator=torch.Generator().manual_seed(seed))


def whole_numbers(*shape: int, device: torch.device) -> Tensor:
    """Floats whose sums are exact in any order."""
    return torch.randint(-99, 99, shape, generator=torch.Generator().manual_seed(0)).float().to(device)
