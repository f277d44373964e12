"""The reader of transforms.json captures: NeRF-synthetic, D-NeRF, instant-ngp and nerfstudio."""

import json
import os
import posixpath
from pathlib import Path
from typing import Any

from impasto.capture import bridge
from impasto.capture.photo import find_photo
from impasto.capture.points import Points, read_ply
from impasto.capture.survey import Shot, Survey, match_photos, name_some
from impasto.capture.transforms_frame import Frame, read_calibration, read_pose
from impasto.capture.unsupported import refuse_masks_in
from impasto.errors import ImpastoError

Document = dict[str, Any]

_TRAIN, _TEST, _VALIDATION = "transforms_train.json", "transforms_test.json", "transforms_val.json"


def find_transforms(path: Path) -> Path | None:
    """The file that lists the training frames, given it or its folder."""
    candidates = [path] if path.suffix.lower() == ".json" else []
    return next(filter(Path.is_file, [*candidates, path / _TRAIN, path / "transforms.json"]), None)


def read_transforms(file: Path, images: str | None) -> Survey:
    folder = file.parent
    document = _read_document(file)
    frames, held_out = _split_frames(file, document)
    _refuse_masks(file, frames)

    photos, warnings = match_photos(_photo_paths(folder, list(frames), images), file)
    poses, calibrations = {}, {}
    for name, photo in photos.items():
        try:
            poses[name] = read_pose(frames[name])
            # Intrinsics describe the listed photo, even when a reduced copy is read in its place.
            calibrations[name] = read_calibration(frames[name], find_photo(folder / name) or photo)
        except (ValueError, TypeError) as error:
            raise ImpastoError(f"{file}, frame {name}: {error}.\nCorrect the file or export it again.") from error
    distinct = list(dict.fromkeys(calibrations.values()))
    lenses = dict(zip(distinct, bridge.solve_lenses(distinct, file), strict=True))

    points = Points()
    if "ply_file_path" in document:
        ply = folder / _relative_name(document["ply_file_path"], folder)
        if ply.is_file():
            points = read_ply(ply)
        else:
            warnings.append(f"The point cloud {ply} is missing.")
    if len({str(frame.get("time")) for frame in frames.values()}) > 1:
        warnings.append("The frames have times, which are ignored: whatever moves will blur.")

    names = {name: _with_extension(name, photo) for name, photo in photos.items()}
    shots = [Shot(names[name], photos[name], lenses[calibrations[name]], poses[name]) for name in photos]
    own_split = None if held_out is None else frozenset(names[name] for name in held_out if name in photos)
    return Survey("transforms", shots, points, warnings, own_split)


def _read_document(file: Path) -> Document:
    try:
        document = json.loads(file.read_bytes())
    except ValueError as error:
        raise ImpastoError(f"{file} is not valid JSON ({error}). Correct it or export it again.") from error
    frames = document.get("frames") if isinstance(document, dict) else None
    if not isinstance(frames, list) or not all(isinstance(frame, dict) and frame.get("file_path") for frame in frames):
        raise ImpastoError(f"{file} needs a list 'frames', with a 'file_path' in each. Is it a transforms.json?")
    return _without_nulls(document)


def _frames(file: Path, document: Document) -> dict[str, Frame]:
    """The frames by name, each with the top-level keys that it does not set itself."""
    frames = {}
    for frame in document["frames"]:
        name = _relative_name(frame["file_path"], file.parent)
        if name in frames:
            raise ImpastoError(f"{file} lists {name} twice. Remove one of the two frames.")
        frames[name] = document | _without_nulls(frame)
    return frames


def _split_frames(file: Path, document: Document) -> tuple[dict[str, Frame], set[str] | None]:
    """The frames to load, and the names of those held out if the capture says which."""
    frames = _frames(file, document)
    if file.name == _TRAIN and (
        test_file := next(filter(Path.is_file, map(file.with_name, (_TEST, _VALIDATION))), None)
    ):
        test_frames = _frames(test_file, _read_document(test_file))
        return test_frames | frames, test_frames.keys() - frames.keys() or None

    train, validation, test = (
        {_relative_name(path, file.parent) for path in document.get(f"{part}_filenames", ())}
        for part in ("train", "val", "test")
    )
    if unknown := sorted((train | validation | test) - frames.keys()):
        raise ImpastoError(f"{file} splits photos that have no frame: {name_some(unknown, 3)}. Correct its lists.")
    if not (train or validation or test):
        return frames, None
    train = train or frames.keys() - validation - test
    test = (test or validation or set(frames)) - train
    return {name: frame for name, frame in frames.items() if name in train or name in test}, test or None


def _refuse_masks(file: Path, frames: dict[str, Frame]) -> None:
    if any("mask_path" in frame for frame in frames.values()):
        raise ImpastoError(f"{file} has masks, which are not supported. Remove 'mask_path' to train on whole photos.")
    for folder in {(file.parent / name).parent for name in frames}:
        if mask := next(folder.glob("dynamic_mask_*.png"), None):
            raise ImpastoError(f"{mask} is a mask, and masks are not supported. Remove them to train on whole photos.")
    refuse_masks_in(file.parent)


def _photo_paths(folder: Path, names: list[str], images: str | None) -> dict[str, Path]:
    """Where each photo should be. A folder of reduced copies stands in for the one that holds all the originals."""
    if images is None or not names:
        return {name: folder / name for name in names}
    originals = posixpath.commonpath([posixpath.dirname(name) for name in names])
    return {name: folder / images / Path(name).relative_to(originals) for name in names}


def _with_extension(name: str, photo: Path) -> str:
    """The listed name, completed if it was listed without an extension."""
    return name + photo.suffix if posixpath.basename(name) == photo.stem else name


def _relative_name(listed: object, folder: Path) -> str:
    """One spelling for a path that may be absolute, be led by `./` or have been written on Windows."""
    return Path(os.path.relpath(folder / str(listed).replace("\\", "/"), folder)).as_posix()


def _without_nulls(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
