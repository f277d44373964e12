"""What an extractor finds, before it is coloured."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Floats: TypeAlias = NDArray[np.floating]
Integers: TypeAlias = NDArray[np.integer]


class Surface(NamedTuple):
    """In the model's own frame."""

    points: Floats  # [3, V]
    tolerances: Floats  # [V]: how far each may lie from the rendered depth, such as the length of its voxel
    faces: Integers  # [F, 3], wound outwards

    def without_crumbs(self, min_faces: int) -> "Surface":
        """Drop the connected pieces that have fewer faces. The largest piece always stays."""
        count, corners = len(self.tolerances), self.faces.astype(np.int32, copy=False)
        links = corners[:, :2].ravel(), corners[:, 1:].ravel()
        graph = coo_array((np.ones(len(links[0]), bool), links), (count, count))
        pieces, piece_of = connected_components(graph, directed=False)
        sizes = np.bincount(piece_of[corners[:, 0]], minlength=pieces)
        stays = (sizes >= min(max(min_faces, 1), sizes.max()))[piece_of]
        renumbered = np.cumsum(stays) - 1
        return Surface(self.points[:, stays], self.tolerances[stays], renumbered[corners[stays[corners[:, 0]]]])
