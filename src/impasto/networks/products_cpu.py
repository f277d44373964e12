"""Matrix products on sheets, for the CPU, where they are several times faster than torch's at these widths.

Each inner loop keeps a square of sums in registers. A square that overhangs a matrix repeats its last row or column.
"""

from itertools import product

from torch import Tensor

from impasto.lanes import Buffer, Program, Value, Variable, lane_count, minimum, span, spread, total
from impasto.networks.sheets import VECTORS
from impasto.workspace import Workspace

_SIDE = 4  # of a square
_SHARES = 32  # of the items, each with its own sums, so that the bits do not depend on the number of threads
_STRIPS_AT_ONCE = 8  # as many as stay in the cache while every square passes over them


def transform(matrix: Tensor, bias: Tensor | None, sheet: Tensor, out: Tensor) -> None:
    """Write matrix @ item + bias for each item."""
    biases = () if bias is None else (bias,)
    _transform(len(sheet), matrix.contiguous(), biases, *matrix.shape, sheet, out, has_bias=bool(biases))


def add_gradients(d_out: Tensor, sheet: Tensor, d_matrix: Tensor, d_bias: Tensor, workspace: Workspace) -> None:
    """Of `transform`. Past the last item, `d_out` must be zero."""
    rows, columns = d_matrix.shape
    down, across = -(-rows // _SIDE), -(-columns // _SIDE) + 1  # the last square of each row is for the biases
    sums = workspace.buffer("product_sums", _SHARES * down * across * _SIDE**2).zero_()
    _correlate(_SHARES, d_out, sheet, len(sheet), rows, columns, sums)
    whole = sums.view(_SHARES, down, across, _SIDE, _SIDE).sum(dim=0).transpose(1, 2).reshape(down * _SIDE, -1)
    d_matrix += whole[:rows, :columns]
    d_bias += whole[:rows, -_SIDE]


def _lines(square: Value, count: Value) -> list[Value]:
    return [minimum(square * _SIDE + offset, count - 1) for offset in range(_SIDE)]


def _place(strip: Value, features: Value, feature: Value, vector: Value | int) -> Value:
    return ((strip * features + feature) * VECTORS + vector) * lane_count()


@Program
def _transform(
    strip: Value,
    matrix: Buffer,
    biases: tuple[Buffer, ...],
    rows: Value,
    columns: Value,
    sheet: Buffer,
    out: Buffer,
    *,
    has_bias: bool,
) -> None:
    for square in span(0, (rows + (_SIDE - 1)) // _SIDE):
        cells = list(product(_lines(square, rows), range(VECTORS)))
        sums = [Variable(spread(biases[0][row] if has_bias else 0.0)) for row, _ in cells]
        for column in span(0, columns):
            for sum_, (row, vector) in zip(sums, cells, strict=True):
                sum_.value += matrix[row * columns + column] * sheet.load(_place(strip, columns, column, vector))
        for sum_, (row, vector) in zip(sums, cells, strict=True):
            out.store(_place(strip, rows, row, vector), sum_.value)


@Program
def _correlate(
    share: Value, d_out: Buffer, sheet: Buffer, strips: Value, rows: Value, columns: Value, sums: Buffer
) -> None:
    down, across = ((count + (_SIDE - 1)) // _SIDE for count in (rows, columns))
    start, stop = share * strips // _SHARES, (share + 1) * strips // _SHARES
    for group in span(0, (stop - start + (_STRIPS_AT_ONCE - 1)) // _STRIPS_AT_ONCE):
        first = start + group * _STRIPS_AT_ONCE
        last = minimum(first + _STRIPS_AT_ONCE, stop)
        for high in span(0, down):
            lines, corner = _lines(high, rows), (share * down + high) * (across + 1)
            for wide in span(0, across):
                cells = list(product(lines, _lines(wide, columns)))
                totals = [Variable(spread(0.0)) for _ in cells]
                for strip in span(first, last):
                    for vector, (sum_, (row, column)) in product(range(VECTORS), zip(totals, cells, strict=True)):
                        factor = d_out.load(_place(strip, rows, row, vector))
                        sum_.value += factor * sheet.load(_place(strip, columns, column, vector))
                sums.add_sums(corner + wide, [sum_.value for sum_ in totals])
            totals = [Variable(spread(0.0)) for _ in lines]
            for strip in span(first, last):
                for sum_, row in zip(totals, lines, strict=True):
                    sum_.value += total(d_out.load(_place(strip, rows, row, vector)) for vector in range(VECTORS))
            sums.add_sums(
                corner + across, [part for sum_ in totals for part in (sum_.value, *[spread(0.0)] * (_SIDE - 1))]
            )
