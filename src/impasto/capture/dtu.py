"""The reader of `cameras.npz` captures: DTU's scans, and others, as IDR and NeuS lay them out."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from impasto.capture import bridge
from impasto.capture.lens import Calibration
from impasto.capture.photo import photos_in, stored_size
from impasto.capture.points import Points
from impasto.capture.survey import Shot, Survey, match_photos
from impasto.errors import ImpastoError

_FILES = ("cameras.npz", "cameras_sphere.npz")
_PHOTO_FOLDERS = ("image", "images", "rgb")
_TOLERATED_SHEAR = 0.5  # pixels, from the top of a photo to its bottom


@dataclass(frozen=True, eq=False)
class Projections:
    """The cameras of a `cameras.npz`. In DTU's scans, the world is measured in millimetres."""

    pixel_from_world: NDArray[np.float64]  # [N, 3, 4]
    world_from_capture: NDArray[np.float64]  # [4, 4]; the capture's frame has the object in the unit sphere

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            with file.open("rb") as stream, NpzFile(stream) as arrays:
                count = sum(bool(re.fullmatch(r"world_mat_\d+", key)) for key in arrays)
                projections = [_matrix(arrays, f"world_mat_{index}") for index in range(max(count, 1))]
                scales = [_matrix(arrays, key) for key in arrays if re.fullmatch(r"scale_mat_\d+", key)]
            if not all(np.allclose(scale, scales[0]) for scale in scales):
                raise ValueError("its scale matrices differ, so the views share no frame")
        except (ValueError, TypeError, BadZipFile, zlib.error) as error:
            raise ImpastoError(f"{file} cannot be read as DTU cameras: {error}.\nCopy or export it again.") from error
        return cls(np.array(projections), np.vstack([scales[0], (0, 0, 0, 1)]) if scales else np.eye(4))


def find_projections(path: Path) -> Path | None:
    """The file of cameras, given it or its folder."""
    candidates = [path] if path.suffix.lower() == ".npz" else []
    return next(filter(Path.is_file, [*candidates, *(path / name for name in _FILES)]), None)


def read_dtu(file: Path, images: str | None) -> Survey:
    projections = Projections.read(file)
    originals = _find_photos(file, len(projections.pixel_from_world), images)
    folder = file.parent / images if images else originals[0].parent
    photos, warnings = match_photos({original.name: folder / original.name for original in originals}, file)

    shots = []
    for original, projection in zip(originals, projections.pixel_from_world, strict=True):
        if original.name not in photos:
            continue
        intrinsics, cam_from_world = _factorise(projection @ projections.world_from_capture)
        (fx, skew, cx), (_, fy, cy), _ = intrinsics.tolist()
        width, height = stored_size(original)
        if abs(skew) * height / fy > _TOLERATED_SHEAR:
            raise ImpastoError(f"{file} gives {original.name} a skew of {skew:.3g}. Calibrate without skew.")
        # These matrices put the centres of pixels on whole numbers.
        (lens,) = bridge.solve_lenses([Calibration("PINHOLE", width, height, (fx, fy, cx + 0.5, cy + 0.5))], file)
        shots.append(Shot(original.name, photos[original.name], lens, cam_from_world))
    return Survey("dtu", shots, Points(), warnings, scan_folder=file.parent)


def camera_position(projection: NDArray[np.float64]) -> NDArray[np.float64]:
    """[3], from a projection [3, 4]."""
    return np.linalg.solve(projection[:, :3], -projection[:, 3]).astype(np.float64)


def _matrix(arrays: NpzFile, key: str) -> NDArray[np.float64]:
    """The top three rows [3, 4]."""
    if key not in arrays:
        raise ValueError(f"it has no {key}")
    matrix = np.asarray(arrays[key], np.float64)
    if matrix.shape not in ((4, 4), (3, 4)) or not np.isfinite(matrix).all() or matrix[3:, :3].any():
        raise ValueError(f"{key} must be 3 rows of 4 finite numbers, with or without the row 0 0 0 1")
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise ValueError(f"{key} is singular")
    return matrix[:3]


def _find_photos(file: Path, cameras: int, images: str | None) -> list[Path]:
    """The photos that the matrices describe. Only their order pairs them, so none may be missing."""
    names = (*_PHOTO_FOLDERS, images) if images else _PHOTO_FOLDERS
    photos = next(filter(None, (photos_in(file.parent / name) for name in names)), None)
    if photos is None:
        raise ImpastoError(f"There are no photos in a folder 'image' beside {file}. Name their folder with --images.")
    if len(photos) != cameras:
        raise ImpastoError(
            f"{file} has {cameras} cameras, but {photos[0].parent} has {len(photos)} photos. "
            "They are paired in name order, so give one photo for each camera."
        )
    return photos


def _factorise(projection: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The intrinsics [3, 3] and cam_from_world [4, 4] of a projection [3, 4] of any scale and sign."""
    from scipy.linalg import rq  # slow to import, and few captures need it

    intrinsics, rotation = rq(projection[:, :3] * np.sign(np.linalg.det(projection[:, :3])))
    signs = np.sign(np.diag(intrinsics))
    cam_from_world = np.eye(4)
    cam_from_world[:3, :3] = signs[:, None] * rotation
    cam_from_world[:3, 3] = -cam_from_world[:3, :3] @ camera_position(projection)
    return intrinsics * signs / abs(intrinsics[2, 2]), cam_from_world
