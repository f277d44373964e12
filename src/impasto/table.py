"""Named columns of floats, one row per primitive, stored the way that lanes read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import torch
from torch import Tensor

from impasto.lanes import Buffer, Number, Program, Value, lane_count, lane_index, maximum, span, target_for, where

BLOCK = 16  # rows that lie side by side: one cache line of each column
_ROW_MULTIPLE = 32  # whole tasks on every target

Fields: TypeAlias = dict[str, list[Value]]  # a row, as a lane program sees it


@dataclass(frozen=True)
class Layout:
    """The name and the number of columns of each field, in order."""

    sizes: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, **sizes: int) -> Self:
        return cls(tuple(sizes.items()))

    @cached_property
    def columns(self) -> dict[str, range]:
        columns, start = {}, 0
        for name, size in self.sizes:
            columns[name], start = range(start, start + size), start + size
        return columns

    @cached_property
    def size(self) -> int:
        return sum(size for _, size in self.sizes)

    def split(self, row: Sequence[Value]) -> Fields:
        return {name: [row[column] for column in columns] for name, columns in self.columns.items()}

    def join(self, fields: Mapping[str, Sequence[Value]]) -> list[Value]:
        return [value for name, size in self.sizes for value in fields[name][:size]]


def padded(count: int) -> int:
    """How many rows a table of `count` primitives stores."""
    return -(-max(count, 1) // _ROW_MULTIPLE) * _ROW_MULTIPLE


@dataclass(frozen=True, eq=False)
class Table:
    """`table[name]` is a field as [count, size]. Building one and reading it are differentiable."""

    layout: Layout
    blocks: Tensor  # [padded(count) / BLOCK, layout.size, BLOCK]
    count: int

    @classmethod
    def of(cls, fields: Mapping[str, Tensor]) -> Self:
        """From tensors of shape [count, size]."""
        rows = torch.cat([field.float() for field in fields.values()], dim=1)
        count, size = rows.shape
        blocks = torch.nn.functional.pad(rows, (0, 0, 0, padded(count) - count)).view(-1, BLOCK, size)
        layout = Layout.of(**{name: field.shape[1] for name, field in fields.items()})
        return cls(layout, blocks.transpose(1, 2).contiguous(), count)

    @classmethod
    def zeros(cls, layout: Layout, count: int, device: torch.device) -> Self:
        shape = padded(count) // BLOCK, layout.size, BLOCK
        return cls(layout, torch.zeros(shape, dtype=torch.float32, device=device), count)

    @property
    def tasks(self) -> int:
        """How many tasks a program over the rows needs."""
        return padded(self.count) // target_for(self.blocks.device).width

    def _field(self, name: str) -> Tensor:
        columns = self.layout.columns[name]
        return self.blocks[:, columns.start : columns.stop]

    def __getitem__(self, name: str) -> Tensor:
        return self._field(name).transpose(1, 2).flatten(0, 1)[: self.count]

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Tensor]:
        return {name: self[name] for name in (self.layout.columns if names is None else names)}

    def write(self, name: str, rows: Tensor, values: Tensor) -> None:
        """Set a field of the given rows, in place."""
        self._field(name)[rows // BLOCK, :, rows % BLOCK] = values

    def fill(self, name: str, value: float) -> None:
        self._field(name).fill_(value)

    def take(self, rows: Tensor) -> Self:
        """A table of the given rows. The row -1 is all zeros."""
        blocks = self.blocks.new_empty(padded(len(rows)) // BLOCK, self.layout.size, BLOCK)
        taken = replace(self, blocks=blocks, count=len(rows))
        sources = torch.nn.functional.pad(rows.int(), (0, padded(len(rows)) - len(rows)), value=-1)
        _take(taken.tasks, self.blocks, sources, blocks, self.layout.size)
        return taken

    def to(self, device: torch.device | str) -> Self:
        return replace(self, blocks=self.blocks.to(device))


@dataclass(frozen=True)
class Rows:
    """Inside a lane program, the rows of a table that belong to one task."""

    blocks: Buffer
    layout: Layout
    task: Value

    def _place(self, name: str, index: int) -> Value:
        return self.task * (lane_count() * self.layout.size) + self.layout.columns[name][index] * BLOCK

    def load(self, name: str, index: int = 0) -> Value:
        return self.blocks.load(self._place(name, index), BLOCK, self.layout.size * BLOCK)

    def store(self, name: str, index: int, value: Number) -> None:
        self.blocks.store(self._place(name, index), value, BLOCK, self.layout.size * BLOCK)

    def fields(self, layout: Layout | None = None) -> Fields:
        """Every field, or as much of each as a smaller layout has."""
        return {name: [self.load(name, k) for k in range(size)] for name, size in (layout or self.layout).sizes}


def row_index(task: Value) -> Value:
    """The row that each lane of a task has."""
    return task * lane_count() + lane_index()


def gather(blocks: Buffer, size: Number, rows: Value, column: Number) -> Value:
    """One column of any rows, from a table of `size` columns."""
    return blocks[(rows // BLOCK * size + column) * BLOCK + rows % BLOCK]


@Program
def _take(task: Value, blocks: Buffer, sources: Buffer, taken: Buffer, size: Value) -> None:
    rows = sources.load(task * lane_count())
    for column in span(0, size):
        value = where(rows < 0, 0.0, gather(blocks, size, maximum(rows, 0), column))
        taken.store(task * lane_count() * size + column * BLOCK, value, BLOCK, size * BLOCK)
