"""One welded surface from blocks of signed distances."""

import numpy as np
from numpy.typing import NDArray
from skimage.measure import marching_cubes

from impasto.mesh.fusion.grid import BLOCK_SIDE, keys_of
from impasto.mesh.surface import Floats, Integers

_BATCH = 128  # blocks stacked for one call; float32 must resolve a vertex's place along the stack
_SMALLEST, _LARGEST = 0.004, 8.0  # distances, in voxels; within these no vertex rounds to a corner of its cell


def zero_level(distances: NDArray[np.float32], blocks: Integers) -> tuple[Floats, Integers]:
    """Places [3, V] and faces [F, 3], wound to face the positive side. Cells with a NaN corner are left out."""
    places: list[Floats] = [np.empty((3, 0))]
    faces: list[Integers] = [np.empty((0, 3), np.int32)]
    count = 0
    for start in range(0, len(distances), _BATCH):
        batch = distances[start : start + _BATCH]
        crossed = _crossed_cells(batch)
        if len(used := np.flatnonzero(crossed.any(axis=(1, 2, 3)))):
            own_places, own_faces = _march(batch[used], crossed[used], blocks[:, start + used])
            places.append(own_places)
            faces.append(own_faces + count)
            count += own_places.shape[1]
    return _welded(np.concatenate(places, axis=1), np.concatenate(faces))


def _crossed_cells(distances: NDArray[np.float32]) -> NDArray[np.bool_]:
    """[B, 7, 7, 7]: whether a cell's corners are all known, and on both sides of the surface."""
    inside, outside, unknown = 1, 2, 4
    kinds = (distances < 0) * np.uint8(inside) | (distances >= 0) * np.uint8(outside)
    kinds |= np.isnan(distances) * np.uint8(unknown)
    kinds = kinds[:, 1:] | kinds[:, :-1]
    kinds = kinds[:, :, 1:] | kinds[:, :, :-1]
    crossed: NDArray[np.bool_] = (kinds[..., 1:] | kinds[..., :-1]) == inside | outside
    return crossed


def _march(distances: NDArray[np.float32], crossed: NDArray[np.bool_], blocks: Integers) -> tuple[Floats, Integers]:
    """Stacks the blocks into one tall volume, since a call for each would take far longer than the marching."""
    magnitudes = np.fmin(np.fmax(np.abs(distances), _SMALLEST), _LARGEST)
    volume = np.where(distances < 0, -magnitudes, magnitudes).reshape(-1, BLOCK_SIDE, BLOCK_SIDE)
    mask = np.zeros(distances.shape, bool)
    mask[:, 1:, 1:, 1:] = crossed  # scikit-image looks a cell up by its last corner
    vertices, faces, _, _ = marching_cubes(volume, 0.0, mask=mask.reshape(volume.shape))  # type: ignore[no-untyped-call]
    places = vertices.T.astype(np.float64)
    owners = (places[0] // BLOCK_SIDE).astype(np.intp)
    places[0] -= BLOCK_SIDE * owners
    return places + blocks[:, owners], faces


def _welded(places: Floats, faces: Integers) -> tuple[Floats, Integers]:
    """Two blocks each make the vertices of the face between them. An edge holds only one, and so names it."""
    edges = keys_of((np.floor(places) + np.ceil(places)).astype(np.int64))
    _, kept, renumbered = np.unique(edges, return_index=True, return_inverse=True)
    return places[:, kept], renumbered.astype(np.int32)[faces]
