"""Writes a traced program as LLVM assembly, in which a wide value is a vector."""

import itertools
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from impasto.lanes.graph import Graph, Value
from impasto.lanes.memory import row_size

_WIDTH = 16
_FLOATS, _INTS, _MASK = (f"<{_WIDTH} x {element}>" for element in ("float", "i32", "i1"))
_ELEMENTS = {"float32": "float", "int32": "i32", "int64": "i64", "uint8": "i8"}
_FAST = "contract nsz arcp"  # never nnan or ninf: culling has to see NaN
_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_INT_OPS = {"quotient": "udiv", "remainder": "urem", "shr": "lshr"} | {
    op: op for op in ("add", "sub", "mul", "and", "or", "xor", "shl")
}
_COMPARISONS = {"less": ("olt", "slt"), "at_most": ("ole", "sle"), "equal": ("oeq", "eq")}

# Chebyshev fits of (2^f - 1) / f on [0, 1] and of log2(1 + f) / f on [-0.25, 0.5]; errors below 5e-7 and 1e-6.
_EXP2 = np.polynomial.Chebyshev.interpolate(lambda f: np.expm1(f * np.log(2)) / f, 4, [0, 1])
_LOG2 = np.polynomial.Chebyshev.interpolate(lambda f: np.log1p(f) / np.log(2) / f, 6, [-0.25, 0.5])


@dataclass(frozen=True)
class Host:
    """The processor to compile for, in LLVM's words."""

    triple: str
    cpu: str
    features: str


class _Operand(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def write_module(graph: Graph, host: Host) -> str:
    """A module with `kernel(packed arguments, next task, tasks, claim)`, which claims tasks until none is left."""
    return _Writer(host).module(graph)


def _literal(type_: str, number: float) -> _Operand:
    if type_.startswith("<"):
        element = _literal(type_.split(" x ")[1][:-1], number)
        return _Operand(type_, f"<{', '.join([str(element)] * _WIDTH)}>")
    if type_ == "float":
        return _Operand(type_, f"0x{struct.pack('>d', np.float32(number)).hex()}")
    return _Operand(type_, str(int(number)))


def _type_of(kind: str, wide: bool) -> str:
    return {"float": ("float", _FLOATS), "int": ("i64", _INTS), "bool": ("i1", _MASK)}[kind][wide]


class _Writer:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.has_avx512 = {"+avx512f", "+avx512dq"} <= set(host.features.split(","))
        self.lines: list[str] = []
        self.allocations: list[str] = []
        self.declarations: dict[str, None] = {}
        self.results: dict[Value, _Operand] = {}
        self.columns: dict[Value, list[_Operand]] = {}
        self.numbers = itertools.count()

    def module(self, graph: Graph) -> str:
        for index, argument in enumerate(graph.arguments[1:]):
            place = self.let("ptr", f"getelementptr i64, ptr %packed, i64 {index}")
            type_ = "ptr" if argument.op == "pointer" else "double" if argument.kind == "float" else "i64"
            loaded = self.let(type_, f"load {type_}, {place}, align 1")
            self.results[argument] = self.cast("fptrunc", loaded, "float") if type_ == "double" else loaded
        self.results[graph.arguments[0]] = _Operand("i64", "%task")
        is_x86 = self.host.triple.startswith("x86")
        if is_x86:
            # Adam's squared gradients underflow, and some processors take a hundred cycles for each denormal.
            saved, flushing = self.allocate("i32"), self.allocate("i32")
            self.call("void", "x86.sse.stmxcsr", saved)
            self.lines.append(f"store i32 {0x9FC0}, {flushing}")
            self.call("void", "x86.sse.ldmxcsr", flushing)
        self.lines += [
            "br label %claim",
            "claim:",
            "%first = atomicrmw add ptr %next_task, i64 %claim_size monotonic",
            "%wanted = add i64 %first, %claim_size",
            "%any_left = icmp slt i64 %first, %tasks",
            "br i1 %any_left, label %work, label %finish",
            "work:",
            "%task = phi i64 [%first, %claim], [%following, %advance]",
        ]
        self.block(graph.body)
        self.lines += [
            "br label %advance",
            "advance:",
            "%following = add i64 %task, 1",
            "%claimed = icmp slt i64 %following, %wanted",
            "%exists = icmp slt i64 %following, %tasks",
            "%more = and i1 %claimed, %exists",
            "br i1 %more, label %work, label %claim",
            "finish:",
        ]
        if is_x86:
            self.call("void", "x86.sse.ldmxcsr", saved)
        return "\n".join(
            [
                f'target triple = "{self.host.triple}"',
                *self.declarations,
                "define void @kernel(ptr %packed, ptr %next_task, i64 %tasks, i64 %claim_size) #0 {",
                *self.allocations,
                *self.lines,
                "ret void }",
                'attributes #0 = { nounwind "min-legal-vector-width"="512" "probe-stack"="inline-asm" "no-builtins" }',
            ]
        )

    # Instructions

    def let(self, type_: str, instruction: str) -> _Operand:
        result = _Operand(type_, f"%v{next(self.numbers)}")
        self.lines.append(f"{result.name} = {instruction}")
        return result

    def allocate(self, type_: str) -> _Operand:
        cell = _Operand("ptr", f"%v{next(self.numbers)}")
        self.allocations.append(f"{cell.name} = alloca {type_}, align 64")
        return cell

    def call(self, type_: str, intrinsic: str, *args: _Operand) -> _Operand:
        self.declarations[f"declare {type_} @llvm.{intrinsic}({', '.join(arg.type for arg in args)})"] = None
        instruction = f"call {type_} @llvm.{intrinsic}({', '.join(map(str, args))})"
        if type_ != "void":
            return self.let(type_, instruction)
        self.lines.append(instruction)
        return _Operand(type_, "")

    def cast(self, how: str, x: _Operand, type_: str) -> _Operand:
        return x if x.type == type_ else self.let(type_, f"{how} {x} to {type_}")

    def binary(self, op: str, a: _Operand, b: _Operand | float) -> _Operand:
        b = b if isinstance(b, _Operand) else _literal(a.type, b)
        instruction = f"{_FLOAT_OPS[op]} {_FAST}" if "float" in a.type else _INT_OPS[op]
        return self.let(a.type, f"{instruction} {a}, {b.name}")

    def compare(self, op: str, a: _Operand, b: _Operand) -> _Operand:
        instruction = f"fcmp {_COMPARISONS[op][0]}" if "float" in a.type else f"icmp {_COMPARISONS[op][1]}"
        return self.let(_MASK if a.type.startswith("<") else "i1", f"{instruction} {a}, {b.name}")

    def extreme(self, op: str, a: _Operand, b: _Operand) -> _Operand:
        takes_a = self.compare("less", *((a, b) if op == "minimum" else (b, a)))
        return self.let(a.type, f"select {takes_a}, {a}, {b}")

    def rounded_or_root(self, name: str, x: _Operand) -> _Operand:
        return self.call(x.type, f"{name}.{f'v{_WIDTH}' if x.type == _FLOATS else ''}f32", x)

    def shuffle(self, a: _Operand, b: _Operand, picks: Iterable[int]) -> _Operand:
        order = [f"i32 {pick}" for pick in picks]
        type_ = f"<{len(order)} x {a.type.split(' x ')[1]}"
        return self.let(type_, f"shufflevector {a}, {b}, <{len(order)} x i32> <{', '.join(order)}>")

    def operand(self, value: Value, wide: bool = False) -> _Operand:
        if value.op == "constant":
            return _literal(_type_of(value.kind, wide), value.detail)
        result = self.results[value]
        if value.wide or not wide:
            return result
        type_ = _type_of(value.kind, wide)
        scalar = self.cast("trunc", result, "i32") if value.kind == "int" else result
        first = self.let(type_, f"insertelement {type_} poison, {scalar}, i32 0")
        return self.shuffle(first, first, [0] * _WIDTH)

    # Statements

    def block(self, statements: Sequence[Value]) -> None:
        for statement in statements:
            if hasattr(self, f"on_{statement.op}"):
                result = getattr(self, f"on_{statement.op}")(statement, *statement.args)
            else:
                result = self.lanewise(statement.op, *(self.operand(arg, statement.wide) for arg in statement.args))
            self.results[statement] = result

    def lanewise(self, op: str, x: _Operand, *rest: _Operand) -> _Operand:
        wide = x.type.startswith("<")
        match op:
            case "spread":
                return x
            case "where":
                return self.let(rest[0].type, f"select {x}, {rest[0]}, {rest[1]}")
            case "minimum" | "maximum":
                return self.extreme(op, x, *rest)
            case "less" | "at_most" | "equal":
                return self.compare(op, x, *rest)
            case "neg":
                return self.binary("mul", x, -1)
            case "not":
                return self.binary("xor", x, -1)
            case "abs" | "floor" | "sqrt":
                return self.rounded_or_root("fabs" if op == "abs" else op, x)
            case "to_float":
                return self.cast("sitofp", x, _type_of("float", wide))
            case "to_int":
                return self.cast("fptosi", x, _type_of("int", wide))
            case "lowest_bit":
                return self.call("i64", "cttz.i64", x, _literal("i1", 1))
            case "rsqrt" | "exp2" | "log2":
                result: _Operand = getattr(self, op)(x)
                return result
        return self.binary(op, x, *rest)

    def on_sloped(self, _: Value, value: Value, *_slopes: Value) -> _Operand:
        return self.operand(value)

    def on_lane_index(self, _: Value) -> _Operand:
        return _Operand(_INTS, f"<{', '.join(f'i32 {lane}' for lane in range(_WIDTH))}>")

    def on_any_lane(self, _: Value, mask: Value) -> _Operand:
        return self.call("i1", f"vector.reduce.or.v{_WIDTH}i1", self.operand(mask, wide=True))

    def on_when(self, statement: Value, condition: Value) -> None:
        label = next(self.numbers)
        self.lines += [f"br {self.operand(condition)}, label %then{label}, label %after{label}", f"then{label}:"]
        self.block(statement.body)
        self.lines += [f"br label %after{label}", f"after{label}:"]

    def on_loop(self, statement: Value, going: Value) -> None:
        label = next(self.numbers)
        self.lines += [f"br label %test{label}", f"test{label}:"]
        self.lines += [f"br {self.on_read(going, going)}, label %body{label}, label %after{label}", f"body{label}:"]
        self.block(statement.body)
        self.lines += [f"br label %test{label}", f"after{label}:"]

    def on_variable(self, statement: Value, initial: Value) -> _Operand:
        self.results[statement] = self.allocate(_type_of(statement.kind, statement.wide))
        self.on_write(statement, statement, initial)
        return self.results[statement]

    def on_read(self, _: Value, cell: Value) -> _Operand:
        type_ = _type_of(cell.kind, cell.wide)
        return self.let(type_, f"load {type_}, {self.results[cell]}")

    def on_write(self, _: Value, cell: Value, value: Value) -> None:
        self.lines.append(f"store {self.operand(value)}, {self.results[cell]}")

    def on_scratch(self, statement: Value) -> _Operand:
        # One more than asked, so that arrays of a round size do not all fall on the same cache sets.
        return self.allocate(f"[{statement.detail + 1} x {_FLOATS}]")

    def scratch_cell(self, scratch: Value, at: Value) -> _Operand:
        return self.let("ptr", f"getelementptr inbounds {_FLOATS}, {self.results[scratch]}, {self.operand(at)}")

    def on_read_at(self, _: Value, scratch: Value, at: Value) -> _Operand:
        return self.let(_FLOATS, f"load {_FLOATS}, {self.scratch_cell(scratch, at)}")

    def on_write_at(self, _: Value, scratch: Value, at: Value, value: Value) -> None:
        self.lines.append(f"store {self.operand(value)}, {self.scratch_cell(scratch, at)}")

    # Memory

    def address(self, pointer: Value, at: _Operand) -> _Operand:
        type_ = f"<{_WIDTH} x ptr>" if at.type == _INTS else "ptr"
        return self.let(type_, f"getelementptr {_ELEMENTS[pointer.detail]}, {self.results[pointer]}, {at}")

    def fetch(self, type_: str, pointer: Value, at: _Operand) -> _Operand:
        return self.let(type_, f"load {type_}, {self.address(pointer, at)}, align 1")

    def deposit(self, value: _Operand, pointer: Value, at: _Operand) -> None:
        self.lines.append(f"store {value}, {self.address(pointer, at)}, align 1")

    def from_stored(self, stored: _Operand, statement: Value) -> _Operand:
        how = "uitofp" if statement.kind == "float" else "sext"
        return self.cast(how, stored, _type_of(statement.kind, statement.wide))

    def on_get(self, statement: Value, pointer: Value, at: Value) -> _Operand:
        return self.from_stored(self.fetch(_ELEMENTS[pointer.detail], pointer, self.operand(at)), statement)

    def on_put(self, _: Value, pointer: Value, at: Value, value: Value) -> None:
        self.deposit(self.cast("trunc", self.operand(value), _ELEMENTS[pointer.detail]), pointer, self.operand(at))

    def on_prefetch(self, _: Value, pointer: Value, at: Value) -> None:
        hints = (_literal("i32", hint) for hint in (0, 3, 1))  # a read, into the nearest cache, of data
        self.call("void", "prefetch.p0", self.address(pointer, self.operand(at)), *hints)

    def on_gather(self, statement: Value, pointer: Value, at: Value) -> _Operand:
        type_ = _type_of(statement.kind, wide=True)
        name = f"masked.gather.v{_WIDTH}{'f32' if type_ == _FLOATS else 'i32'}.v{_WIDTH}p0"
        places = self.address(pointer, self.operand(at))
        return self.call(type_, name, places, _literal("i32", 4), _literal(_MASK, 1), _Operand(type_, "poison"))

    def on_scatter(self, _: Value, pointer: Value, at: Value, value: Value, mask: Value) -> None:
        name = f"masked.scatter.v{_WIDTH}{'f32' if value.kind == 'float' else 'i32'}.v{_WIDTH}p0"
        places = self.address(pointer, self.operand(at))
        self.call("void", name, self.operand(value), places, _literal("i32", 4), self.operand(mask, wide=True))

    def run_starts(self, run: int, at: Value, stride: Value) -> list[_Operand]:
        steps = [self.binary("mul", self.operand(stride), index) for index in range(_WIDTH // run)]
        return [self.binary("add", self.operand(at), step) for step in steps]

    def on_load(self, statement: Value, pointer: Value, at: Value, stride: Value) -> _Operand:
        run = statement.detail
        type_ = f"<{run} x {_ELEMENTS[pointer.detail]}>"
        parts = [self.fetch(type_, pointer, start) for start in self.run_starts(run, at, stride)]
        while len(parts) > 1:
            run *= 2
            parts = [self.shuffle(a, b, range(run)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return self.from_stored(parts[0], statement)

    def on_store(self, statement: Value, pointer: Value, at: Value, stride: Value, value: Value) -> None:
        run, whole = statement.detail, self.operand(value)
        for index, start in enumerate(self.run_starts(run, at, stride)):
            self.deposit(self.shuffle(whole, whole, range(index * run, (index + 1) * run)), pointer, start)

    def row_parts(self, row: _Operand, count: int) -> list[_Operand]:
        """Where each vector of a row starts."""
        start = self.binary("mul", row, row_size(count))
        return [self.binary("add", start, offset) for offset in range(0, count, _WIDTH)]

    def squares(self, first: Value, count: int) -> list[tuple[_Operand, ...]]:
        """The rows of all lanes, cut into squares: for each square, where its rows start."""
        rows = [self.binary("add", self.operand(first), lane) for lane in range(_WIDTH)]
        return list(zip(*(self.row_parts(row, count) for row in rows), strict=True))

    def in_squares(self, columns: Sequence[Value]) -> list[list[_Operand]]:
        padded = [self.operand(column) for column in columns] + [_literal(_FLOATS, 0)] * (-len(columns) % _WIDTH)
        return [padded[start : start + _WIDTH] for start in range(0, len(padded), _WIDTH)]

    def unzip(self, a: _Operand, b: _Operand, level: int) -> tuple[_Operand, ...]:
        """The even and the odd elements of two vectors: within fours at levels 0 and 1, then of whole fours."""
        picks: list[list[int]] = [[], []]
        for parity, lane in itertools.product(range(2), range(_WIDTH)):
            four, element = divmod(lane, 4)
            if level < 2:
                picks[parity].append(element // 2 * _WIDTH + four * 4 + element % 2 * 2 + parity)
            else:
                picks[parity].append((four * 2 + parity) * 4 + element)
        return tuple(self.shuffle(a, b, order) for order in picks)

    def transpose(self, square: list[_Operand]) -> list[_Operand]:
        for level in range(4):
            bit = 1 << level
            for low in (index for index in range(_WIDTH) if not index & bit):
                square[low], square[low + bit] = self.unzip(square[low], square[low + bit], level)
        return square

    def on_get_row(self, statement: Value, pointer: Value, row: Value) -> None:
        start = self.binary("mul", self.operand(row), row_size(statement.detail))
        places = [self.binary("add", start, column) for column in range(statement.detail)]
        self.columns[statement] = [self.fetch("float", pointer, place) for place in places]

    def on_load_rows(self, statement: Value, pointer: Value, first: Value) -> None:
        self.columns[statement] = []
        for starts in self.squares(first, statement.detail):
            self.columns[statement] += self.transpose([self.fetch(_FLOATS, pointer, start) for start in starts])

    def on_column(self, statement: Value, rows: Value) -> _Operand:
        return self.columns[rows][int(statement.detail)]

    def on_store_rows(self, _: Value, pointer: Value, first: Value, *columns: Value) -> None:
        for starts, square in zip(self.squares(first, len(columns)), self.in_squares(columns), strict=True):
            for start, row in zip(starts, self.transpose(square), strict=True):
                self.deposit(row, pointer, start)

    def on_add_sums(self, _: Value, pointer: Value, row: Value, *columns: Value) -> None:
        for start, sums in zip(self.row_parts(self.operand(row), len(columns)), self.in_squares(columns), strict=True):
            for level in range(4):
                pairs = zip(sums[::2], sums[1::2], strict=True)
                sums = [self.binary("add", *self.unzip(a, b, level)) for a, b in pairs]
            self.deposit(self.binary("add", self.fetch(_FLOATS, pointer, start), sums[0]), pointer, start)

    # Functions that LLVM would otherwise hand to the C library, one lane at a time

    def avx512(self, name: str, *args: _Operand | int, rounds: bool = True) -> _Operand:
        operands = [arg if isinstance(arg, _Operand) else _literal("i32", arg) for arg in args]
        unmasked = [_literal(_FLOATS, 0), _literal("i16", -1)] + [_literal("i32", 4)] * rounds
        return self.call(_FLOATS, f"x86.avx512.{name}.ps.512", *operands, *unmasked)

    def series(self, fit: np.polynomial.Chebyshev, f: _Operand, constant: _Operand | float) -> _Operand:
        """constant + f fit(f)"""
        *lower, highest = fit.convert(kind=np.polynomial.Polynomial).coef
        result = _literal(_FLOATS, highest)
        for coefficient in [*reversed(lower), constant]:
            result = self.binary("add", self.binary("mul", result, f), coefficient)
        return result

    def rsqrt(self, x: _Operand) -> _Operand:
        if not self.has_avx512:
            return self.binary("div", _literal(_FLOATS, 1), self.rounded_or_root("sqrt", x))
        guess = self.avx512("rsqrt14", x, rounds=False)
        error = self.binary("sub", self.binary("mul", self.binary("mul", x, guess), guess), 3)
        return self.binary("mul", self.binary("mul", guess, -0.5), error)

    def exp2(self, x: _Operand) -> _Operand:
        if self.has_avx512:
            fraction = self.avx512("mask.reduce", x, 0b1001)  # x - floor(x), and 0 at infinity
            return self.avx512("mask.scalef", self.series(_EXP2, fraction, 1), x)
        x = self.extreme("minimum", _literal(_FLOATS, 127), self.extreme("maximum", _literal(_FLOATS, -127), x))
        whole = self.rounded_or_root("floor", x)
        biased = self.binary("add", self.let(_INTS, f"freeze {self.cast('fptosi', whole, _INTS)}"), 127)
        power = self.cast("bitcast", self.binary("shl", biased, 23), _FLOATS)
        return self.binary("mul", self.series(_EXP2, self.binary("sub", x, whole), 1), power)

    def log2(self, x: _Operand) -> _Operand:
        # Split x into a power of two and a factor in [0.75, 1.5), which keeps log2 accurate near 1.
        bits = self.cast("bitcast", x, _INTS)
        exponent = self.let(_INTS, f"ashr {self.binary('sub', bits, 0x3F400000)}, {_literal(_INTS, 23).name}")
        factor = self.cast("bitcast", self.binary("sub", bits, self.binary("shl", exponent, 23)), _FLOATS)
        return self.series(_LOG2, self.binary("sub", factor, 1), self.cast("sitofp", exponent, _FLOATS))
