"""Vector functions that LLVM would otherwise hand to the C library, one lane at a time."""

import numpy as np

from impasto.lanes.llvm_assembly import FLOATS, INTS, Assembly, Operand, literal

# Chebyshev fits of (2^f - 1) / f on [0, 1] and of log2(1 + f) / f on [-0.25, 0.5]; errors below 5e-7 and 1e-6.
_EXP2 = np.polynomial.Chebyshev.interpolate(lambda f: np.expm1(f * np.log(2)) / f, 4, [0, 1])
_LOG2 = np.polynomial.Chebyshev.interpolate(lambda f: np.log1p(f) / np.log(2) / f, 6, [-0.25, 0.5])


def _avx512(code: Assembly, name: str, *args: Operand | int, rounds: bool = True) -> Operand:
    operands = [arg if isinstance(arg, Operand) else literal("i32", arg) for arg in args]
    unmasked = [literal(FLOATS, 0), literal("i16", -1)] + [literal("i32", 4)] * rounds
    return code.call(FLOATS, f"x86.avx512.{name}.ps.512", *operands, *unmasked)


def _series(code: Assembly, fit: np.polynomial.Chebyshev, f: Operand, constant: Operand | float) -> Operand:
    """constant + f fit(f)"""
    *lower, highest = map(float, fit.convert(kind=np.polynomial.Polynomial).coef)
    result = literal(FLOATS, highest)
    for coefficient in [*reversed(lower), constant]:
        result = code.binary("add", code.binary("mul", result, f), coefficient)
    return result


def rsqrt(code: Assembly, x: Operand) -> Operand:
    if not code.has_avx512:
        return code.binary("div", literal(FLOATS, 1), code.rounded_or_root("sqrt", x))
    guess = _avx512(code, "rsqrt14", x, rounds=False)
    error = code.binary("sub", code.binary("mul", code.binary("mul", x, guess), guess), 3)
    return code.binary("mul", code.binary("mul", guess, -0.5), error)


def exp2(code: Assembly, x: Operand) -> Operand:
    if code.has_avx512:
        fraction = _avx512(code, "mask.reduce", x, 0b1001)  # x - floor(x), and 0 at infinity
        return _avx512(code, "mask.scalef", _series(code, _EXP2, fraction, 1), x)
    x = code.extreme("minimum", literal(FLOATS, 127), code.extreme("maximum", literal(FLOATS, -127), x))
    whole = code.rounded_or_root("floor", x)
    biased = code.binary("add", code.let(INTS, f"freeze {code.cast('fptosi', whole, INTS)}"), 127)
    power = code.cast("bitcast", code.binary("shl", biased, 23), FLOATS)
    return code.binary("mul", _series(code, _EXP2, code.binary("sub", x, whole), 1), power)


def log2(code: Assembly, x: Operand) -> Operand:
    # Split x into a power of two and a factor in [0.75, 1.5), which keeps log2 accurate near 1.
    bits = code.cast("bitcast", x, INTS)
    exponent = code.let(INTS, f"ashr {code.binary('sub', bits, 0x3F400000)}, {literal(INTS, 23).name}")
    factor = code.cast("bitcast", code.binary("sub", bits, code.binary("shl", exponent, 23)), FLOATS)
    return _series(code, _LOG2, code.binary("sub", factor, 1), code.cast("sitofp", exponent, FLOATS))
