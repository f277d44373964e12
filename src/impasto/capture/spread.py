"""How far apart cameras are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from impasto.capture.capture import View

_OUTLYING = 10  # times the median distance from the middle


class Spread:
    def __init__(self, views: Sequence[View]) -> None:
        self.positions = np.array([view.camera.position for view in views])
        self.middle = np.median(self.positions, axis=0)
        distances = np.linalg.norm(self.positions - self.middle, axis=1)
        rounding = 1e-9 * np.abs(self.positions).max()  # of a position that was recovered from a pose
        self.distances = np.where(distances > rounding, distances, 0.0)

    @property
    def outlying(self) -> NDArray[np.bool_]:
        """Which cameras are so far from the others that they may be misplaced."""
        typical = float(np.median(self.distances))
        return self.distances > (_OUTLYING * typical or np.inf)
