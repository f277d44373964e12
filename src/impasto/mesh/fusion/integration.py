"""Fuses depth maps into a truncated signed distance field (Curless and Levoy, 1996)."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from impasto.lanes import (
    Buffer,
    Program,
    Value,
    any_lane,
    as_value,
    clamp,
    dot,
    exp,
    lane_count,
    lane_index,
    maximum,
    minimum,
    span,
    sqrt,
    when,
    where,
)
from impasto.mesh.depth_maps import DepthMap
from impasto.mesh.fusion.grid import BLOCK_CELLS, BLOCK_SIDE, BLOCK_VOXELS, Grid
from impasto.mesh.sighting import Sighting, in_camera, sight
from impasto.mesh.surface import Integers
from impasto.primitives.viewpoint import Viewpoint

_LEAST_FACING = 0.12  # 83 degrees; a steeper slope is taken for a jump from one surface to another
_CLAMP = 0.3  # of the truncation; a view that sees far past a voxel says no more than one that sees just past it
_GRAZING_REACH = 0.5  # of the truncation, so that oblique views still fill the cells that the surface crosses
_BLOCK_RADIUS = BLOCK_CELLS * math.sqrt(3) / 2


def fuse(
    depth_maps: Iterable[DepthMap], grid: Grid, blocks: Integers, truncation: float, device: torch.device
) -> Tensor:
    """[B, 8, 8, 8] signed distances in voxels: positive outside, and NaN where no view has a say.

    A view has a say down to `truncation` voxels behind its surface, or as many pixels if those are wider.
    """
    firsts = torch.from_numpy(np.ascontiguousarray(blocks.T, np.float32)).to(device)
    sums, weights = (torch.zeros(len(firsts), *[BLOCK_SIDE] * 3, device=device) for _ in range(2))
    for camera, nearness, _ in depth_maps:
        fuse_view(len(firsts), firsts, grid, float(truncation), Viewpoint.of(camera), nearness, sums, weights)
    return sums.div_(weights)


@Program
def fuse_view(
    block: Value,
    firsts: Buffer,
    grid: Grid,
    truncation: Value,
    view: Viewpoint,
    nearness: Buffer,
    sums: Buffer,
    weights: Buffer,
) -> None:
    first = [firsts[3 * block + axis] for axis in range(3)]
    with when(_may_be_in_view(first, grid, view)):
        for run in span(0, BLOCK_VOXELS // lane_count()):
            voxel = run * lane_count() + lane_index()
            steps = voxel // BLOCK_SIDE**2, voxel // BLOCK_SIDE % BLOCK_SIDE, voxel % BLOCK_SIDE
            # Places are whole numbers, so two blocks get the very same bits for a voxel that they share.
            point, size = grid.point_in_lanes([start + step for start, step in zip(first, steps, strict=True)])
            distance, weight = _vote(sight(point, view, nearness), size, truncation)
            with when(any_lane(weight > 0.0)):
                at = block * BLOCK_VOXELS + run * lane_count()
                sums.store(at, sums.load(at) + weight * distance)
                weights.store(at, weights.load(at) + weight)


def _vote(sighting: Sighting, size: Value, truncation: Value) -> tuple[Value, Value]:
    """A distance in voxels, and its weight.

    The distance is along the surface's normal, not the ray, so that views from all angles agree on it. The weight
    fades behind the surface, where the voxel may as well be in the open, and would fatten every edge.
    """
    unit = maximum(size, sighting.footprint)
    height, sharpness = sighting.height / (unit * truncation), size / unit
    fade = clamp(1.0 + height / maximum(sighting.facing, _GRAZING_REACH), 0.0, 1.0)
    counts = sighting.is_seen & (sighting.facing > _LEAST_FACING)
    weight = where(counts, sighting.facing * sharpness * sharpness * fade, 0.0)
    return clamp(height, -_CLAMP, _CLAMP) * truncation / sharpness, weight


def _may_be_in_view(first: list[Value], grid: Grid, view: Viewpoint) -> Value:
    """Whether a ball that holds the block reaches the inner side of each of the frustum's four planes."""
    centre, size = grid.point_in_lanes([start + BLOCK_CELLS / 2 for start in first])
    radius = _BLOCK_RADIUS * size * exp(as_value(_BLOCK_RADIUS * grid.contraction))
    x, y, z = in_camera(centre, view)
    sides = (x, view.fx, view.cx), (-x, view.fx, view.width - view.cx)
    ends = (y, view.fy, view.cy), (-y, view.fy, view.height - view.cy)
    gaps = [
        along * focal + z * edge + radius * sqrt(dot([focal, edge], [focal, edge]))
        for along, focal, edge in sides + ends
    ]
    return any_lane(minimum(minimum(*gaps[:2]), minimum(*gaps[2:])) > 0.0)
