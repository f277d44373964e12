"""From a path to a `Capture`: the steps that are the same for every format."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from impasto.camera import Camera
from impasto.capture.capture import Capture, View
from impasto.capture.colmap import find_models, read_colmap
from impasto.capture.dtu import find_projections, read_dtu
from impasto.capture.dtu_masks import find_masks
from impasto.capture.mask import Mask
from impasto.capture.photo import Photo
from impasto.capture.survey import Shot, Survey
from impasto.capture.transforms import find_transforms, read_transforms
from impasto.capture.unsupported import refuse
from impasto.errors import ImpastoError

_PHOTOS_CHECKED_FOR_ALPHA = 8  # each has to be decoded


def load_capture(
    path: str | os.PathLike[str],
    *,
    downscale: float = 1,
    longest_side: int | None = None,
    test_every: int | None = None,
    images: str | None = None,
) -> Capture:
    """Read the cameras and points of a capture. Its photos are decoded later, by `View.load`.

    Args:
        path: A capture's folder, a COLMAP model's folder, a transforms.json or a cameras.npz.
            In a folder with several of these, the earlier wins.
        downscale: Each side of the undistorted photos is divided by this, and rounded down.
        longest_side: If a side would still be longer than this, the smallest whole downscale that fits is used.
        test_every: Holds out views 0, N, 2N... in name order; 0 holds out none, and None a few.
            A capture's own split wins.
        images: The folder to read photos from in place of the usual one, such as a benchmark's `images_2`.
    """
    if not 1 <= downscale < math.inf:
        raise ImpastoError(f"--downscale is {downscale}, but must be 1 or more: 2 halves each side.")
    if longest_side is not None and longest_side < 1:
        raise ImpastoError(f"longest_side is {longest_side}, but must be 1 or more.")
    if test_every is not None and test_every < 0:
        raise ImpastoError(f"--test-every is {test_every}, but must be 0 or more: 8 holds out every eighth view.")

    path = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100, as photos lie beside a link, not its target
    survey = _survey(path, images)
    shots = sorted(survey.shots, key=lambda shot: shot.name)
    photos = [Photo.measure(shot.path, shot.lens.calibration) for shot in shots]
    sizes = [shot.lens.undistorted_size(*photo.size) for shot, photo in zip(shots, photos, strict=True)]
    if longest_side is not None and (longest := max(map(max, sizes))) // downscale > longest_side:
        downscale = longest // (longest_side + 1) + 1
    has_alpha, masks, mask_warnings = _alpha_and_masks(survey, shots, photos)
    views = [
        View(shot.name, _camera(shot, size, downscale), photo, shot.lens, has_alpha, mask)
        for shot, photo, size, mask in zip(shots, photos, sizes, masks, strict=True)
    ]

    if survey.held_out is not None:
        test_every, held_out = 0, survey.held_out
    else:
        test_every = _default_test_every(len(views)) if test_every is None else test_every
        held_out = frozenset(view.name for view in views[::test_every]) if test_every else frozenset()

    finite = np.isfinite(survey.points.positions).all(axis=1)
    return Capture(
        path=path,
        format=survey.format,
        train=tuple(view for view in views if view.name not in held_out),
        test=tuple(view for view in views if view.name in held_out),
        points=survey.points.positions[finite],
        point_colours=survey.points.colours[finite],
        warnings=(*survey.warnings, *mask_warnings, *_lens_warnings(views, expect_reduced=images is not None)),
        has_alpha=has_alpha,
        downscale=downscale,
        test_every=test_every,
        images=images,
    )


def _survey(path: Path, images: str | None) -> Survey:
    try:
        if models := find_models(path):
            return read_colmap(models, images)
        if file := find_transforms(path):
            return read_transforms(file, images)
        if file := find_projections(path):
            return read_dtu(file, images)
        refuse(path)
    except OSError as error:
        raise ImpastoError(f"{error.filename or path} cannot be read: {error.strerror}. Check the file.") from error


def _camera(shot: Shot, undistorted_size: tuple[int, int], downscale: float) -> Camera:
    width, height = (int(side / downscale) for side in undistorted_size)
    if min(width, height) < 1:
        raise ImpastoError(f"--downscale {downscale:g} leaves no pixels of {shot.path}. Use a smaller one.")
    return replace(shot.lens.pinhole.resized(width, height), cam_from_world=shot.cam_from_world)


def _alpha_and_masks(
    survey: Survey, shots: list[Shot], photos: list[Photo]
) -> tuple[bool, Sequence[Mask | None], list[str]]:
    """Whether the capture has transparency, each view's mask, and any warnings."""
    transparent = _first_transparent(photos)
    if survey.scan_folder is None:
        return transparent is not None, [None] * len(shots), []
    masks, warnings = find_masks(survey.scan_folder, shots, photos, in_alpha=transparent is not None)
    if transparent and transparent.hides_picture():
        warnings.append("This is a DTU scan, so alpha is taken as a mask for meshing, and whole photos are trained on.")
        transparent = None
    return transparent is not None, masks or [None] * len(shots), warnings


def _first_transparent(photos: list[Photo]) -> Photo | None:
    candidates = [photo for photo in photos if photo.has_alpha_channel]
    return next(filter(Photo.is_transparent, candidates[:: len(candidates) // _PHOTOS_CHECKED_FOR_ALPHA + 1]), None)


def _default_test_every(views: int) -> int:
    """Holds out 3 to 8 views, enough for an honest score, unless the capture is too small to spare them."""
    return 0 if views < 12 else math.ceil(views / min(max(views // 16, 3), 8))


def _lens_warnings(views: list[View], expect_reduced: bool) -> list[str]:
    warnings = []
    if any("FISHEYE" in view.lens.calibration.model for view in views):
        warnings.append("Fisheye photos are resampled to pinhole views, which leave out their rims.")
    for view in views:
        calibration, (width, height) = view.lens.calibration, view.photo.size
        if not expect_reduced and (width, height) != (calibration.width, calibration.height):
            warnings.append(
                f"Photos differ in size from their cameras, and are taken to be resized copies: {view.name} is "
                f"{width} x {height}, and was calibrated at {calibration.width} x {calibration.height}."
            )
            break
    return warnings
