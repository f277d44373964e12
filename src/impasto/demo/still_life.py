"""The scene: a few painted solids on a round, tiled table. No two sides look alike, so a mirrored result shows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from impasto.demo.shapes import Ball, Cube, Drum, Floats, Shape, dot, transform, vector


@dataclass(frozen=True, eq=False)
class Solid:
    shape: Shape
    centre: Floats  # [3, 1]
    paint: Callable[[Floats], Floats]  # linear RGB [3, N], at points [3, N] measured from the centre
    gloss: float  # 0 is matt


_CREAM = vector((0.85, 0.76, 0.58))
_SLATE = vector((0.20, 0.27, 0.33))
_WALNUT = vector((0.25, 0.10, 0.04))
_RED = vector((0.75, 0.05, 0.03))
_GOLD = vector((0.90, 0.50, 0.04))
_TEAL = vector((0.02, 0.38, 0.36))
_BLUE = vector((0.03, 0.12, 0.58))
_PLUM = vector((0.40, 0.06, 0.32))

_CUBE = Cube(side=0.66, turn_degrees=25)


def _tiles(points: Floats) -> Floats:
    x, y, _ = points
    radius = np.hypot(x, y)
    tiles = np.where(np.sin(7 * x) * np.sin(7 * y) > 0, _CREAM, _SLATE)
    marbling = 0.9 + 0.1 * np.sin(9 * x + 4 * y + 2.5 * np.sin(6 * y - 2 * x))
    rim = np.where(radius < 1.62, _GOLD, _WALNUT)
    return np.asarray(np.where(radius < 1.56, tiles, rim) * marbling)


def _stripes(points: Floats) -> Floats:
    return np.where(np.sin(dot(points, vector((8, 5, 17)))) > -0.3, _RED, _CREAM)


def _targets(points: Floats) -> Floats:
    local = transform(_CUBE.axes, points)
    from_face_centre = np.sqrt(np.maximum(dot(local, local) - (_CUBE.side / 2) ** 2, 0))
    return np.where(from_face_centre < 0.11, _GOLD, np.where(abs(from_face_centre - 0.22) < 0.04, _CREAM, _TEAL))


def _waves(points: Floats) -> Floats:
    x, y, z = points
    return np.where(np.sin(23 * z + 1.5 * np.sin(5 * np.arctan2(y, x))) > 0.4, _CREAM, _BLUE)


TABLE = Solid(Drum(radius=1.8, height=0.14), vector((0, 0, -0.07)), _tiles, gloss=0.15)
ORNAMENTS = (
    Solid(Ball(0.45), vector((0.6, -0.35, 0.45)), _stripes, gloss=1),
    Solid(_CUBE, vector((-0.62, -0.45, 0.33)), _targets, gloss=0.2),
    Solid(Drum(radius=0.3, height=0.95), vector((-0.1, 0.62, 0.475)), _waves, gloss=0.6),
    Solid(Ball(0.19), vector((-0.1, 0.62, 1.14)), lambda _: _GOLD, gloss=1),
    Solid(Ball(0.2), vector((0.85, 0.7, 0.2)), lambda _: _PLUM, gloss=1),
)
SOLIDS = (TABLE, *ORNAMENTS)
