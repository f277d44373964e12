"""Recognises DTU's scans, whose masks outline the object without saying that the rest of the photo is empty."""

from pathlib import Path

from impasto.capture.dtu import find_projections
from impasto.capture.lens import Lens
from impasto.capture.mask import Mask
from impasto.capture.photo import Photo, photos_in
from impasto.capture.survey import Shot

_FOCAL_LENGTH = 2892  # pixels; one camera took every scan


def is_scan(folder: Path, lenses: list[Lens]) -> bool:
    """Whether a COLMAP capture is one of DTU's.

    Pixels alone cannot tell: tools that remove a background also leave it under the alpha, and mean it to be empty.
    """
    return find_projections(folder) is not None or all(map(_is_dtu_lens, lenses))


def find_masks(
    folder: Path, shots: list[Shot], photos: list[Photo], in_alpha: bool
) -> tuple[list[Mask] | None, list[str]]:
    """A scan's masks, in step with its photos in name order, and any warnings."""
    if in_alpha:
        return [Mask(photo, in_photo=True) for photo in photos], []
    files = photos_in(folder / "mask") or photos_in(folder / "masks")
    if not files:
        return None, []
    if len(files) != len(shots):
        return None, [f"{files[0].parent} has {len(files)} masks for {len(shots)} views, so none is used."]
    pairs = zip(files, shots, strict=True)  # by order, as the two are numbered with different padding
    return [Mask(Photo.measure(file, shot.lens.calibration), in_photo=False) for file, shot in pairs], []


def _is_dtu_lens(lens: Lens) -> bool:
    """Photos are 1600 x 1200, less whatever undistortion cropped."""
    camera = lens.pinhole
    return 1500 <= camera.width <= 1600 and 1125 <= camera.height <= 1200 and abs(camera.fx / _FOCAL_LENGTH - 1) < 0.01
