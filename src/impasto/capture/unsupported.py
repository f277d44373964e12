"""Says what a capture is when it is of a kind that cannot be read."""

from pathlib import Path
from typing import NoReturn

from impasto.capture.photo import photos_in
from impasto.errors import ImpastoError

_MASK_FOLDERS = ("masks", "mask", "dynamic_masks")
_VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm")


def refuse_masks_in(folder: Path) -> None:
    """Ignoring masks would train on the very pixels that the user meant to leave out."""
    for masks in (folder / name for name in _MASK_FOLDERS):
        if any(masks.glob("[!.]*")):
            raise ImpastoError(f"{masks} holds masks, which are not supported. Rename it to train on whole photos.")


def refuse(path: Path) -> NoReturn:
    """Explain a path at which no reader found anything."""
    if not path.exists():
        raise ImpastoError(f"{path} does not exist. Give the folder of a COLMAP, transforms.json or DTU capture.")
    names = {file.name.lower() for file in (path.iterdir() if path.is_dir() else [path])}
    if "poses_bounds.npy" in names:
        problem = "is an LLFF capture (poses_bounds.npy), which is not supported"
    elif photos_in(path) or photos_in(path / "images"):
        problem = "has photos, but neither a COLMAP model (cameras and images, .bin or .txt) nor a transforms.json"
    elif any(name.endswith(_VIDEO_SUFFIXES) for name in names):
        problem = "is video, which has no cameras and has to be cut into frames"
    else:
        raise ImpastoError(
            f"{path} is not a capture. Give a folder that holds sparse/0 and images, or transforms.json."
        )
    raise ImpastoError(
        f"{path} {problem}.\nSolve the cameras with COLMAP, and give the folder that holds sparse/0 and images."
    )
