"""What a capture holds and what looks wrong with it, to be read before time is spent on training."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from impasto.camera import Camera
from impasto.capture.capture import Capture, View
from impasto.capture.spread import Spread
from impasto.capture.survey import name_some

_FEW_VIEWS = 10
_FEW_POINTS = 100
_POINTS_SAMPLED = 2000


@dataclass(frozen=True)
class Report:
    """Plain values only, so that `dataclasses.asdict` gives JSON."""

    format: str
    views: int
    train_views: int
    test_views: int
    points: int
    sizes: dict[str, int]  # the number of views at each loaded size, such as "399 x 265"
    lenses: dict[str, int]  # the number of views with each lens model, by COLMAP's name
    has_alpha: bool
    masks: str | None  # where the object masks are, if there are any: "alpha" or "files"
    warnings: tuple[str, ...]


def describe(capture: Capture) -> Report:
    """Summarise a capture without decoding its photos. The warnings include those from loading it."""
    views = capture.views
    mask = views[0].mask_source
    return Report(
        format=capture.format,
        views=len(views),
        train_views=len(capture.train),
        test_views=len(capture.test),
        points=len(capture.points),
        sizes=dict(Counter(f"{view.camera.width} x {view.camera.height}" for view in views).most_common()),
        lenses=dict(Counter(view.lens.calibration.model for view in views).most_common()),
        has_alpha=capture.has_alpha,
        masks=None if mask is None else "alpha" if mask.in_photo else "files",
        warnings=(*capture.warnings, *_camera_warnings(capture), *_point_warnings(views, capture.points)),
    )


def _camera_warnings(capture: Capture) -> list[str]:
    warnings = []
    if len(capture.train) < _FEW_VIEWS:
        warnings.append(f"Training has too few views ({len(capture.train)}) to look right from anywhere else.")
    views, spread = capture.views, Spread(capture.views)
    if len(views) > 1 and not spread.distances.any():
        warnings.append("All cameras are in one place, so depth cannot be recovered. Move between photos.")
    elif outlying := [views[i].name for i in np.flatnonzero(spread.outlying)]:
        warnings.append(f"Some cameras are far from all the others, and may be misplaced: {name_some(outlying)}.")
    return warnings


def _point_warnings(views: tuple[View, ...], points: NDArray[np.float64]) -> list[str]:
    if not len(points):
        return ["There are no points, so training starts from random ones."]
    if len(points) < _FEW_POINTS:
        return [f"There are too few points ({len(points)}) for a good start. Check that the cameras were solved well."]
    # In a large scene a camera can miss the whole sample, so all points are tried before it is accused.
    sample = points[:: len(points) // _POINTS_SAMPLED + 1]
    if blind := [view.name for view in views if not (_sees_any(view.camera, sample) or _sees_any(view.camera, points))]:
        return [
            f"{len(blind)} of {len(views)} cameras see none of the points: {name_some(blind, 5)}. "
            "Check that the poses and points share one frame."
        ]
    return []


def _sees_any(camera: Camera, points: NDArray[np.float64]) -> bool:
    x, y, z = camera.rotation @ (points - camera.position).T
    column, row = camera.fx * x + camera.cx * z, camera.fy * y + camera.cy * z  # both times z
    return bool(((column > 0) & (column < camera.width * z) & (row > 0) & (row < camera.height * z)).any())
