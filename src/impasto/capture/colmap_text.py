"""Tidies a text model into the narrow form that pycolmap reads correctly.

Other programs' exports have spaces in names, no keypoint lines, sizes such as `40.0` and tracks that lead nowhere.
pycolmap cuts such names short and drops such images without a word.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from impasto.errors import ImpastoError


def count_images(folder: Path) -> int:
    return sum(map(bool, _tidied(folder / "images.txt", _image)))


def write_tidy_copy(folder: Path, destination: Path) -> None:
    """Copy a model without its keypoints and tracks, and with its image names percent-encoded."""
    records = {
        name: list(filter(None, _tidied(folder / name, tidy))) if (folder / name).is_file() else []
        for name, tidy in (("cameras.txt", _camera), ("images.txt", _image), ("points3D.txt", _point))
    }
    listed = {camera.split()[0] for camera in records["cameras.txt"]}
    if missing := {image.split()[-2] for image in records["images.txt"]} - listed:
        fault = f"lacks camera {min(missing, key=int)}, which images.txt uses" if listed else "lists no cameras"
        raise ImpastoError(f"{folder / 'cameras.txt'} {fault}. Copy it again, or export the model anew.")
    for name, lines in records.items():
        (destination / name).write_text("".join(lines))


def _tidied(path: Path, tidy: Callable[[str], str]) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(map(str.strip, lines), start=1):
            if line and not line.startswith("#"):
                try:
                    yield tidy(line)
                except (ValueError, OverflowError) as error:
                    raise ImpastoError(
                        f"{path}, line {number}, is not in COLMAP's text format ({error}).\n"
                        "Correct the line, or export the model again as UTF-8 text."
                    ) from error


def _camera(line: str) -> str:
    camera_id, model, width, height, *parameters = line.split()
    return _record(int(camera_id), model, int(float(width)), int(float(height)), *map(float, parameters))


def _image(line: str) -> str:
    # Keypoint lines are told by their content, as some exporters leave them out. A name never ends in a bare number.
    fields = line.split()
    if len(fields) % 3 == 0 and fields[-1].removeprefix("-").isdecimal():
        return ""
    image_id, qw, qx, qy, qz, x, y, z, camera_id, name = line.split(maxsplit=9)
    return _record(int(image_id), *map(float, (qw, qx, qy, qz, x, y, z)), int(camera_id), quote(name)) + "\n"


def _point(line: str) -> str:
    point_id, x, y, z, red, green, blue = line.split(maxsplit=7)[:7]
    position = float(x), float(y), float(z)
    if not all(map(math.isfinite, position)):
        return ""
    return _record(int(point_id), *position, *(int(float(level)) for level in (red, green, blue)), 0)


def _record(*fields: object) -> str:
    return " ".join(map(str, fields)) + "\n"
