"""Which pieces to send, and in which order: always the one that removes the most error for its bytes."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from impasto.parallel import map_ahead
from impasto.stream.pieces import LAST_RUNG, RUNGS_PER_THIRD, Piece, rungs_near
from impasto.stream.reader import PIECE_OVERHEAD

_PASSES = 3  # each with a third of the steps of the one before
_MOST_STEPS = 2**28  # from zero to any value, so that differences fit 32 bits


class Block(NamedTuple):
    """One layer of one tier."""

    tier: int
    first_column: int
    values: NDArray[np.float32]  # [columns, rows]
    curvatures: NDArray[np.float32]  # [columns, rows]
    error_without: float

    @property
    def columns(self) -> slice:
        return slice(self.first_column, self.first_column + len(self.values))


class Offer(NamedTuple):
    """A piece that could be sent."""

    block: Block
    rungs: NDArray[np.uint8]
    payload: bytes
    gain: float  # the error that it removes

    @property
    def size(self) -> int:
        return len(self.payload) + PIECE_OVERHEAD

    @property
    def slope(self) -> float:
        return self.gain / self.size


class Plan:
    """Pieces that bring every value to within a step, at which it adds about `noise` to the error."""

    def __init__(self, blocks: Sequence[Block], noise: float) -> None:
        """`blocks` has each tier's base, then its other layers, then the next tier."""
        self._blocks, self.noise = blocks, noise
        self._passes = list(map_ahead(lambda block: list(_passes(block, noise)), blocks))

    @property
    def first_size(self) -> int:
        """Of the piece that no stream can do without."""
        return self._passes[0][0].size

    @property
    def size(self) -> int:
        return sum(offer.size for passes in self._passes for offer in passes)

    def chosen(self, room: float) -> list[Offer]:
        """In order, within `room` bytes. The first is there even if it does not fit."""
        chosen, ready = list[Offer](), [(-math.inf, 0, 0)]
        while ready:
            _, index, number = heapq.heappop(ready)
            offer = self._passes[index][number]
            if chosen and offer.size > room:
                continue
            chosen.append(offer)
            room -= offer.size
            for later, its_number in [(index, number + 1), *((later, 0) for later in self._opened_by(index, number))]:
                if its_number < len(self._passes[later]):
                    heapq.heappush(ready, (-self._passes[later][its_number].slope, later, its_number))
        return chosen

    def _opened_by(self, index: int, number: int) -> Iterator[int]:
        """A tier's first piece lets its other layers follow, and the next tier."""
        if number == 0 and self._blocks[index].first_column == 0:
            for later in range(index + 1, len(self._blocks)):
                yield later
                if self._blocks[later].first_column == 0:
                    return


def _passes(block: Block, noise: float) -> Iterator[Offer]:
    """From coarse to fine. A pass is left out if going straight to a finer one pays better."""
    # Rounding to a step s leaves the variance s² / 12, and the fewest bits are spent if all values add the same error.
    steps = np.sqrt(12 * noise / (block.curvatures.mean(axis=1, dtype=np.float64) + 1e-30))
    finest = rungs_near(np.maximum(steps, np.abs(block.values).max(axis=1) / _MOST_STEPS)).round()
    rest, error, opens_tier = block.values, block.error_without, block.first_column == 0
    coarseness = _PASSES
    while coarseness:
        options = []
        for thirds in range(coarseness):
            rungs = (finest - thirds * RUNGS_PER_THIRD).clip(0, LAST_RUNG).astype(np.uint8)
            piece = Piece.near(block.tier, block.first_column, rungs, rest)
            if opens_tier or piece.integers.any():
                left = rest - piece.amounts()
                error_left = float(np.einsum("cr,cr,cr->c", block.curvatures, left, left).sum(dtype=np.float64))
                offer = Offer(block, rungs, piece.to_bytes(opens_tier), error - error_left)
                options.append((offer, thirds, left, error_left))
        if not options:
            return
        offer, coarseness, rest, error = max(options, key=lambda option: option[0].slope)
        opens_tier = False
        yield offer
