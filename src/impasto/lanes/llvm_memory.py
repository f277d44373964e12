"""The statements that read and write tensors, as LLVM assembly: `on_load` writes a "load", and so on."""

import itertools
from collections.abc import Sequence

from impasto.lanes.graph import Value
from impasto.lanes.llvm_assembly import FLOATS, INTS, MASK, WIDTH, Assembly, Operand, literal, type_of
from impasto.lanes.memory import row_size

_ELEMENTS = {"float32": "float", "int32": "i32", "int64": "i64", "uint8": "i8"}


def _address(code: Assembly, pointer: Value, at: Operand) -> Operand:
    type_ = f"<{WIDTH} x ptr>" if at.type == INTS else "ptr"
    return code.let(type_, f"getelementptr {_ELEMENTS[pointer.detail]}, {code.results[pointer]}, {at}")


def _fetch(code: Assembly, type_: str, pointer: Value, at: Operand) -> Operand:
    return code.let(type_, f"load {type_}, {_address(code, pointer, at)}, align 1")


def _deposit(code: Assembly, value: Operand, pointer: Value, at: Operand) -> None:
    code.lines.append(f"store {value}, {_address(code, pointer, at)}, align 1")


def _accumulate(code: Assembly, value: Operand, pointer: Value, at: Operand) -> None:
    _deposit(code, code.binary("add", _fetch(code, value.type, pointer, at), value), pointer, at)


def _from_stored(code: Assembly, stored: Operand, statement: Value) -> Operand:
    how = "uitofp" if statement.kind == "float" else "sext"
    return code.cast(how, stored, type_of(statement.kind, statement.wide))


def on_get(code: Assembly, statement: Value, pointer: Value, at: Value) -> Operand:
    return _from_stored(code, _fetch(code, _ELEMENTS[pointer.detail], pointer, code.operand(at)), statement)


def on_put(code: Assembly, _: Value, pointer: Value, at: Value, value: Value) -> None:
    _deposit(code, code.cast("trunc", code.operand(value), _ELEMENTS[pointer.detail]), pointer, code.operand(at))


def on_prefetch(code: Assembly, _: Value, pointer: Value, at: Value) -> None:
    hints = (literal("i32", hint) for hint in (0, 3, 1))  # a read, into the nearest cache, of data
    code.call("void", "prefetch.p0", _address(code, pointer, code.operand(at)), *hints)


def on_gather(code: Assembly, statement: Value, pointer: Value, at: Value) -> Operand:
    type_ = type_of(statement.kind, wide=True)
    name = f"masked.gather.v{WIDTH}{'f32' if type_ == FLOATS else 'i32'}.v{WIDTH}p0"
    places = _address(code, pointer, code.operand(at))
    return code.call(type_, name, places, literal("i32", 4), literal(MASK, 1), Operand(type_, "poison"))


def on_scatter(code: Assembly, _: Value, pointer: Value, at: Value, value: Value, mask: Value) -> None:
    name = f"masked.scatter.v{WIDTH}{'f32' if value.kind == 'float' else 'i32'}.v{WIDTH}p0"
    places = _address(code, pointer, code.operand(at))
    code.call("void", name, code.operand(value), places, literal("i32", 4), code.operand(mask, wide=True))


def _run_starts(code: Assembly, run: int, at: Value, stride: Value) -> list[Operand]:
    steps = [code.binary("mul", code.operand(stride), index) for index in range(WIDTH // run)]
    return [code.binary("add", code.operand(at), step) for step in steps]


def on_load(code: Assembly, statement: Value, pointer: Value, at: Value, stride: Value) -> Operand:
    run = statement.detail
    type_ = f"<{run} x {_ELEMENTS[pointer.detail]}>"
    parts = [_fetch(code, type_, pointer, start) for start in _run_starts(code, run, at, stride)]
    while len(parts) > 1:
        run *= 2
        parts = [code.shuffle(a, b, range(run)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return _from_stored(code, parts[0], statement)


def on_store(code: Assembly, statement: Value, pointer: Value, at: Value, stride: Value, value: Value) -> None:
    run, whole = statement.detail, code.operand(value)
    for index, start in enumerate(_run_starts(code, run, at, stride)):
        _deposit(code, code.shuffle(whole, whole, range(index * run, (index + 1) * run)), pointer, start)


def _row_parts(code: Assembly, row: Operand, count: int) -> list[Operand]:
    """Where each vector of a row starts."""
    start = code.binary("mul", row, row_size(count))
    return [code.binary("add", start, offset) for offset in range(0, count, WIDTH)]


def _squares(code: Assembly, rows: Value, count: int) -> list[tuple[Operand, ...]]:
    """The rows of all lanes, cut into squares: for each square, where its rows start."""

    def row_of(lane: int) -> Operand:
        if rows.wide:
            return code.cast("sext", code.let("i32", f"extractelement {code.operand(rows)}, i32 {lane}"), "i64")
        return code.binary("add", code.operand(rows), lane)

    return list(zip(*(_row_parts(code, row_of(lane), count) for lane in range(WIDTH)), strict=True))


def _in_squares(code: Assembly, columns: Sequence[Value]) -> list[list[Operand]]:
    padded = [code.operand(column) for column in columns] + [literal(FLOATS, 0)] * (-len(columns) % WIDTH)
    return [padded[start : start + WIDTH] for start in range(0, len(padded), WIDTH)]


def _unzip(code: Assembly, a: Operand, b: Operand, level: int) -> tuple[Operand, ...]:
    """The even and the odd elements of two vectors: within fours at levels 0 and 1, then of whole fours."""
    picks: list[list[int]] = [[], []]
    for parity, lane in itertools.product(range(2), range(WIDTH)):
        four, element = divmod(lane, 4)
        if level < 2:
            picks[parity].append(element // 2 * WIDTH + four * 4 + element % 2 * 2 + parity)
        else:
            picks[parity].append((four * 2 + parity) * 4 + element)
    return tuple(code.shuffle(a, b, order) for order in picks)


def _transpose(code: Assembly, square: list[Operand]) -> list[Operand]:
    for level in range(4):
        bit = 1 << level
        for low in (index for index in range(WIDTH) if not index & bit):
            square[low], square[low + bit] = _unzip(code, square[low], square[low + bit], level)
    return square


def on_get_row(code: Assembly, statement: Value, pointer: Value, row: Value) -> None:
    start = code.binary("mul", code.operand(row), row_size(statement.detail))
    places = [code.binary("add", start, column) for column in range(statement.detail)]
    code.columns[statement] = [_fetch(code, "float", pointer, place) for place in places]


def on_load_rows(code: Assembly, statement: Value, pointer: Value, rows: Value) -> None:
    code.columns[statement] = []
    for starts in _squares(code, rows, statement.detail):
        code.columns[statement] += _transpose(code, [_fetch(code, FLOATS, pointer, start) for start in starts])


def on_column(code: Assembly, statement: Value, rows: Value) -> Operand:
    return code.columns[rows][int(statement.detail)]


def on_store_rows(code: Assembly, statement: Value, pointer: Value, rows: Value, *columns: Value) -> None:
    write = _accumulate if statement.op == "add_rows" else _deposit
    for starts, square in zip(_squares(code, rows, len(columns)), _in_squares(code, columns), strict=True):
        for start, row in zip(starts, _transpose(code, square), strict=True):
            write(code, row, pointer, start)


on_add_rows = on_store_rows


def on_add_sums(code: Assembly, _: Value, pointer: Value, row: Value, *columns: Value) -> None:
    for start, sums in zip(_row_parts(code, code.operand(row), len(columns)), _in_squares(code, columns), strict=True):
        for level in range(4):
            pairs = zip(sums[::2], sums[1::2], strict=True)
            sums = [code.binary("add", *_unzip(code, a, b, level)) for a, b in pairs]
        _accumulate(code, sums[0], pointer, start)
