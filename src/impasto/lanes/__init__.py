"""Kernels written once in Python, for CPU vectors and GPU warps. This package knows nothing of splats.

A lane program is a function over values that hold one number per lane. Running it once records what it computes;
a target compiles that record. See docs/kernels.md.

    @Program
    def scale(task, source, result, factor):
        at = task * lane_count()
        result.store(at, source.load(at) * factor)
"""

from impasto.lanes.adjoint import gradients
from impasto.lanes.control import loop, set_bits, set_bits_in_pairs, span, when
from impasto.lanes.graph import Number, Value, as_value, interleaved, lane_count
from impasto.lanes.maths import (
    LOG2_E,
    all_finite,
    any_lane,
    any_nan,
    clamp,
    cos_sin,
    cross,
    detach,
    dot,
    equal,
    exp,
    exp2,
    floor,
    lane_index,
    log2,
    maximum,
    minimum,
    normalised,
    rsqrt,
    sigmoid,
    spread,
    sqrt,
    tanh,
    to_int,
    total,
    where,
    with_slopes,
)
from impasto.lanes.memory import Buffer, Scratch, Variable, row_size
from impasto.lanes.program import Program, TileProgram
from impasto.lanes.target import CPU, GPU, Target, target_for

__all__ = [
    "CPU", "GPU", "LOG2_E", "Buffer", "Number", "Program", "Scratch", "Target", "TileProgram", "Value", "Variable",
    "all_finite", "any_lane", "any_nan", "as_value", "clamp", "cos_sin", "cross", "detach", "dot", "equal", "exp",
    "exp2", "floor", "gradients", "interleaved", "lane_count", "lane_index", "log2", "loop", "maximum", "minimum",
    "normalised", "row_size", "rsqrt", "set_bits", "set_bits_in_pairs", "sigmoid", "span", "spread", "sqrt", "tanh",
    "target_for", "to_int", "total", "when", "where", "with_slopes",
]  # fmt: skip
