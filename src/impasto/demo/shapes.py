"""Convex shapes that rays can hit. Vectors are [3, N], so that each coordinate is contiguous; z is up."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]


class Shape(Protocol):
    """Centred on the origin."""

    @property
    def radius(self) -> float:
        """Of a ball of about the same width."""

    def span(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """The distances [N] at which unit rays enter and leave. A ray misses unless it enters first."""

    def normals(self, points: Floats) -> Floats:
        """[3, N], at points of the surface."""


@dataclass(frozen=True)
class Ball:
    radius: float

    def span(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        return _round_span(origins, directions, self.radius)

    def normals(self, points: Floats) -> Floats:
        return points / self.radius


@dataclass(frozen=True)
class Drum:
    """An upright cylinder."""

    radius: float
    height: float

    def span(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        enter_side, leave_side = _round_span(origins[:2], directions[:2], self.radius)
        enter_ends, leave_ends = _flat_span(origins[2], directions[2], self.height / 2)
        return np.maximum(enter_side, enter_ends), np.minimum(leave_side, leave_ends)

    def normals(self, points: Floats) -> Floats:
        on_end = np.abs(points[2]) - self.height / 2 > np.hypot(points[0], points[1]) - self.radius
        return unit(points * np.where(on_end, vector((0, 0, 1)), vector((1, 1, 0))))


@dataclass(frozen=True)
class Cube:
    side: float
    turn_degrees: float  # about z

    @property
    def radius(self) -> float:
        return 0.6 * self.side

    @property
    def axes(self) -> Floats:
        """[3, 3]; its rows are the directions of the edges."""
        cos, sin = math.cos(math.radians(self.turn_degrees)), math.sin(math.radians(self.turn_degrees))
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)

    def span(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        enter, leave = _flat_span(transform(self.axes, origins), transform(self.axes, directions), self.side / 2)
        return enter.max(axis=0), leave.min(axis=0)

    def normals(self, points: Floats) -> Floats:
        local = transform(self.axes, points)
        return unit(transform(self.axes.T, local * (np.abs(local) == np.abs(local).max(axis=0))))


def vector(xyz: ArrayLike) -> Floats:
    """[3, 1], which stands for the same vector or colour at every ray."""
    return np.array(xyz, np.float32).reshape(3, 1)


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray((a * b).sum(axis=0))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(dot(vectors, vectors)))


def transform(matrix: Floats, vectors: Floats) -> Floats:
    """`matrix @ vectors`, without waking BLAS's threads for so little."""
    return np.asarray(np.einsum("ij,jn->in", matrix, vectors))


def _round_span(origins: Floats, directions: Floats, radius: float) -> tuple[Floats, Floats]:
    """Where rays are within a radius of the origin; the span is empty for those that never are."""
    a, b, c = dot(directions, directions), dot(origins, directions), dot(origins, origins) - radius**2
    root = np.sqrt(np.maximum(b * b - a * c, 0))
    return (-b - root) / a, (-b + root) / a


def _flat_span(origins: Floats, directions: Floats, reach: float) -> tuple[Floats, Floats]:
    """Where a coordinate is between -reach and reach."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a parallel ray is inside for ever, or never
        low, high = (-reach - origins) / directions, (reach - origins) / directions
    return np.minimum(low, high), np.maximum(low, high)
