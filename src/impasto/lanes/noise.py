"""Random numbers that depend only on a key and an index, and so not on the target or the thread."""

import math

from impasto.lanes.graph import Number, Value
from impasto.lanes.maths import cos_sin, log2, sqrt


def _mixed(bits: Value) -> Value:
    for _ in range(2):
        bits = (bits ^ (bits >> 16)) * 0x45D9F3B
    return bits ^ (bits >> 16)


def normal(key: Number, index: Value, count: int) -> list[Value]:
    """`count` standard normal numbers for each lane's index, by the Box-Muller transform."""
    seed, numbers = _mixed(index) + key, []
    for pair in range(-(-count // 2)):
        u, v = (((_mixed(seed ^ (2 * pair + half) << 28) >> 9) + 0.5) * 2.0**-23 for half in range(2))
        numbers += [sqrt(abs(log2(u)) * (2 * math.log(2))) * part for part in cos_sin(v * math.tau)]
    return numbers[:count]
