"""The one camera type."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera with COLMAP's axes: x right, y down, z forward.

    A point at (x, y, z) in the camera's frame lands on (fx x / z + cx, fy y / z + cy),
    where the centre of the top-left pixel is (0.5, 0.5).
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    cam_from_world: NDArray[np.float64]  # [4, 4], rigid

    @property
    def rotation(self) -> NDArray[np.float64]:
        """[3, 3]; its rows are the camera's axes in the world."""
        return self.cam_from_world[:3, :3]

    @property
    def position(self) -> NDArray[np.float64]:
        """[3], in the world."""
        return -self.rotation.T @ self.cam_from_world[:3, 3]

    def resized(self, width: int, height: int) -> Self:
        """The same field of view on another number of pixels."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def moved_to(self, position: NDArray[np.float64]) -> Self:
        """The same lens and direction at another place."""
        cam_from_world = self.cam_from_world.copy()
        cam_from_world[:3, 3] = -self.rotation @ position
        return replace(self, cam_from_world=cam_from_world)
