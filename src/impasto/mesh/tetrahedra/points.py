"""The corners of the tetrahedra: the centre of each splat that matters, and the corners of its box."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from impasto.mesh.depth_maps import camera_of
from impasto.mesh.surface import Floats
from impasto.mesh.tetrahedra.field import OpacityField
from impasto.primitives.base import MIN_ALPHA
from impasto.primitives.ray_gaussian import filtered

DEVIATIONS = 3  # from a splat's centre to the sides of its box
_OFFSETS = DEVIATIONS * np.array([(0, 0, 0), *product((-1, 1), repeat=3)])
_JITTER = 1e-6  # the corners of a box lie on one sphere, which leaves their Delaunay cells undecided


class Points(NamedTuple):
    """In the model's own frame, and in an order in which neighbours follow one another."""

    places: Floats  # [N, 3]
    reaches: Floats  # [N]: half of the longest side of its splat's box
    is_inside: NDArray[np.bool_]  # [N]


def choose_points(field: OpacityField, max_points: int) -> Points:
    """Of as many splats as fit, the points that some view sees."""
    boxes, reaches = _boxes(field, max_points // len(_OFFSETS))
    places = boxes.reshape(-1, 3)
    order = KDTree(places, leafsize=4, balanced_tree=False, compact_nodes=False).indices
    sides = field.sides(torch.from_numpy(places[order]).float().to(field.solids.device))
    is_inside, is_outside = (side.cpu().numpy() for side in sides)
    is_seen = is_inside | is_outside
    return Points(places[order[is_seen]], reaches[order[is_seen] // len(_OFFSETS)], is_inside[is_seen])


def _boxes(field: OpacityField, most: int) -> tuple[Floats, Floats]:
    """Points [S, 9, 3] and reaches [S] of the splats that can hide the most of a view, by opacity and solid angle."""
    model = field.solids
    splats = model.splats.to("cpu").fields(["means", "quats", "opacity_logits", "log_scales", "log_filters"])
    scales, share = filtered(splats)
    opacities = (splats["opacity_logits"].sigmoid() * share).flatten().numpy()
    means, quats, deviations = (field.double().numpy() for field in (splats["means"], splats["quats"], scales))
    is_drawn = np.isfinite(np.hstack([means, quats, deviations])).all(axis=1) & quats.any(axis=1)
    rows = np.flatnonzero(is_drawn & (opacities > MIN_ALPHA))

    eyes = KDTree([model.frame.own_camera(camera_of(view)).position for view in field.views])
    areas = np.sort(deviations[rows], axis=1)[:, 1:].prod(axis=1)
    worth = opacities[rows] * areas / (areas + eyes.query(means[rows])[0] ** 2)
    rows = rows[np.argsort(-worth, kind="stable")[:most]]

    axes = Rotation.from_quat(np.roll(quats[rows], -1, axis=1)).as_matrix() if len(rows) else np.empty((0, 3, 3))
    places = means[rows, None] + (_OFFSETS * deviations[rows, None]) @ axes.transpose(0, 2, 1)
    places += np.random.default_rng(0).uniform(-_JITTER, _JITTER, places.shape)
    return places, DEVIATIONS * deviations[rows].max(axis=1)
