"""A piece: whole numbers of steps to add to some columns of one tier of splats, and how they become bytes.

Deflate spends at least a bit on a byte, and most of these numbers are worth less. So their signs (-1, 0 or 1) go
five to a byte, and only those that are not zero have a magnitude.
"""

import struct
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

MAX_ROWS = 1 << 16
RUNGS_PER_THIRD = 12  # a step of a third is always on a rung, so a refinement is one ternary digit
LAST_RUNG = 255
_COARSEST_STEP = 9.0

_HEAD = struct.Struct("<HIBB")  # tier, rows, first column, columns
_COLUMN = np.dtype([("place", "u1"), ("rung", "u1"), ("running", "u1"), ("offset", "<i4")])
_TRITS = 3 ** np.arange(5, dtype=np.uint8)
_SIGNS_OF_BYTE = ((np.arange(256)[:, None] // _TRITS + 1) % 3 - 1).astype(np.int8)
_ESCAPE = 255
_TABLE_COST = 100.0
_RAW_DEFLATE = -15
_EMPTY_BLOCK = b"\0\0\0\xff\xff"  # the padding, since browsers refuse bytes after the end of deflate data

Integers = NDArray[np.int32]


def steps_at(rungs: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(_COARSEST_STEP * 3.0 ** (rungs / -RUNGS_PER_THIRD))


def rungs_near(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Not yet rounded."""
    return np.asarray(np.log(_COARSEST_STEP / steps) * (RUNGS_PER_THIRD / np.log(3)))


@dataclass(frozen=True, eq=False)
class Piece:
    tier: int
    first_column: int
    rungs: NDArray[np.uint8]  # [columns]
    integers: Integers  # [columns, rows]

    @classmethod
    def near(cls, tier: int, first_column: int, rungs: NDArray[np.uint8], amounts: NDArray[np.float32]) -> Self:
        integers = np.divide(amounts, steps_at(rungs)[:, None], dtype=np.float32).round().astype(np.int32)
        return cls(tier, first_column, rungs, integers)

    @property
    def columns(self) -> slice:
        return slice(self.first_column, self.first_column + len(self.rungs))

    @property
    def rows(self) -> int:
        return int(self.integers.shape[1])

    def amounts(self) -> NDArray[np.float32]:
        """[columns, rows] to add."""
        return np.multiply(self.integers, steps_at(self.rungs)[:, None], dtype=np.float32)

    def to_bytes(self, opens_tier: bool) -> bytes:
        columns = np.zeros(len(self.rungs), _COLUMN)
        columns["place"], columns["rung"] = range(len(columns)), self.rungs
        columns["offset"] = self.integers.mean(axis=1).round()
        centred = self.integers - columns["offset"][:, None]
        differences = np.diff(centred, axis=1, prepend=np.int32(0))
        costs = np.stack([_cost(centred), _cost(differences)])
        columns["running"] = costs.argmin(axis=0)
        order = costs.min(axis=0).argsort(kind="stable")
        numbers = np.where(columns["running"][:, None], differences, centred)[order]

        # Columns that are alike share a deflate block, and so a Huffman code.
        firsts = _group_starts(costs.min(axis=0)[order], self.rows)
        trits = np.pad(np.sign(numbers).astype(np.int8).ravel() % 3, (0, -numbers.size % 5)).view(np.uint8)
        magnitudes = [np.abs(group[group != 0]) - 1 for group in np.split(numbers, firsts)]
        large = np.concatenate([group[group >= _ESCAPE] for group in magnitudes]).astype("<u4")
        blocks = [
            _HEAD.pack(self.tier, self.rows, self.first_column, len(columns)) + columns[order].tobytes(),
            *np.split(trits.reshape(-1, 5) @ _TRITS, [first * self.rows // 5 for first in firsts]),
            *(group.clip(max=_ESCAPE).astype(np.uint8) for group in magnitudes),
            *large.view(np.uint8).reshape(-1, 4).T.copy(),
        ]
        deflate = zlib.compressobj(wbits=_RAW_DEFLATE, memLevel=9, strategy=zlib.Z_RLE)
        payload = b"".join(deflate.compress(block) + deflate.flush(zlib.Z_BLOCK) for block in blocks if len(block))
        payload += deflate.flush()
        lacking = self.rows * opens_tier - len(payload)  # of a byte for each new splat, which readers insist on
        return _EMPTY_BLOCK * -(-lacking // len(_EMPTY_BLOCK)) + payload

    @classmethod
    def from_bytes(cls, payload: bytes | memoryview, most_values: int) -> Self:
        """Raises ValueError. It inflates only as much as the piece's own head calls for."""
        inflating = _Inflating(payload)
        tier, rows, first_column, count = _HEAD.unpack(inflating.take(_HEAD.size).tobytes())
        if not (rows <= MAX_ROWS and 0 < rows * count <= most_values):
            raise ValueError(f"a piece has {rows:,} rows of {count} columns")
        columns = inflating.take(count * _COLUMN.itemsize).view(_COLUMN)
        signs = _SIGNS_OF_BYTE.take(inflating.take(-(-rows * count // 5)), axis=0).ravel()[: rows * count]
        places = np.flatnonzero(signs)
        magnitudes = inflating.take(len(places)).astype(np.int32)
        large = np.flatnonzero(magnitudes == _ESCAPE)
        magnitudes[large] = inflating.take(4 * len(large)).reshape(4, -1).T.copy().view("<i4").ravel()
        inflating.finish()

        integers = signs.astype(np.int32)
        integers[places] *= magnitudes + 1
        integers, running = integers.reshape(count, rows), columns["running"] != 0
        integers[running] = integers[running].cumsum(axis=1, dtype=np.int32)
        order = columns["place"].argsort()
        if (columns["place"][order] != range(count)).any():
            raise ValueError("a piece does not list each of its columns once")
        return cls(tier, first_column, columns["rung"][order], (integers + columns["offset"][:, None])[order])


def _cost(numbers: Integers) -> NDArray[np.float32]:
    """[columns]: rises with the entropy."""
    cost: NDArray[np.float32] = np.log1p(np.abs(numbers), dtype=np.float32).mean(axis=1)
    return cost


def _group_starts(costs: NDArray[np.float32], rows: int) -> list[int]:
    """Where ascending costs have risen by enough to pay for another code table."""
    starts = [0]
    for index, root in enumerate(np.sqrt(costs)):
        if rows * (root - np.sqrt(costs[starts[-1]])) ** 2 > _TABLE_COST:
            starts.append(index)
    return starts[1:]


class _Inflating:
    def __init__(self, payload: bytes | memoryview) -> None:
        self._inflate, self._rest = zlib.decompressobj(_RAW_DEFLATE), bytes(payload)

    def take(self, count: int) -> NDArray[np.uint8]:
        taken = self._at_most(count) if count else b""  # to zlib, 0 means no limit
        if len(taken) < count:
            raise ValueError("a piece holds less than it says")
        return np.frombuffer(taken, np.uint8)

    def finish(self) -> None:
        if self._at_most(1) or not self._inflate.eof or self._inflate.unused_data:
            raise ValueError("a piece does not end where it says")

    def _at_most(self, count: int) -> bytes:
        try:
            taken = self._inflate.decompress(self._rest, count)
        except zlib.error as error:
            raise ValueError(f"a piece does not inflate: {error}") from error
        self._rest = self._inflate.unconsumed_tail
        return taken
