"""What binning gives the compositor, whichever target did it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from impasto.errors import ImpastoError
from impasto.lanes import Number, Target, Value, clamp, maximum, sqrt
from impasto.primitives.base import Ellipse

LOOKAHEAD = 8  # slots past the last one that may be read, and so must name real primitives
MAX_SLOTS = 2**30


@dataclass(frozen=True)
class Tiling:
    """The image is cut into bins, one a task, and each bin into `side` x `side` tiles, one pixel a lane."""

    tile_width: int
    tile_height: int
    side: int

    @classmethod
    def of(cls, target: Target) -> "Tiling":
        return cls(*target.tile, target.bin_side)

    @property
    def tiles(self) -> int:
        return self.side**2

    @property
    def bin_width(self) -> int:
        return self.tile_width * self.side

    @property
    def bin_height(self) -> int:
        return self.tile_height * self.side

    def grid(self, width: int, height: int) -> tuple[int, int]:
        """Bins across and down."""
        return -(-width // self.bin_width), -(-height // self.bin_height)


class Bins(NamedTuple):
    """Each bin's slots, nearest first. A slot is one primitive in one bin."""

    across: Any
    starts: Any  # [bins + 1]: the first slot of each bin
    stops: Any  # int32 [bins]: where compositing stopped; written by it
    owners: Any  # int32 [slots + LOOKAHEAD]: the primitive
    rows: Any  # int32 [slots + LOOKAHEAD]: the row that its gradient is added to
    masks: Any  # int64 [slots]: one bit a tile, by rows; compositing clears those that it had no use for


def require_room_for(slots: int) -> None:
    if slots >= MAX_SLOTS:
        raise ImpastoError("Too many splats cover too much of this view. Use smaller images or a smaller budget.")


def band_extent(ellipse: Ellipse, top: Number, bottom: Number) -> tuple[Value, Value, Value]:
    """Whether an ellipse meets the band top <= y <= bottom, and the least and the greatest x at which it does."""
    half_width, half_height = ellipse.half_width, ellipse.half_height + 0.01
    low, high = (top - ellipse.y) * (1.0 / half_height), (bottom - ellipse.y) * (1.0 / half_height)
    lean = ellipse.correlation
    slack = 0.01 + 1e-3 * half_width  # covers rounding, which the root magnifies for a needle

    def edge(direction: float) -> Value:
        v = clamp(direction * lean, low, high)
        bulge = sqrt(maximum((1.0 - lean * lean) * (1.0 - v * v), 0.0))
        return ellipse.x + half_width * (lean * v + direction * bulge) + direction * slack

    return (low <= 1.0) & (high >= -1.0), edge(-1.0), edge(1.0)
