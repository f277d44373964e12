"""Points that stand for a surface. All randomness is seeded, so a score can be repeated."""

import numba
import numpy as np
import trimesh
from numpy.typing import NDArray

_COLUMNS = 2048  # the most along a side of the grid that finds neighbours


def sample_at_random(surface: trimesh.Trimesh, count: int) -> NDArray[np.float64]:
    """[count, 3] spread over a mesh by area, or at most that many of a cloud's points."""
    # Both keep the surface's own order, in which neighbouring searches touch the same memory.
    if len(surface.faces):
        points, faces = trimesh.sample.sample_surface(surface, count, seed=0)[:2]
        return np.asarray(points[faces.argsort()])
    chosen = np.random.default_rng(0).permutation(len(surface.vertices))[:count]
    return np.asarray(surface.vertices[np.sort(chosen)])


def sample_lattices(triangles: NDArray[np.float64], spacing: float) -> NDArray[np.float64]:
    """[N, 3], from a lattice along two edges of each triangle [T, 3, 3], with about `spacing` squared to a point."""
    edges = triangles[:, 1:] - triangles[:, :1]
    lengths = np.linalg.norm(edges, axis=2)
    sines = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / np.maximum(lengths.prod(axis=1), 1e-300)
    steps = (lengths * np.sqrt(sines)[:, None] / spacing).astype(np.intp)  # [T, 2]

    counts = steps.prod(axis=1)
    owners = np.repeat(np.arange(len(triangles)), counts)
    ranks = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    weights = (np.stack(np.divmod(ranks, steps[owners, 1]), axis=1) + 0.5) / steps[owners]
    inside = weights.sum(axis=1) < 1  # the lattice fills a parallelogram
    owners = owners[inside]
    return np.asarray(triangles[owners, 0] + np.einsum("ne,nex->nx", weights[inside], edges[owners]))


def thin(points: NDArray[np.float64], spacing: float) -> NDArray[np.float64]:
    """Visit points [N, 3] in a shuffled order, and keep each that has no kept one within `spacing`."""
    # Points are sorted into upright columns, and by height within each. An empty border spares tests for the edge.
    across = points[:, :2] - points[:, :2].min(axis=0)
    cells = (across / max(spacing, across.max() / _COLUMNS)).astype(np.intp) + 1
    side = int(cells.max()) + 2
    columns = cells[:, 0] * side + cells[:, 1]
    order = np.lexsort((points[:, 2], columns))
    points, columns = points[order], columns[order]
    starts = np.searchsorted(columns, np.arange(side * side + 1))

    kept = np.ones(len(points), np.bool_)
    _clear_neighbours(kept, np.random.default_rng(0).permutation(len(points)), points, columns, starts, side, spacing)
    return points[kept]


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _clear_neighbours(
    kept: NDArray[np.bool_],
    turns: NDArray[np.intp],
    points: NDArray[np.float64],
    columns: NDArray[np.intp],
    starts: NDArray[np.intp],
    side: int,
    spacing: float,
) -> None:
    for index in turns:
        if not kept[index]:
            continue
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        for neighbour in range(9):
            column = columns[index] + (neighbour // 3 - 1) * side + neighbour % 3 - 1
            first, end = starts[column], starts[column + 1]
            for other in range(first + np.searchsorted(points[first:end, 2], z - spacing), end):
                if points[other, 2] > z + spacing:
                    break
                if (points[other, 0] - x) ** 2 + (points[other, 1] - y) ** 2 + (
                    points[other, 2] - z
                ) ** 2 <= spacing**2:
                    kept[other] = other == index
