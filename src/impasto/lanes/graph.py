"""What a lane program is once it has been traced: values, and the statements that compute them."""

from __future__ import annotations

import itertools
import operator
from collections import ChainMap, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

Kind: TypeAlias = Literal["float", "int", "bool", "void"]
Number: TypeAlias = "Value | float"
Result = TypeVar("Result")

_serials = itertools.count()


def _binary(op: str, *, swapped: bool = False) -> Callable[[Value, Number], Value]:
    return lambda self, other: arithmetic(op, *((other, self) if swapped else (self, other)))


@dataclass(eq=False, repr=False)
class Value:
    """One statement of a traced program, and its result.

    A `wide` value differs from lane to lane; any other is uniform. Floats have 32 bits, wide integers 32 and
    uniform integers 64. Statements that only act (stores, loops) have the kind "void".
    """

    op: str
    args: tuple[Value, ...]
    kind: Kind
    wide: bool
    detail: Any = None  # what the operation knows at compile time
    body: list[Value] = field(default_factory=list)  # of a loop or a branch
    serial: int = field(default_factory=_serials.__next__)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swapped=True)
    __floordiv__, __mod__ = _binary("quotient"), _binary("remainder")  # of integers that are not negative
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rlshift__ = _binary("shl"), _binary("shl", swapped=True)
    __rshift__ = _binary("shr")  # shifts zeros in
    __lt__, __gt__ = _binary("less"), _binary("less", swapped=True)
    __le__, __ge__ = _binary("at_most"), _binary("at_most", swapped=True)

    def __neg__(self) -> Value:
        return self.args[0] if self.op == "neg" else pure("neg", self)

    def __abs__(self) -> Value:
        return pure("abs", self)

    def __invert__(self) -> Value:
        return pure("not", self)

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth yet: use where(), when() or loop()")


@dataclass
class Graph:
    """A traced program. Its first argument is the index of the task."""

    name: str
    width: int
    arguments: list[Value] = field(default_factory=list)
    body: list[Value] = field(default_factory=list)


@dataclass
class _Scope:
    graph: Graph
    statements: list[Value]
    known: ChainMap[Hashable, Value]


_scope: ContextVar[_Scope] = ContextVar("scope")


@contextmanager
def _entered(scope: _Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


@contextmanager
def tracing(graph: Graph) -> Iterator[None]:
    """Record into `graph`, then drop whatever no store depends on."""
    with _entered(_Scope(graph, graph.body, ChainMap())):
        yield
    _prune(graph.body, set())


@contextmanager
def inside(statement: Value) -> Iterator[None]:
    """Record into the body of a loop or a branch."""
    outer = _scope.get()
    with _entered(_Scope(outer.graph, statement.body, outer.known.new_child())):
        yield


def _prune(statements: list[Value], needed: set[Value]) -> None:
    kept = []
    for statement in reversed(statements):
        if statement.kind == "void" or statement in needed:
            _prune(statement.body, needed)
            needed.update(statement.args[:1] if statement.op == "sloped" else statement.args)
            kept.append(statement)
    statements[:] = reversed(kept)


def lane_count() -> int:
    """How many lanes the program being traced has."""
    return _scope.get().graph.width


def record(op: str, *args: Value, kind: Kind = "void", wide: bool = False, detail: Any = None) -> Value:
    """Append a statement whose place in the program matters."""
    statement = Value(op, args, kind, wide, detail)
    _scope.get().statements.append(statement)
    return statement


def pure(op: str, *args: Value, kind: Kind | None = None, wide: bool | None = None) -> Value:
    """A result that depends on its arguments alone, so that asking twice computes it once."""
    key = (op, *((arg.kind, arg.detail) if arg.op == "constant" else arg for arg in args))
    known = _scope.get().known
    if key not in known:
        wide = any(arg.wide for arg in args) if wide is None else wide
        known[key] = record(op, *args, kind=kind or args[-1].kind, wide=wide)
    return known[key]


def kind_of(number: Number) -> Kind:
    if isinstance(number, Value):
        return number.kind
    return "bool" if isinstance(number, bool) else "int" if isinstance(number, int) else "float"


def as_value(number: Number, kind: Kind | None = None) -> Value:
    """Wrap a Python number, or turn an integer into a float if that is the kind wanted."""
    kind = kind or kind_of(number)
    if not isinstance(number, Value):
        return Value("constant", (), kind, False, float(number) if kind == "float" else number)
    if number.kind == kind:
        return number
    if (number.kind, kind) != ("int", "float"):
        raise TypeError(f"expected {kind}, got {number.kind}")
    return as_value(number.detail, kind) if number.op == "constant" else pure("to_float", number, kind=kind)


def alike(a: Number, b: Number) -> tuple[Value, Value]:
    kind = "float" if "float" in (kind_of(a), kind_of(b)) else kind_of(a)
    return as_value(a, kind), as_value(b, kind)


def is_constant(value: Value, number: float) -> bool:
    return value.op == "constant" and value.detail == number


_FOLDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def arithmetic(op: str, left: Number, right: Number) -> Value:
    """A binary operation, folded where it can be: generated adjoints are full of zeros and ones."""
    a, b = alike(as_value(left, "float") if op == "div" else left, right)
    if a.op == b.op == "constant" and op in _FOLDS:
        return as_value(_FOLDS[op](a.detail, b.detail))
    if op in ("add", "mul") and a.op == "constant":
        a, b = b, a
    if (op in ("add", "sub") and is_constant(b, 0)) or (op in ("mul", "div") and is_constant(b, 1)):
        return a
    if op == "mul" and is_constant(b, 0):
        return b
    return pure(op, a, b, kind="bool" if op in ("less", "at_most", "equal") else None)


def interleaved(function: Callable[[Value], Result], items: Sequence[Value]) -> list[Result]:
    """`map`, with the statements of the calls dealt out in turn, so that a processor overlaps their latencies.

    No call may read what another writes.
    """
    statements, results, traces = _scope.get().statements, [], []
    for item in items:
        start = len(statements)
        results.append(function(item))
        traces.append(deque(statements[start:]))
        del statements[start:]
    waiting = {statement for trace in traces for statement in trace}
    while waiting:
        for trace in traces:
            if trace and waiting.isdisjoint(trace[0].args):  # a later call may reuse a value of an earlier one
                waiting.remove(trace[0])
                statements.append(trace.popleft())
    return results
