"""Where the voxels lie: a lattice that may be stretched far from its centre, in blocks that share their faces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from impasto.lanes import Number, Value, dot, exp, maximum, sqrt
from impasto.mesh.surface import Floats, Integers

BLOCK_SIDE = 8  # voxels. Neighbours both hold the layer between them, so a block is meshed without looking at others.
BLOCK_CELLS = BLOCK_SIDE - 1
BLOCK_VOXELS = BLOCK_SIDE**3

_KEY_BITS = 21  # of each axis
MAX_PLACE = (1 << _KEY_BITS - 2) - 2 * BLOCK_SIDE  # so that places counted in half voxels still have keys


class Grid(NamedTuple):
    """A *place* is a position on the lattice, in voxels from its centre. A *point* is in the model's own frame.

    Up to a radius R the lattice is regular. A point r R away, with r > 1, is contracted to (1 + ln r) R, where a
    voxel is r times as long and r / (1 + ln r) times as wide. So voxels grow much as the footprints of pixels do.
    """

    centre: tuple[float, ...]
    voxel_size: float
    contraction: float  # voxel_size / R, or 0 in a grid that is regular everywhere

    def places_of(self, points: Floats) -> tuple[Floats, Floats]:
        """[3, N] places of [3, N] points, and the length of a voxel at each."""
        offsets = (points - np.array(self.centre, points.dtype)[:, None]) / self.voxel_size
        growth = np.maximum(self.contraction * lengths(offsets), 1)
        return offsets * ((1 + np.log(growth)) / growth), self.voxel_size * growth

    def points_at(self, places: Floats) -> tuple[Floats, Floats]:
        """The inverse of `places_of`."""
        radii = np.maximum(self.contraction * lengths(places), 1)
        sizes = self.voxel_size * np.exp(radii - 1)
        return np.array(self.centre)[:, None] + places * (sizes / radii), sizes

    def point_in_lanes(self, place: Sequence[Number]) -> tuple[list[Value], Value]:
        """`points_at`, for a lane program."""
        radius = maximum(sqrt(dot(place, place)) * self.contraction, 1.0)
        size = exp(radius - 1.0) * self.voxel_size
        return [size / radius * along + centre for along, centre in zip(place, self.centre, strict=True)], size


def lengths(vectors: Floats) -> Floats:
    """[N] of [3, N]."""
    squares: Floats = np.einsum("in,in->n", vectors, vectors)
    return np.sqrt(squares)


def keys_of(triples: Integers) -> Integers:
    """[N] numbers that sort and compare as the [3, N] triples do."""
    x, y, z = triples.astype(np.int64, copy=False) + (1 << _KEY_BITS - 1)
    keys: Integers = x << 2 * _KEY_BITS | y << _KEY_BITS | z
    return keys


def triples_of(keys: Integers) -> Integers:
    """The inverse of `keys_of`."""
    fields = np.stack([keys >> 2 * _KEY_BITS, keys >> _KEY_BITS, keys]) & (1 << _KEY_BITS) - 1
    return fields - (1 << _KEY_BITS - 1)
