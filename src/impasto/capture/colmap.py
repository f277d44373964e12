"""The reader of COLMAP captures."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from impasto.capture import bridge, colmap_text
from impasto.capture.dtu_masks import is_scan
from impasto.capture.photo import photos_in
from impasto.capture.points import read_ply
from impasto.capture.survey import Shot, Survey, match_photos, name_some
from impasto.capture.unsupported import refuse_masks_in
from impasto.errors import ImpastoError

# Where the mapper, the undistorter, nerfstudio and instant-ngp leave models. The earlier wins a tie.
_PLACES = ("sparse", "sparse/*", "[0-9]*", "colmap/sparse/*", "dense/sparse", "dense/*/sparse", "colmap_text", "text")


def find_models(folder: Path) -> list[Path]:
    """The folder itself if it is a model, and otherwise the models in it."""
    if _is_model(folder):
        return [folder]
    return [path for place in _PLACES for path in sorted(folder.glob(place)) if _is_model(path)]


def read_colmap(models: list[Path], images: str | None) -> Survey:
    """Read the model that places the most photos: the first is often a fragment, and no two share a frame."""
    folder = max(models, key=_count_images) if len(models) > 1 else models[0]
    photo_folder = _find_photo_folder(folder, images)
    model = _read_model(folder)
    scan_folder = photo_folder.parent if is_scan(photo_folder.parent, model.lenses) else None
    if scan_folder is None:
        refuse_masks_in(photo_folder.parent)

    names = [name.replace("\\", "/") for name in model.names]
    photos, warnings = match_photos({name: photo_folder / name for name in names}, folder)
    shots = [
        Shot(name, photos[name], lens, cam_from_world)
        for name, lens, cam_from_world in zip(names, model.lenses, model.cams_from_world, strict=True)
        if name in photos
    ]
    if sum(other.parent == folder.parent for other in models) > 1:
        warnings.append(f"There are several separate models; only the largest, {folder}, is used.")
    if unplaced := _unplaced(set(photos.values())):
        warnings.append(
            f"COLMAP placed {len(photos)} of {len(photos) + len(unplaced)} photos, and not {name_some(unplaced)}."
        )
    return Survey("colmap", shots, model.points, warnings, scan_folder=scan_folder)


def _is_model(folder: Path) -> bool:
    return _is_binary(folder) or ((folder / "cameras.txt").is_file() and (folder / "images.txt").is_file())


def _is_binary(folder: Path) -> bool:
    return (folder / "cameras.bin").is_file() and (folder / "images.bin").is_file()


def _count_images(folder: Path) -> int:
    if not _is_binary(folder):
        return colmap_text.count_images(folder)
    with (folder / "images.bin").open("rb") as file:
        return int.from_bytes(file.read(8), "little")


def _find_photo_folder(model: Path, images: str | None) -> Path:
    """The nearest one, so that an undistorted model is paired with its own undistorted photos."""
    # The 3DGS conversion script keeps the original model in distorted/sparse/0, and its photos in input.
    name = images or ("input" if "distorted" in model.parts[-3:-1] else "images")
    for folder in (model, *model.parents[:3]):
        if (folder / name).is_dir():
            return folder / name
    raise ImpastoError(f"There is no folder '{name}' beside the model {model}. Name the photos' folder with --images.")


def _read_model(folder: Path) -> bridge.ColmapModel:
    if not _is_binary(folder):
        with TemporaryDirectory() as copy:
            colmap_text.write_tidy_copy(folder, Path(copy))
            model = bridge.read_model(Path(copy), source=folder)
        model = replace(model, names=[unquote(name) for name in model.names])
    elif (folder / "points3D.bin").is_file():
        model = bridge.read_model(folder, source=folder)
    else:
        raise ImpastoError(f"{folder / 'points3D.bin'} is missing. Copy the whole model, or export it again.")
    ply = folder / "points3D.ply"
    return replace(model, points=read_ply(ply)) if not len(model.points.positions) and ply.is_file() else model


def _unplaced(placed: set[Path]) -> list[str]:
    """The names of the photos that lie among those in the model, but are not in it."""
    folders = sorted({path.parent for path in placed})
    return [path.name for folder in folders for path in photos_in(folder) if path not in placed]
