"""View-dependent colour from real spherical harmonics, in the order and signs of the standard splat PLY."""

import math

from impasto.lanes import Number, Value, dot, maximum, rsqrt

MAX_DEGREE = 3
CONSTANT_BASIS = 0.5 / math.sqrt(math.pi)


def rest_size(degree: int) -> int:
    """The length of `sh_rest`: red, green and blue for each basis function after the constant one."""
    return 3 * ((degree + 1) ** 2 - 1)


def colour(dc: list[Value], rest: list[Value], sight_line: list[Value]) -> list[Value]:
    inverse_length = rsqrt(dot(sight_line, sight_line))
    used = basis(*(part * inverse_length for part in sight_line))[: 1 + len(rest) // 3]
    return [maximum(0.5 + dot([dc[channel], *rest[channel::3]], used), 0.0) for channel in range(3)]


def basis(x: Value, y: Value, z: Value) -> list[Number]:
    def norm(ratio: float) -> float:
        return math.sqrt(ratio) * CONSTANT_BASIS

    xx, yy, zz = x * x, y * y, z * z
    return [
        CONSTANT_BASIS,
        -norm(3) * y,
        norm(3) * z,
        -norm(3) * x,
        norm(15) * (x * y),
        -norm(15) * y * z,
        norm(5 / 4) * (3.0 * zz - 1.0),
        -norm(15) * x * z,
        norm(15 / 4) * (xx - yy),
        -norm(35 / 8) * y * (3.0 * xx - yy),
        norm(105) * (x * y) * z,
        -norm(21 / 8) * y * (5.0 * zz - 1.0),
        norm(7 / 4) * z * (5.0 * zz - 3.0),
        -norm(21 / 8) * x * (5.0 * zz - 1.0),
        norm(105 / 4) * z * (xx - yy),
        -norm(35 / 8) * x * (xx - 3.0 * yy),
    ]
