"""Chooses a grid, and its blocks, from where the rendered surface lies."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeAlias

import numpy as np

from impasto.errors import ImpastoError
from impasto.mesh.fusion.cloud import Cloud
from impasto.mesh.fusion.grid import BLOCK_CELLS, BLOCK_VOXELS, MAX_PLACE, Grid, keys_of, lengths, triples_of
from impasto.mesh.surface import Integers

Space: TypeAlias = Literal["auto", "bounded", "contracted"]

_ENOUGH_FOR_MEDIANS = 200_000
_BATCH = 1 << 16  # samples; few enough to stay in the processor's cache
_SUBJECT_SHARE = 0.3  # of the samples: those that are seen from nearest
_RADII = {"bounded": 5.0, "contracted": 1.5}  # times the median distance of the subject from its middle
_MOST_LEFT_OUT = 0.005  # of the surface, by a bounded grid that nobody asked for
_CONTRACTED_REACH = 64.0  # radii; beyond lies only sky
_COARSER_STILL = 1.04  # than the estimate, so that few tries are needed


@dataclass(frozen=True)
class Plan:
    """Lengths are in the model's own frame."""

    grid: Grid
    radius: float
    blocks: Integers  # [3, B]: the place of each one's first voxel


def plan_grid(cloud: Cloud, space: Space, radius: float | None, voxel_size: float | None, max_voxels: int) -> Plan:
    """What is not given follows from the samples: voxels are as wide as pixels at the subject, if so many fit."""
    few = cloud.take(slice(None, None, len(cloud) // _ENOUGH_FOR_MEDIANS + 1))
    subject = few.take(few.footprints <= np.quantile(few.footprints, _SUBJECT_SHARE))
    centre, footprint = np.median(subject.points, axis=1, keepdims=True), float(subject.footprints.max())
    spread = max(float(np.median(lengths(subject.points - centre))), BLOCK_CELLS * footprint)

    if space == "auto":
        left_out = np.mean(lengths(few.points - centre) > _RADII["bounded"] * spread)
        space = "bounded" if left_out <= _MOST_LEFT_OUT else "contracted"
    is_bounded, radius = space == "bounded", radius or _RADII[space] * spread
    cloud = cloud.take(lengths(cloud.points - centre) <= radius * (1 if is_bounded else _CONTRACTED_REACH))
    if not len(cloud):
        raise ImpastoError("The mesh is empty, as no surface lies within --radius of the middle. Make it larger.")

    size = voxel_size or footprint
    while True:
        grid = Grid(tuple(centre.ravel().tolist()), size, 0.0 if is_bounded else size / radius)
        blocks = _blocks_near(cloud, grid)
        excess = 4.0 if blocks is None else blocks.shape[1] * BLOCK_VOXELS / max_voxels
        if blocks is not None and excess <= 1:
            return Plan(grid, radius, blocks)
        if voxel_size:
            raise ImpastoError(
                f"That --voxel-size needs more than {max_voxels:,} voxels. "
                "Make it larger, raise --max-voxels, or mesh less with --space bounded and --radius."
            )
        size *= _COARSER_STILL * math.sqrt(excess)  # blocks cover an area


def _blocks_near(cloud: Cloud, grid: Grid) -> Integers | None:
    """Those that a small cube round some sample touches, or None if the lattice is too fine to number them."""
    found = []
    for start in range(0, len(cloud), _BATCH):
        batch = cloud.take(slice(start, start + _BATCH))
        places, sizes = grid.places_of(batch.points)
        if not np.abs(places).max() < MAX_PLACE:
            return None
        # The cubes of neighbouring samples meet, but none is as wide as a block.
        margins = np.clip(0.5 * batch.stride * batch.footprints / sizes, 1, 0.49 * BLOCK_CELLS)
        # Along an axis a cube touches one block or two. The sum of the first and the last says which, in one number.
        sums = np.floor((places - margins) / BLOCK_CELLS) + np.floor((places + margins) / BLOCK_CELLS)
        found.append(_distinct(keys_of(sums.astype(np.int64))))
    touched = triples_of(_distinct(np.concatenate(found)))
    corners = [keys_of(touched + np.array(corner)[:, None] >> 1) for corner in product((0, 1), repeat=3)]
    return BLOCK_CELLS * triples_of(_distinct(np.concatenate(corners)))


def _distinct(keys: Integers) -> Integers:
    """`np.unique` by sorting, which newer versions of NumPy replace with hashing."""
    keys = np.sort(keys)
    return np.compress(np.append(True, keys[1:] != keys[:-1]), keys)
