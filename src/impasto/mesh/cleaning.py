"""Removes the crumbs that stray splats leave round a surface."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from impasto.mesh.grid import Floats, Integers


def without_crumbs(vertices: Floats, faces: Integers, min_faces: int) -> tuple[Floats, Integers]:
    """[3, V] and [F, 3] without the connected pieces of fewer than `min_faces`. The largest piece always stays."""
    count, corners = vertices.shape[1], faces.astype(np.int32)
    links = corners[:, :2].ravel(), corners[:, 1:].ravel()
    pieces, piece_of = connected_components(coo_array((np.ones(len(links[0]), bool), links), (count, count)), False)
    sizes = np.bincount(piece_of[faces[:, 0]], minlength=pieces)
    stays = (sizes >= np.clip(min_faces, 1, sizes.max()))[piece_of]
    return vertices[:, stays], (np.cumsum(stays) - 1)[faces[stays[faces[:, 0]]]]
