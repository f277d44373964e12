"""The files of DTU's ground truth, which lie in one tree and are measured in millimetres."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from impasto.capture.dtu import camera_position
from impasto.errors import ImpastoError
from impasto.mesh.reference import read_reference

_POINTS_FILE = re.compile(r"stl(\d{3})_total\.ply")


@dataclass(frozen=True, eq=False)
class Truth:
    """One scan."""

    scan: int
    points: NDArray[np.float64]  # [P, 3]
    observed: NDArray[np.bool_]  # [X, Y, Z], the voxels that the scanner could see
    box: NDArray[np.float64]  # [2, 3], from the centre of the first voxel
    voxel_size: float
    table: NDArray[np.float64]  # [4], the plane above which the object stands

    @classmethod
    def read(cls, file: Path) -> Self:
        scan = int(_POINTS_FILE.sub(r"\1", file.name))
        points = np.asarray(read_reference(file).vertices)
        folder = tree_of(file) / "ObsMask"
        observed, box, size = _read_arrays(folder / f"ObsMask{scan}_10.mat", ObsMask=None, BB=(2, 3), Res=())
        (table,) = _read_arrays(folder / f"Plane{scan}.mat", P=(4,))
        return cls(scan, points, np.atleast_3d(observed) != 0, box, float(size), table)

    def observes(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        voxels = np.rint((points - self.box[0]) / self.voxel_size).astype(np.intp)
        seen: NDArray[np.bool_] = ((voxels >= 0) & (voxels < self.observed.shape)).all(axis=1)
        seen[seen] = self.observed[tuple(voxels[seen].T)]
        return seen

    @property
    def points_above_table(self) -> NDArray[np.float64]:
        return self.points.compress(self.points @ self.table[:3] + self.table[3] > 0, axis=0)


def is_dtu_truth(file: Path) -> bool:
    """By name alone, so that a tree with parts missing is an error and not another protocol."""
    return _POINTS_FILE.fullmatch(file.name) is not None


def tree_of(file: Path) -> Path:
    """The folder that holds `Points/stl`."""
    return file.absolute().parent.parent.parent


def read_positions(folder: Path, count: int) -> NDArray[np.float64]:
    """The first camera positions [count, 3] in a folder of `pos_NNN.txt`."""
    positions = []
    for file in (folder / f"pos_{number:03}.txt" for number in range(1, count + 1)):
        try:
            positions.append(camera_position(np.asarray_chkfinite(np.loadtxt(file)).reshape(3, 4)))
        except (OSError, ValueError) as error:
            raise ImpastoError(f"{file} cannot be read as a 3 x 4 projection ({error}). Copy it again.") from error
    return np.array(positions)


def _read_arrays(file: Path, **shapes: tuple[int, ...] | None) -> list[NDArray[np.float64]]:
    """The named arrays of a MATLAB file. One with no given shape is left as it is stored."""
    if not file.is_file():
        raise ImpastoError(f"{file} is missing, and DTU's protocol needs it. Put DTU's ObsMask folder beside Points.")
    try:
        arrays = loadmat(file)
        return [
            arrays[name] if shape is None else arrays[name].astype(np.float64).reshape(shape)
            for name, shape in shapes.items()
        ]
    except Exception as error:  # SciPy raises whatever it runs into
        raise ImpastoError(f"{file} should hold {', '.join(shapes)} ({error!r}). Copy it again.") from error
