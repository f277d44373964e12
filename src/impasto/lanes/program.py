"""Turns a Python function into a kernel that is traced and compiled on first use."""

from collections.abc import Callable, Hashable
from typing import Any

import torch

from impasto.lanes.graph import Graph, Value, kind_of, tracing
from impasto.lanes.memory import Buffer
from impasto.lanes.target import NUMBERS, Kernel, Target, target_for


class Program:
    """A lane program: `function(task, *arguments, **choices)`, called as `program(tasks, *arguments, **choices)`.

    Arguments are tensors, numbers and tuples of them; the function sees each as a `Buffer` or a uniform `Value`.
    Choices are hashable and known while tracing, so each combination is a kernel of its own.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._kernels: dict[Hashable, Kernel] = {}

    def width(self, target: Target) -> int:
        return target.width

    def __call__(self, tasks: int, *arguments: Any, **choices: Hashable) -> None:
        flat = _leaves(arguments, [])
        tensors = [leaf for leaf in flat if not isinstance(leaf, NUMBERS)]
        device = tensors[0].device
        if not all(tensor.is_contiguous() and tensor.device == device for tensor in tensors):
            raise ValueError(f"{self._function.__name__} needs contiguous tensors on one device")
        target = target_for(device)
        key: Hashable = (target, *map(type, flat), *[tensor.dtype for tensor in tensors], *choices.items())
        kernel = self._kernels.get(key)
        if kernel is None:
            kernel = self._kernels[key] = target.build(self._trace(target, arguments, choices))
        if tasks:
            kernel(tasks, flat)

    def _trace(self, target: Target, arguments: tuple[Any, ...], choices: dict[str, Hashable]) -> Graph:
        graph = Graph(self._function.__name__.strip("_"), self.width(target))
        with tracing(graph):
            self._function(*_stand_in((0, *arguments), graph), **choices)
        return graph


class TileProgram(Program):
    """A lane program whose lanes are the pixels of a tile."""

    def width(self, target: Target) -> int:
        return target.tile[0] * target.tile[1]


def _leaves(arguments: tuple[Any, ...], found: list[Any]) -> list[Any]:
    for argument in arguments:
        if isinstance(argument, tuple):
            _leaves(argument, found)
        else:
            found.append(argument)
    return found


def _stand_in(argument: Any, graph: Graph) -> Any:
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)([_stand_in(part, graph) for part in argument])
    if isinstance(argument, torch.Tensor):
        graph.arguments.append(Value("pointer", (), "int", False, str(argument.dtype).removeprefix("torch.")))
        return Buffer(graph.arguments[-1])
    graph.arguments.append(Value("argument", (), kind_of(argument), False))
    return graph.arguments[-1]
