"""The few instructions that are written one way for Triton's interpreter and another for a GPU.

Each method takes expressions and gives one. The interpreter cannot run PTX, so `Plain` says what `Ptx` must do.
"""

from collections.abc import Sequence

QUAD = 4  # floats in the widest load or store, which must start at a multiple of its size


class Plain:
    def reciprocal(self, x: str) -> str:
        return f"1.0 / {x}"

    def log2(self, x: str) -> str:
        return f"tl.log2({x})"

    def extreme(self, op: str, a: str, b: str) -> str:
        """The "minimum" or the "maximum", and `b` if either is NaN."""
        return f"tl.where({a} {'<' if op == 'minimum' else '>'} {b}, {a}, {b})"

    def extreme_with_constant(self, op: str, a: str, constant: str) -> str:
        return self.extreme(op, a, constant)

    def load_floats(self, address: str, count: int) -> str:
        """One float, or a tuple of `QUAD`."""
        return ", ".join(f"tl.load({address} + {index})" for index in range(count))

    def store_floats(self, address: str, values: Sequence[str]) -> str:
        return ", ".join(f"tl.store({address} + {index}, {value})" for index, value in enumerate(values))

    def prefetch(self, address: str) -> str:
        return "pass"

    def fence(self) -> str:
        """Orders the memory accesses of a warp's threads. The interpreter has only one."""
        return "pass"


class Ptx(Plain):
    """Floats move by PTX because Triton's coalescing pass is cubic in loads and stores: minutes, for an optimiser."""

    def reciprocal(self, x: str) -> str:
        return _inline("rcp.approx.ftz.f32 $0, $1;", "=f,f", [x], "tl.float32", pure=True)

    def log2(self, x: str) -> str:
        return _inline("lg2.approx.ftz.f32 $0, $1;", "=f,f", [x], "tl.float32", pure=True)

    def extreme_with_constant(self, op: str, a: str, constant: str) -> str:
        return f"tl.{op}({a}, {constant})"  # one instruction, which gives whichever is not NaN

    def load_floats(self, address: str, count: int) -> str:
        if count == 1:
            return _inline("ld.global.f32 $0, [$1];", "=f,l", [address], "tl.float32")
        types = f"({', '.join(['tl.float32'] * QUAD)})"
        return _inline("ld.global.v4.f32 {$0, $1, $2, $3}, [$4];", "=f,=f,=f,=f,l", [address], types)

    def store_floats(self, address: str, values: Sequence[str]) -> str:
        args = [f"({address}).to(tl.int64)", *values]  # Triton refuses a pointer beside a float
        if len(values) == 1:
            return _inline("st.global.f32 [$1], $2;", "=r,l,f", args)
        return _inline("st.global.v4.f32 [$1], {$2, $3, $4, $5};", "=r,l,f,f,f,f", args)

    def prefetch(self, address: str) -> str:
        return _inline("prefetch.global.L1 [$1];", "=r,l", [address])

    def fence(self) -> str:
        return _inline("bar.warp.sync -1;", "=r", [])


def _inline(ptx: str, constraints: str, args: Sequence[str], result: str = "tl.int32", *, pure: bool = False) -> str:
    """Triton insists on a result, so an instruction that has none names an integer that it never writes."""
    return f"tl.inline_asm_elementwise('{ptx}', '{constraints}', [{', '.join(args)}], {result}, {pure}, 1)"
