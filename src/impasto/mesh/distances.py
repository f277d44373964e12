"""Exact distances from points to a cloud or to a mesh."""

import math
from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from impasto.lanes.threads import thread_count
from impasto.parallel import map_ahead

_LEAF = 8  # the most triangles in one
_BATCH = 16_384  # points in a thread's task
_SPLIT_SAMPLES = 16  # centres that choose the axis of a split

Vector = tuple[float, float, float]


def distances_to_cloud(
    points: NDArray[np.float64], cloud: NDArray[np.float64], limit: float = math.inf
) -> NDArray[np.float64]:
    """[P], from points [P, 3] to the nearest of a cloud [C, 3]. Those of `limit` or more are infinite."""
    # Cells that are not shrunk to their points are faster to build, and to search from off a surface.
    tree = KDTree(cloud, leafsize=32, balanced_tree=False, compact_nodes=False)
    return np.asarray(tree.query(points, distance_upper_bound=limit, workers=thread_count())[0])


def distances_to_triangles(points: NDArray[np.float64], triangles: NDArray[np.float64]) -> NDArray[np.float64]:
    """[P], from points [P, 3] to the nearest place on any of the triangles [T, 3, 3]."""
    leaves = _group(np.einsum("tcx->xt", triangles))
    triangles = np.ascontiguousarray(triangles)
    search = partial(_search, triangles=triangles, leaves=leaves, boxes=_bound(triangles, leaves))
    batches = np.array_split(np.ascontiguousarray(points), len(points) // _BATCH + 1)
    return np.concatenate(list(map_ahead(search, batches)))


def _group(centres: NDArray[np.float64]) -> NDArray[np.intp]:
    """The indices in each leaf [2^depth, N] of a full binary tree over centres [3, T], made a level at a time."""
    count = centres.shape[1]
    depth = ((count - 1) // _LEAF).bit_length()
    slots = math.ceil(count / 2**depth) << depth
    nodes: NDArray[np.intp] = (np.arange(slots) * count // slots)[None]  # a few twice, so that splits are even
    for _ in range(depth):
        axes = np.ptp(centres[:, nodes[:, :: nodes.shape[1] // _SPLIT_SAMPLES + 1]], axis=2).argmax(axis=0)
        order = centres[axes[:, None], nodes].argpartition(nodes.shape[1] // 2, axis=1)
        nodes = np.take_along_axis(nodes, order, axis=1).reshape(2 * len(nodes), -1)
    return nodes


def _bound(triangles: NDArray[np.float64], leaves: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each node's lowest and highest corner [nodes, 2, 3]. Node 1 is the root, and n has children 2n and 2n + 1."""
    boxes = np.zeros((2 * len(leaves), 2, 3))
    for side, extreme in enumerate((np.minimum, np.maximum)):
        level = extreme.reduce(extreme(extreme(triangles[:, 0], triangles[:, 1]), triangles[:, 2])[leaves.T])
        while len(level):
            boxes[len(level) : 2 * len(level), side] = level
            level = extreme(level[:-1:2], level[1::2])
    return boxes


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _search(
    points: NDArray[np.float64], triangles: NDArray[np.float64], leaves: NDArray[np.intp], boxes: NDArray[np.float64]
) -> NDArray[np.float64]:
    distances = np.empty(len(points))
    pending = np.empty(64, np.intp)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        best, pending[0], waiting = np.inf, 1, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            if _squared_to_box(point, boxes, node) >= best:
                continue
            if node >= len(leaves):
                for triangle in leaves[node - len(leaves)]:
                    best = min(best, _squared_to_triangle(point, triangles, triangle))
            else:  # the nearer child goes on top, as it will often rule the other out
                nearer = 2 * node + (
                    _squared_to_box(point, boxes, 2 * node + 1) < _squared_to_box(point, boxes, 2 * node)
                )
                pending[waiting], pending[waiting + 1] = nearer ^ 1, nearer
                waiting += 2
        distances[index] = math.sqrt(best)
    return distances


@numba.njit  # type: ignore[untyped-decorator]
def _squared_to_box(point: Vector, boxes: NDArray[np.float64], node: int) -> float:
    total = 0.0
    for axis in range(3):
        total += max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis], 0.0) ** 2
    return total


@numba.njit  # type: ignore[untyped-decorator]
def _squared_to_triangle(point: Vector, triangles: NDArray[np.float64], index: int) -> float:
    # With the point as the origin.
    a = _minus((triangles[index, 0, 0], triangles[index, 0, 1], triangles[index, 0, 2]), point)
    b = _minus((triangles[index, 1, 0], triangles[index, 1, 1], triangles[index, 1, 2]), point)
    c = _minus((triangles[index, 2, 0], triangles[index, 2, 1], triangles[index, 2, 2]), point)
    normal = _cross(_minus(b, a), _minus(c, a))
    if min(_dot(_cross(a, b), normal), _dot(_cross(b, c), normal), _dot(_cross(c, a), normal)) > 0:  # over the face
        return float(_dot(a, normal) ** 2 / _dot(normal, normal))
    return float(min(_squared_to_edge(a, b), _squared_to_edge(b, c), _squared_to_edge(c, a)))


@numba.njit  # type: ignore[untyped-decorator]
def _squared_to_edge(start: Vector, end: Vector) -> float:
    """From the origin."""
    back = _minus(start, end)
    along = min(max(_dot(start, back) / _dot(back, back), 0.0), 1.0) if _dot(back, back) else 0.0
    nearest = _minus(start, (along * back[0], along * back[1], along * back[2]))
    return float(_dot(nearest, nearest))


# Vectors are tuples because Numba would put arrays on the heap.


@numba.njit  # type: ignore[untyped-decorator]
def _minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@numba.njit  # type: ignore[untyped-decorator]
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit  # type: ignore[untyped-decorator]
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
