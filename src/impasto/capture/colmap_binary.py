"""Checks that the files of a binary model are whole.

pycolmap reads on past the end of a file that was cut short. It then returns made-up numbers, or takes one for a
count and fills the machine's memory.
"""

import mmap
import struct
from collections.abc import Callable, Mapping
from pathlib import Path

_U32, _U64 = struct.Struct("<I").unpack_from, struct.Struct("<Q").unpack_from
_POSE = 7 * 8

Skip = Callable[[mmap.mmap, int], int]  # from the offset of a record to that of the next


def check_whole(folder: Path, parameter_counts: Mapping[int, int]) -> None:
    """Raise ValueError unless each file holds all the records that it announces. Lens models are keyed by id."""
    skips: dict[str, Skip] = {
        "cameras.bin": lambda data, at: at + 24 + 8 * parameter_counts[_U32(data, at + 4)[0]],
        "images.bin": _skip_image,
        "points3D.bin": lambda data, at: at + 51 + 8 * _U64(data, at + 43)[0],
        "rigs.bin": _skip_rig,
        "frames.bin": lambda data, at: at + 12 + _POSE + 16 * _U32(data, at + 8 + _POSE)[0],
    }
    for name, skip in skips.items():
        if (folder / name).is_file() and not _is_whole(folder / name, skip):
            raise ValueError(f"{name} is cut short, damaged or from a newer COLMAP")


def _is_whole(path: Path, skip: Skip) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at = 8
            for _ in range(_U64(data)[0]):
                at = skip(data, at)
            return at <= len(data)
    except (struct.error, LookupError, OverflowError, ValueError):
        return False


def _skip_image(data: mmap.mmap, at: int) -> int:
    name_end = data.find(b"\0", at + 8 + _POSE)
    if name_end < 0:
        raise ValueError("the name has no end")
    return name_end + 9 + 24 * int(_U64(data, name_end + 1)[0])


def _skip_rig(data: mmap.mmap, at: int) -> int:
    (sensors,) = _U32(data, at + 4)
    at += 16 if sensors else 8
    for _ in range(sensors - 1):
        has_pose = data[at + 8]
        at += 9 + _POSE * has_pose
    return at
