"""Reading and writing tensors, and the mutable storage of a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from impasto.lanes.graph import Kind, Number, Value, as_value, lane_count, record
from impasto.lanes.maths import spread

ROW_QUANTUM = 16  # rows are whole cache lines of floats, so that a CPU moves them as vectors


def row_size(count: int) -> int:
    """The length of a row that holds `count` floats."""
    return -(-count // ROW_QUANTUM) * ROW_QUANTUM


@dataclass(frozen=True)
class Buffer:
    """A contiguous tensor, seen as a flat array. Nothing checks an index.

    `buffer[i]` is one element for a uniform `i`, and a gather for a wide one. Bytes are read as floats.
    """

    pointer: Value  # its detail is the element type: "float32", "int32", "int64" or "uint8"

    @property
    def kind(self) -> Kind:
        return "int" if self.pointer.detail.startswith("int") else "float"

    def __getitem__(self, at: Number) -> Value:
        index = as_value(at, "int")
        if index.wide and self.pointer.detail == "uint8":
            raise TypeError("bytes cannot be gathered")
        return record("gather" if index.wide else "get", self.pointer, index, kind=self.kind, wide=index.wide)

    def __setitem__(self, at: Number, value: Number) -> None:
        record("put", self.pointer, as_value(at, "int"), as_value(value, self.kind))

    def scatter(self, at: Value, value: Number, mask: Value) -> None:
        """Write each lane of `mask` to its own index."""
        record("scatter", self.pointer, at, spread(as_value(value, self.kind)), mask)

    def load(self, at: Number, run: int | None = None, stride: Number = 0) -> Value:
        """One element a lane: consecutive ones, or runs of `run` that start `stride` apart."""
        place = as_value(at, "int"), as_value(stride, "int")
        return record("load", self.pointer, *place, kind=self.kind, wide=True, detail=run or lane_count())

    def store(self, at: Number, value: Number, run: int | None = None, stride: Number = 0) -> None:
        """The inverse of `load`."""
        place = as_value(at, "int"), as_value(stride, "int")
        record("store", self.pointer, *place, spread(as_value(value, self.kind)), detail=run or lane_count())

    def get_row(self, row: Value, count: int) -> list[Value]:
        """The `count` columns of one row, as uniform values. Rows are `row_size(count)` long."""
        whole = record("get_row", self.pointer, row, kind="float", detail=count)
        return [record("column", whole, kind="float", detail=k) for k in range(count)]

    def load_rows(self, rows: Value, count: int) -> list[Value]:
        """The `count` columns of one row a lane: each lane's own if `rows` is wide, or else from that row on."""
        whole = record("load_rows", self.pointer, rows, kind="float", wide=True, detail=count)
        return [record("column", whole, kind="float", wide=True, detail=k) for k in range(count)]

    def store_rows(self, rows: Value, columns: Sequence[Number]) -> None:
        """The inverse of `load_rows`."""
        record("store_rows", self.pointer, rows, *_wide_floats(columns))

    def add_rows(self, rows: Value, columns: Sequence[Number]) -> None:
        """Add to one row a lane. Lanes may share a row, but only a GPU lets two tasks do so."""
        record("add_rows", self.pointer, rows, *_wide_floats(columns))

    def add_sums(self, row: Number, columns: Sequence[Number]) -> None:
        """Add each column's sum over the lanes to a row. Only a GPU lets two tasks share a row."""
        record("add_sums", self.pointer, as_value(row, "int"), *_wide_floats(columns))

    def prefetch(self, at: Value) -> None:
        """A hint that this element will soon be read."""
        record("prefetch", self.pointer, at)


def _wide_floats(columns: Sequence[Number]) -> list[Value]:
    return [spread(as_value(column, "float")) for column in columns]


class Variable:
    """A value that loops and branches may change. Its first value fixes its kind, and whether it is wide."""

    def __init__(self, initial: Number) -> None:
        first = as_value(initial)
        self._cell = record("variable", first, kind=first.kind, wide=first.wide)

    @property
    def value(self) -> Value:
        return record("read", self._cell, kind=self._cell.kind, wide=self._cell.wide)

    @value.setter
    def value(self, new: Number) -> None:
        value = as_value(new, self._cell.kind)
        if value.wide and not self._cell.wide:
            raise TypeError("a uniform variable cannot take a wide value")
        record("write", self._cell, spread(value) if self._cell.wide else value)


class Scratch:
    """An array of wide floats, private to a task. A GPU keeps it in registers, so there its length is 1."""

    def __init__(self, length: int) -> None:
        self._cells: Variable | Value = (
            Variable(spread(0.0)) if length == 1 else record("scratch", kind="float", wide=True, detail=length)
        )

    def __getitem__(self, at: Number) -> Value:
        if isinstance(self._cells, Variable):
            return self._cells.value
        return record("read_at", self._cells, as_value(at, "int"), kind="float", wide=True)

    def __setitem__(self, at: Number, value: Number) -> None:
        if isinstance(self._cells, Variable):
            self._cells.value = value
        else:
            record("write_at", self._cells, as_value(at, "int"), spread(as_value(value, "float")))
