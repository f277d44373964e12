"""Colours vertices from the views that show them."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray

from impasto.lanes import Buffer, Program, Value, any_lane, as_value, lane_count, maximum, target_for, when, where
from impasto.mesh.depth_maps import DepthMap
from impasto.mesh.sighting import sight
from impasto.mesh.surface import Surface
from impasto.primitives.viewpoint import Viewpoint

_UNSEEN_GREY = 128
_COLUMNS = 4  # of a vertex: x, y, z and tolerance; of its sums: red, green, blue and weight


def colours_of(surface: Surface, depth_maps: Iterable[DepthMap], device: torch.device) -> NDArray[np.uint8]:
    """[V, 3]: a mean that favours near views, head-on ones, and those whose surface is at the vertex."""
    points, tolerances, _ = surface
    count, width = len(tolerances), target_for(device).width
    tasks = -(-count // width)
    padded = np.ones((_COLUMNS, tasks * width), np.float32)
    padded[:3, :count], padded[3, :count] = points, tolerances
    vertices = torch.from_numpy(padded).to(device)
    sums = torch.zeros_like(vertices)
    for camera, nearness, colours in depth_maps:
        colour_from_view(tasks, vertices, tasks * width, Viewpoint.of(camera), nearness, colours, sums)
    return (sums[:3, :count] / sums[3, :count]).nan_to_num(_UNSEEN_GREY).round().byte().T.cpu().numpy()


@Program
def colour_from_view(
    task: Value, vertices: Buffer, stride: Value, view: Viewpoint, nearness: Buffer, colours: Buffer, sums: Buffer
) -> None:
    columns = [column * stride + task * lane_count() for column in range(_COLUMNS)]
    *point, tolerance = (vertices.load(at) for at in columns)
    sighting = sight(point, view, nearness)
    with when(any_lane(sighting.is_seen)):
        # No view is ruled out, so that a vertex which each of them misses by a little still gets a colour.
        miss = sighting.height / (sighting.facing * maximum(tolerance, sighting.footprint))  # along the ray
        trust = sighting.facing * tolerance / (sighting.footprint * (1.0 + miss * miss))
        pixels = [colours[pixel] for pixel in sighting.square.pixels]
        colour = [
            sighting.square.blend([as_value(pixel >> shift & 255, "float") for pixel in pixels]) for shift in (0, 8, 16)
        ]
        for at, term in zip(columns, [*colour, as_value(1.0)], strict=True):
            sums.store(at, sums.load(at) + where(sighting.is_seen, trust * trust * term, 0.0))
