"""Turns a Python function into a kernel that is traced and compiled on first use."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch

from impasto.lanes.graph import Graph, Value, kind_of, tracing
from impasto.lanes.memory import Buffer
from impasto.lanes.target import Kernel, Target, target_for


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
        flat = list(_leaves(arguments))
        tensors = [leaf for leaf in flat if isinstance(leaf, torch.Tensor)]
        target = target_for(tensors[0].device)
        if not all(tensor.is_contiguous() and tensor.device == tensors[0].device for tensor in tensors):
            raise ValueError(f"{self._function.__name__} needs contiguous tensors on one device")
        key: Hashable = (target, *(getattr(leaf, "dtype", type(leaf)) for leaf in flat), *choices.items())
        if key not in self._kernels:
            self._kernels[key] = target.build(self._trace(target, arguments, choices))
        if tasks:
            self._kernels[key](tasks, flat)

    def _trace(self, target: Target, arguments: tuple[Any, ...], choices: dict[str, Hashable]) -> Graph:
        graph = Graph(self._function.__name__.strip("_"), self.width(target))
        with tracing(graph):
            self._function(*_stand_in((0, *arguments), graph), **choices)
        return graph


class TileProgram(Program):
    """A lane program whose lanes are the pixels of a tile."""

    def width(self, target: Target) -> int:
        return target.tile[0] * target.tile[1]


def _leaves(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, tuple):
            yield from _leaves(argument)
        else:
            yield argument


def _stand_in(argument: Any, graph: Graph) -> Any:
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)([_stand_in(part, graph) for part in argument])
    if isinstance(argument, torch.Tensor):
        graph.arguments.append(Value("pointer", (), "int", False, str(argument.dtype).removeprefix("torch.")))
        return Buffer(graph.arguments[-1])
    graph.arguments.append(Value("argument", (), kind_of(argument), False))
    return graph.arguments[-1]
