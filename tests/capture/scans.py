"""Writes a tiny DTU scan in either layout. Its cameras look at a ball of radius 10 mm."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from tests.capture.builders import HEIGHT, WIDTH, write_photo

CENTRE, RADIUS = np.array([30.0, -20, 600]), 10
INTRINSICS = np.array([[900.0, 0, 30], [0, 920, 25], [0, 0, 1]])  # with pixel centres at +0.5
ROTATIONS = Rotation.from_euler("xyz", [(0, 0, 0), (50, 10, 20), (-10, 60, 100), (-40, -45, 200)], degrees=True)
POSITIONS = CENTRE - 600 * ROTATIONS.as_matrix()[:, 2]
WORLD_FROM_SPHERE = np.block([[15 * np.eye(3), CENTRE[:, None]], [0, 0, 0, 1]])
PICTURE = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)


def projections() -> np.ndarray:
    """[4, 3, 4], with pixel centres on whole numbers as DTU has them."""
    intrinsics = INTRINSICS - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    poses = zip(ROTATIONS.as_matrix(), POSITIONS, strict=True)
    return np.array([intrinsics @ rotation @ np.c_[np.eye(3), -position] for rotation, position in poses])


def silhouette() -> np.ndarray:
    """uint8 [H, W], the same in every view."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    return 255 * (np.hypot((columns - 30) / 900, (rows - 25) / 920) < RADIUS / 600).astype(np.uint8)


def write_projections(file: Path, scaled: bool = True, **changes) -> None:
    """A change to None leaves that array out."""
    arrays = {f"world_mat_{i}": np.vstack([each, (0, 0, 0, 1)]) for i, each in enumerate(projections())}
    arrays |= {f"world_mat_inv_{i}": np.eye(4) for i in range(4)}
    arrays |= {f"scale_mat_{i}": WORLD_FROM_SPHERE for i in range(4) if scaled}
    np.savez(file, **{key: array for key, array in (arrays | changes).items() if array is not None})


def write_npz_scan(folder: Path, **options) -> Path:
    for index in range(4):
        write_photo(folder / "image" / f"{index:06}.png", PICTURE)
        write_photo(folder / "mask" / f"{index:03}.png", silhouette())
    write_projections(folder / "cameras.npz", **options)
    return folder
