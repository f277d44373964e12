"""Single instructions of LLVM assembly, in which a wide value is a vector."""

import itertools
import struct
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from impasto.lanes.graph import Value

WIDTH = 16
FLOATS, INTS, MASK = (f"<{WIDTH} x {element}>" for element in ("float", "i32", "i1"))
_FAST = "contract nsz arcp"  # never nnan or ninf: culling has to see NaN
_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_INT_OPS = {"quotient": "udiv", "remainder": "urem", "shr": "lshr"} | {
    op: op for op in ("add", "sub", "mul", "and", "or", "xor", "shl")
}
_COMPARISONS = {"less": ("olt", "slt"), "at_most": ("ole", "sle"), "equal": ("oeq", "eq")}


class Operand(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def literal(type_: str, number: float) -> Operand:
    if type_.startswith("<"):
        element = literal(type_.split(" x ")[1][:-1], number)
        return Operand(type_, f"<{', '.join([str(element)] * WIDTH)}>")
    if type_ == "float":
        return Operand(type_, f"0x{struct.pack('>d', np.float32(number)).hex()}")
    return Operand(type_, str(int(number)))


def type_of(kind: str, wide: bool) -> str:
    return {"float": ("float", FLOATS), "int": ("i64", INTS), "bool": ("i1", MASK)}[kind][wide]


class Assembly:
    """The lines of one function, and the operand that holds each traced value."""

    def __init__(self, features: str) -> None:
        self.has_avx512 = {"+avx512f", "+avx512dq"} <= set(features.split(","))
        self.lines: list[str] = []
        self.allocations: list[str] = []
        self.declarations: dict[str, None] = {}
        self.results: dict[Value, Operand] = {}
        self.columns: dict[Value, list[Operand]] = {}
        self.numbers = itertools.count()

    def let(self, type_: str, instruction: str) -> Operand:
        result = Operand(type_, f"%v{next(self.numbers)}")
        self.lines.append(f"{result.name} = {instruction}")
        return result

    def allocate(self, type_: str) -> Operand:
        cell = Operand("ptr", f"%v{next(self.numbers)}")
        self.allocations.append(f"{cell.name} = alloca {type_}, align 64")
        return cell

    def call(self, type_: str, intrinsic: str, *args: Operand) -> Operand:
        self.declarations[f"declare {type_} @llvm.{intrinsic}({', '.join(arg.type for arg in args)})"] = None
        instruction = f"call {type_} @llvm.{intrinsic}({', '.join(map(str, args))})"
        if type_ != "void":
            return self.let(type_, instruction)
        self.lines.append(instruction)
        return Operand(type_, "")

    def cast(self, how: str, x: Operand, type_: str) -> Operand:
        return x if x.type == type_ else self.let(type_, f"{how} {x} to {type_}")

    def binary(self, op: str, a: Operand, b: Operand | float) -> Operand:
        b = b if isinstance(b, Operand) else literal(a.type, b)
        instruction = f"{_FLOAT_OPS[op]} {_FAST}" if "float" in a.type else _INT_OPS[op]
        return self.let(a.type, f"{instruction} {a}, {b.name}")

    def compare(self, op: str, a: Operand, b: Operand) -> Operand:
        instruction = f"fcmp {_COMPARISONS[op][0]}" if "float" in a.type else f"icmp {_COMPARISONS[op][1]}"
        return self.let(MASK if a.type.startswith("<") else "i1", f"{instruction} {a}, {b.name}")

    def extreme(self, op: str, a: Operand, b: Operand) -> Operand:
        takes_a = self.compare("less", *((a, b) if op == "minimum" else (b, a)))
        return self.let(a.type, f"select {takes_a}, {a}, {b}")

    def rounded_or_root(self, name: str, x: Operand) -> Operand:
        return self.call(x.type, f"{name}.{f'v{WIDTH}' if x.type == FLOATS else ''}f32", x)

    def shuffle(self, a: Operand, b: Operand, picks: Iterable[int]) -> Operand:
        order = [f"i32 {pick}" for pick in picks]
        type_ = f"<{len(order)} x {a.type.split(' x ')[1]}"
        return self.let(type_, f"shufflevector {a}, {b}, <{len(order)} x i32> <{', '.join(order)}>")

    def operand(self, value: Value, wide: bool = False) -> Operand:
        if value.op == "constant":
            return literal(type_of(value.kind, wide), value.detail)
        result = self.results[value]
        if value.wide or not wide:
            return result
        type_ = type_of(value.kind, wide)
        scalar = self.cast("trunc", result, "i32") if value.kind == "int" else result
        first = self.let(type_, f"insertelement {type_} poison, {scalar}, i32 0")
        return self.shuffle(first, first, [0] * WIDTH)
