"""The sparse points that training starts from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from impasto.errors import ImpastoError

_GREY = 128


@dataclass(frozen=True, eq=False)
class Points:
    positions: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 3)))  # [P, 3]
    colours: NDArray[np.uint8] = field(default_factory=lambda: np.empty((0, 3), np.uint8))  # [P, 3]


def read_ply(path: Path) -> Points:
    """The vertices of a PLY file, which are grey if it has no colours."""
    # trimesh is slow to import, and few captures need it.
    from trimesh.exchange.ply import load_ply
    from trimesh.visual.color import to_rgba

    try:
        with path.open("rb") as file:
            cloud = load_ply(file, fix_texture=False, skip_materials=True)
        positions = np.array(cloud.get("vertices", ()), np.float64).reshape(-1, 3)
    except (ValueError, LookupError, TypeError) as error:
        raise ImpastoError(f"{path} cannot be read as a PLY point cloud ({error}). Export it again.") from error
    if (colours := cloud.get("vertex_colors")) is None:
        return Points(positions, np.full(positions.shape, _GREY, np.uint8))
    return Points(positions, to_rgba(colours)[:, :3])
