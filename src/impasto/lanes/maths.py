"""Lane-wise functions. Those that no target has an instruction for are built here from the rest."""

import math
from collections.abc import Iterable, Sequence

from impasto.lanes.graph import Number, Value, alike, arithmetic, as_value, pure, record

LOG2_E = math.log2(math.e)


def lane_index() -> Value:
    """0, 1, 2, ... across the lanes."""
    return pure("lane_index", kind="int", wide=True)


def spread(number: Number) -> Value:
    """The same number in every lane."""
    value = as_value(number)
    return value if value.wide else pure("spread", value, wide=True)


def where(condition: Value, yes: Number, no: Number) -> Value:
    return pure("where", condition, *alike(yes, no))


def equal(a: Number, b: Number) -> Value:
    return arithmetic("equal", a, b)


def any_lane(condition: Value) -> Value:
    return pure("any_lane", condition, wide=False)


def minimum(a: Number, b: Number) -> Value:
    return arithmetic("minimum", a, b)


def maximum(a: Number, b: Number) -> Value:
    return arithmetic("maximum", a, b)


def clamp(x: Number, low: Number, high: Number) -> Value:
    return minimum(maximum(x, low), high)


def floor(x: Value) -> Value:
    return pure("floor", x)


def to_int(x: Value) -> Value:
    """Round towards zero. Clamp first: a float that does not fit has no defined result."""
    return pure("to_int", x, kind="int")


def sqrt(x: Value) -> Value:
    return pure("sqrt", spread(x))


def rsqrt(x: Value) -> Value:
    """1 / sqrt(x), for x > 0."""
    return pure("rsqrt", spread(x))


def exp2(x: Value) -> Value:
    """2 ** x. Beyond ±126 the result is only sure to be tiny or huge."""
    return pure("exp2", spread(x))


def log2(x: Value) -> Value:
    """For x > 0."""
    return pure("log2", spread(x))


def exp(x: Value) -> Value:
    return exp2(x * LOG2_E)


def sigmoid(x: Value) -> Value:
    value = 1.0 / (1.0 + exp2(minimum(x * -LOG2_E, 100.0)))
    return with_slopes(value, (x, value * (1.0 - value)))


def tanh(x: Value) -> Value:
    """Exactly 0 at 0."""
    fall = exp2(maximum(abs(x) * (-2 * LOG2_E), -100.0))
    size = (1.0 - fall) / (1.0 + fall)
    value = where(x < 0.0, -size, where(x > 0.0, size, x))
    return with_slopes(value, (x, 1.0 - value * value))


def polynomial(coefficients: Sequence[Number], x: Number) -> Value:
    """coefficients[0] + coefficients[1] x + ..., by Horner's rule."""
    result = as_value(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def cos_sin(angle: Value) -> tuple[Value, Value]:
    """Taylor series of the half angle, brought within a quarter turn of zero."""
    half = 0.5 * angle - math.pi * floor(angle * (0.5 / math.pi) + 0.5)
    half_cos = polynomial([(-1) ** n / math.factorial(2 * n) for n in range(7)], half * half)
    half_sin = polynomial([(-1) ** n / math.factorial(2 * n + 1) for n in range(6)], half * half) * half
    cos, sin = 1.0 - 2.0 * half_sin * half_sin, 2.0 * half_sin * half_cos
    return with_slopes(cos, (angle, -sin)), with_slopes(sin, (angle, cos))


def total(terms: Iterable[Number]) -> Value:
    return as_value(sum(terms, as_value(0)))


def dot(a: Iterable[Number], b: Iterable[Number]) -> Value:
    return total(x * y for x, y in zip(a, b, strict=True))


def cross(a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
    return [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]


def normalised(vector: Sequence[Value]) -> list[Value]:
    """Of unit length, or zero."""
    scale = rsqrt(dot(vector, vector) + 1e-20)
    return [part * scale for part in vector]


def all_finite(values: Iterable[Value]) -> Value:
    """False where a value is NaN, infinite, or so large that a product of two might be."""
    return total(abs(value) for value in values) < 1e18


def any_nan(values: Iterable[Value]) -> Value:
    return ~(total(abs(value) for value in values) >= 0.0)


def with_slopes(value: Value, *slopes: tuple[Value, Number]) -> Value:
    """`value`, differentiated as if it depended only on the given (input, derivative) pairs."""
    pairs = [as_value(number, "float") for pair in slopes for number in pair]
    return record("sloped", value, *pairs, kind=value.kind, wide=value.wide)


def detach(value: Value) -> Value:
    """`value`, with no gradient through it."""
    return with_slopes(value)
