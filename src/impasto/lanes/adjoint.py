"""Reverse-mode differentiation of straight-line lane code, done while tracing."""

import math
from collections.abc import Callable, Iterable, Sequence

from impasto.lanes.graph import Number, Value, as_value, is_constant
from impasto.lanes.maths import where

# For each operation: (gradient of the result, the result, its arguments) -> the gradients of its arguments.
_RULES: dict[str, Callable[..., Sequence[Number]]] = {
    "add": lambda g, out, a, b: (g, g),
    "sub": lambda g, out, a, b: (g, -g),
    "mul": lambda g, out, a, b: (g * b, g * a),
    "div": lambda g, out, a, b: (g / b, -(g / b * out)),
    "neg": lambda g, out, a: (-g,),
    "abs": lambda g, out, a: (where(a < 0.0, -g, where(a > 0.0, g, 0.0)),),
    "minimum": lambda g, out, a, b: (where(a < b, g, 0.0), where(a < b, 0.0, g)),
    "maximum": lambda g, out, a, b: (where(a > b, g, 0.0), where(a > b, 0.0, g)),
    "where": lambda g, out, mask, a, b: (0.0, where(mask, g, 0.0), where(mask, 0.0, g)),
    "spread": lambda g, out, a: (g,),
    "floor": lambda g, out, a: (0.0,),
    "sqrt": lambda g, out, a: (0.5 * g / out,),
    "rsqrt": lambda g, out, a: (g * out * out * (-0.5 * out),),
    "exp2": lambda g, out, a: (g * out * math.log(2),),
    "log2": lambda g, out, a: (g / (a * math.log(2)),),
}


def gradients(seeds: Iterable[tuple[Value, Number]], inputs: Sequence[Value]) -> list[Value]:
    """Pull (output, dL/doutput) pairs back to dL/dinput, lane by lane.

    The gradient of a uniform input is still wide: each lane's share, for the caller to sum.
    """
    pending: dict[Value, Value] = {}

    def push(value: Value, gradient: Number) -> None:
        share = as_value(gradient, "float")
        if value.kind == "float" and value.op != "constant" and not is_constant(share, 0):
            pending[value] = pending[value] + share if value in pending else share

    for output, seed in seeds:
        push(output, seed)
    for value in _latest_first(pending, stop=set(inputs)):
        if value not in pending:
            continue
        gradient = pending[value]
        if value.op == "sloped":
            for source, slope in zip(value.args[1::2], value.args[2::2], strict=True):
                push(source, gradient * slope)
        elif value.op == "mul" and value.args[0] is value.args[1]:
            push(value.args[0], (gradient + gradient) * value.args[0])
        else:
            for source, share in zip(value.args, _RULES[value.op](gradient, value, *value.args), strict=True):
                push(source, share)
    return [pending.get(value, as_value(0.0)) for value in inputs]


def _latest_first(outputs: Iterable[Value], stop: set[Value]) -> list[Value]:
    """The differentiable statements behind `outputs`, each after all that use it."""
    found: set[Value] = set()
    frontier = list(outputs)
    while frontier:
        value = frontier.pop()
        if value not in found and value not in stop and (value.op in _RULES or value.op == "sloped"):
            found.add(value)
            frontier.extend(value.args)
    return sorted(found, key=lambda value: -value.serial)
