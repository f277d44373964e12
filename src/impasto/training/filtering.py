"""The size of each splat's 3D filter (Yu et al. 2024, Mip-Splatting): a fraction of the finest pixel that sees it."""

import math
from collections.abc import Sequence

import torch

from impasto.camera import Camera
from impasto.lanes import Buffer, Program, Value, Variable, dot, lane_count, minimum, row_size, span, spread, where
from impasto.primitives.gaussian import GUARD_BAND
from impasto.primitives.ray_gaussian import NO_FILTER
from impasto.raster.project import NEAR
from impasto.table import Layout, Rows, Table, padded

_CAMERA = 13  # floats: the map from the world to the widened image and depth, and the side of a pixel at depth 1
_UNSEEN = 1e30


class Filter:
    """`variance` is in pixels squared."""

    def __init__(self, cameras: Sequence[Camera], variance: float, device: torch.device) -> None:
        self._deviation, self._cameras = math.sqrt(variance), torch.zeros(len(cameras), row_size(_CAMERA))
        for row, camera in zip(self._cameras, cameras, strict=True):
            lens = torch.tensor([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], dtype=torch.float64)
            lens[:2] = (lens[:2] / torch.tensor([[camera.width], [camera.height]]) - lens[2] / 2) / (0.5 + GUARD_BAND)
            row[: _CAMERA - 1] = (lens @ torch.from_numpy(camera.cam_from_world[:3])).flatten()
            row[_CAMERA - 1] = 1 / camera.fx
        self._cameras = self._cameras.to(device)

    def write(self, splats: Table) -> None:
        """A splat that no camera sees takes the largest filter of the others."""
        finest = splats.blocks.new_empty(padded(splats.count))
        _finest_pixel(splats.tasks, splats.blocks, self._cameras, len(self._cameras), finest, layout=splats.layout)
        finest, seen = finest[: splats.count, None], finest[: splats.count, None] < _UNSEEN
        sizes = self._deviation * finest.where(seen, (finest * seen).max())
        splats.write("log_filters", torch.arange(splats.count, device=sizes.device), sizes.log().clamp(min=NO_FILTER))


@Program
def _finest_pixel(task: Value, splats: Buffer, cameras: Buffer, count: Value, out: Buffer, *, layout: Layout) -> None:
    point, finest = [*Rows(splats, layout, task).fields()["means"], spread(1.0)], Variable(spread(_UNSEEN))
    for index in span(0, count):
        *matrix, pixel = cameras.get_row(index, _CAMERA)
        x, y, depth = (dot(matrix[start : start + 4], point) for start in (0, 4, 8))
        sees = (depth > NEAR) & (abs(x) <= depth) & (abs(y) <= depth)
        finest.value = where(sees, minimum(finest.value, depth * pixel), finest.value)
    out.store(task * lane_count(), finest.value)
