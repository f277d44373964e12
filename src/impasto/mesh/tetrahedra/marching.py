"""Marching tetrahedra through the Delaunay cells of points."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay

from impasto.mesh.surface import Floats, Integers

# For each count of inner corners, which come first: the triangles, as edges from an inner corner to an outer one.
# They face outwards if the corners, in that order, span a positive volume.
_TRIANGLES = {
    1: [[(0, 1), (0, 2), (0, 3)]],
    2: [[(0, 2), (0, 3), (1, 3)], [(0, 2), (1, 3), (1, 2)]],
    3: [[(0, 3), (1, 3), (2, 3)]],
}


def delaunay_cells(points: Floats) -> Integers:
    """[C, 4] corners among points [N, 3], in either handedness."""
    # SciPy's own options, and Q5 to skip a last check of the hull's precision.
    return np.asarray(Delaunay(points, qhull_options="Qbb Qc Qz Q12 Q5").simplices)


def march(points: Floats, cells: Integers, is_inside: NDArray[np.bool_], reaches: Floats) -> tuple[Integers, Integers]:
    """The edges [E, 2] that the surface crosses, inner end first, and its faces [F, 3] among them, wound outwards.

    An edge that is longer than the `reaches` of its ends joins splats that do not overlap, and has no faces.
    """
    counts, keys = is_inside[cells].sum(axis=1, dtype=np.int8), []
    for count, triangles in _TRIANGLES.items():
        corners = cells[counts == count]
        corners = np.take_along_axis(corners, np.argsort(~is_inside[corners], axis=1, kind="stable"), axis=1)
        a, b, c = (points[corners[:, corner]] - points[corners[:, 0]] for corner in (1, 2, 3))
        is_mirrored = np.einsum("cx,cx->c", np.cross(a, b), c) < 0
        for triangle in np.array(triangles):
            inner, outer = corners[:, triangle[:, 0]], corners[:, triangle[:, 1]]
            is_short = np.linalg.norm(points[inner] - points[outer], axis=2) <= reaches[inner] + reaches[outer]
            key = inner.astype(np.int64) * len(points) + outer
            keys.append(np.where(is_mirrored[:, None], key[:, ::-1], key)[is_short.all(axis=1)])
    edges, faces = np.unique(np.concatenate(keys).ravel(), return_inverse=True)
    return np.stack(np.divmod(edges, len(points)), axis=1), faces.reshape(-1, 3).astype(np.int32)
