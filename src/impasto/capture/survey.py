"""What every reader hands over: the facts in a capture's files, before any choice of size or split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from impasto.capture.capture import Format
from impasto.capture.lens import Lens
from impasto.capture.photo import find_photo
from impasto.capture.points import Points
from impasto.errors import ImpastoError


@dataclass(frozen=True, eq=False)
class Shot:
    """A photo that exists, and where it was taken."""

    name: str
    path: Path
    lens: Lens
    cam_from_world: NDArray[np.float64]  # [4, 4]


@dataclass(frozen=True, eq=False)
class Survey:
    format: Format
    shots: list[Shot]
    points: Points
    warnings: list[str]
    held_out: frozenset[str] | None = None  # names of the test views, if the capture has its own split
    scan_folder: Path | None = None  # set for a DTU scan, whose masks only outline the object


def match_photos(wanted: dict[str, Path], listing: Path) -> tuple[dict[str, Path], list[str]]:
    """The files, by name, of those photos in `listing` that exist, and a warning about the others."""
    if not wanted:
        raise ImpastoError(f"{listing} lists no photos. Solve or export the cameras again.")
    found = {name: photo for name, path in wanted.items() if (photo := find_photo(path))}
    missing = sorted(wanted.keys() - found.keys())
    if not found:
        raise ImpastoError(
            f"None of the {len(wanted)} photos in {listing} was found; the first should be {wanted[missing[0]]}.\n"
            "Put them there, or name their folder with --images."
        )
    if not missing:
        return found, []
    return found, [f"{len(missing)} of {len(wanted)} photos are missing and were left out: {name_some(missing)}."]


def name_some(names: Sequence[str], limit: int = 20) -> str:
    """A list of names that is short enough for a message."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
