"""A cloud of points on the rendered surface, from which the grid is planned."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from impasto.mesh.depth_maps import DepthMaps


@dataclass(frozen=True)
class Cloud:
    """In the model's own frame. What many views show has many samples."""

    points: NDArray[np.float32]  # [3, N]
    footprints: NDArray[np.float32]  # [N]: the width of a pixel at each point
    stride: int  # pixels from one sample to the next

    @classmethod
    def of(cls, depth_maps: DepthMaps, most: int) -> "Cloud":
        stride = math.ceil(math.sqrt(depth_maps.pixels / most))
        random, points, footprints = np.random.default_rng(0), [], []
        for camera, nearness, _ in depth_maps:
            top, left = random.integers(stride, size=2).tolist()  # so that like views fill each other's gaps
            sampled = nearness[top::stride, left::stride].cpu().numpy()
            rows, columns = sampled.nonzero()
            depths = 1 / sampled[rows, columns]
            right = (left + stride * columns + 0.5 - camera.cx) / camera.fx
            down = (top + stride * rows + 0.5 - camera.cy) / camera.fy
            rays = np.einsum("ij,in->jn", camera.rotation, [right, down, np.ones_like(right)])
            points.append((camera.position[:, None] + rays * depths).astype(np.float32))
            footprints.append(depths / math.sqrt(camera.fx * camera.fy))
        return cls(np.concatenate(points, axis=1), np.concatenate(footprints), stride)

    def __len__(self) -> int:
        return len(self.footprints)

    def take(self, which: NDArray[np.bool_] | slice) -> "Cloud":
        return Cloud(np.ascontiguousarray(self.points[:, which]), self.footprints[which], self.stride)
