"""Where training begins: the model's frame, and its first splats."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree

from impasto.camera import Camera
from impasto.capture import Capture
from impasto.capture.spread import Spread
from impasto.lanes.threads import thread_count
from impasto.model import Frame, Model
from impasto.raster.harmonics import CONSTANT_BASIS, rest_size
from impasto.table import Table
from impasto.training.random_points import random_points
from impasto.training.recipe import Recipe

Points = NDArray[np.float64]

ENOUGH_POINTS = 1000
# On a long walk the cameras' spread says little of the detail, and the near plane would grow to hide what they pass.
_MOST_NEARBY_DISTANCES = 8  # in a unit


def frame_of(capture: Capture) -> Frame:
    """Centred on the cameras, with their spread or their distance from the subject as the unit, whichever is larger.

    Percentiles stand in for extremes, so that a few misplaced cameras or points change nothing.
    """
    spread = Spread(capture.train)
    placed = np.flatnonzero(~spread.outlying)
    cameras, radius = [capture.train[i].camera for i in placed], 1.1 * np.percentile(spread.distances[placed], 95)
    if not len(capture.points) and not radius:
        return Frame(tuple(spread.middle.tolist()))
    subject = capture.points[:: len(capture.points) // 1000 + 1] if len(capture.points) else _focus(cameras, radius)
    distances = np.linalg.norm(spread.positions[placed[:: len(placed) // 100 + 1], None] - subject, axis=2)
    nearby = np.median(np.percentile(distances, 1, axis=1))
    unit = min(max(radius, np.median(distances)), _MOST_NEARBY_DISTANCES * nearby)
    return Frame(tuple(spread.middle.tolist()), float(unit) or 1.0)


def _focus(cameras: Sequence[Camera], spread: float) -> Points:
    """[1, 3]: the point nearest to all optical axes. If they do not converge, a guess some way ahead."""
    positions = np.array([camera.position for camera in cameras])
    forwards = np.array([camera.rotation[2] for camera in cameras])
    guess = (positions + 4 * spread * forwards).mean(axis=0)
    across = np.eye(3) - forwards[:, :, None] * forwards[:, None]
    pull = np.einsum("nij,nj->i", across, positions - guess) / len(cameras)
    focus = guess + np.linalg.solve(across.mean(axis=0) + 1e-3 * np.eye(3), pull)
    is_ahead = np.median(np.sum((focus - positions) * forwards, axis=1)) > 0.1 * spread
    return np.atleast_2d(focus if is_ahead else guess)


def first_splats(capture: Capture, frame: Frame, recipe: Recipe) -> Table:
    """One splat on each of the capture's points, and on random ones if it has few."""
    most = max(round(recipe.budget * recipe.start.budget_share), 1)
    rng = np.random.default_rng(recipe.seed)
    points = (capture.points - frame.origin) / frame.scale
    # Copies of a point would be each other's neighbours, and so start with no size. One oblique axis finds them.
    distinct = np.unique(points @ [1, np.e, np.pi], return_index=True)[1]
    kept = np.sort(rng.permutation(distinct)[:most])
    points, colours = points[kept], capture.point_colours[kept]
    missing = min(recipe.start.random_points, most) - len(points)
    if len(points) < ENOUGH_POINTS and missing > 0:
        whole_object = capture.has_alpha and recipe.start.whole_object
        more_points, more_colours = random_points(capture, frame, missing, rng, whole_object)
        points, colours = np.concatenate([points, more_points]), np.concatenate([colours, more_colours])

    neighbours = KDTree(points, balanced_tree=False).query(points, k=min(4, len(points)), workers=thread_count())[0]
    spacing = np.sqrt(np.square(neighbours).reshape(len(points), -1).sum(axis=1, keepdims=True) / 3).clip(1e-4, 1.0)
    sizes = torch.from_numpy(spacing * recipe.start.size).float()
    fields = recipe.primitive.start(sizes, torch.Generator().manual_seed(recipe.seed)) | {
        "means": torch.from_numpy(points),
        "opacity_logits": torch.full_like(sizes, recipe.start.opacity).logit(1e-6),
        "sh_dc": (torch.from_numpy(colours) / 255 - 0.5) / CONSTANT_BASIS,
        "sh_rest": torch.zeros(len(points), rest_size(recipe.sh_degree)),
    }
    return Model.from_fields(recipe.primitive, fields).splats
