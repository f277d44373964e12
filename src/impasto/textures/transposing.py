"""Lane programs that move features between a sheet and rows, a cache line at a time."""

from collections.abc import Iterator

from impasto.lanes import Buffer, Value, row_size, span
from impasto.lanes.memory import ROW_QUANTUM
from impasto.networks.sheets import Items


def pieces(rows: Value, size: int) -> Iterator[tuple[Value, Value | int, int]]:
    """Rows of `size` floats as rows of one cache line each: those rows, their first column, and how many columns."""
    first, (whole, rest) = rows * (row_size(size) // ROW_QUANTUM), divmod(size, ROW_QUANTUM)
    for piece in span(0, whole):
        yield first + piece, piece * ROW_QUANTUM, ROW_QUANTUM
    if rest:
        yield first + whole, whole * ROW_QUANTUM, rest


def sheet_to_rows(items: Items, buffer: Buffer, rows: Value, size: int, *, adding: bool = False) -> None:
    for lines, column, count in pieces(rows, size):
        (buffer.add_rows if adding else buffer.store_rows)(lines, items.load(column, count))


def rows_to_sheet(buffer: Buffer, rows: Value, size: int, items: Items, *, clearing: bool = False) -> None:
    for lines, column, count in pieces(rows, size):
        items.store(column, buffer.load_rows(lines, count))
        if clearing:
            buffer.store_rows(lines, [0.0] * count)
