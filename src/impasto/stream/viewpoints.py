"""The cameras by which a stream is judged."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from impasto.camera import Camera
from impasto.model import Model

_NEIGHBOURS = 3
_GUESSES, _GUESSED_SIDE = 64, 512
_DISTANCES = 0.7, 1.5, 3.0, 5.0  # from the middle of the splats, over their median distance from it


def cameras_between(cameras: Sequence[Camera], scale: float, count: int, random: np.random.Generator) -> list[Camera]:
    """Evenly along the list, each moved up to half way to a neighbour, since viewers do not stand where photos did.

    `scale` is the distance that sets two cameras as far apart as a turn of a radian does.
    """
    places = np.array([[*camera.position / scale, *camera.rotation[1:].flat] for camera in cameras])
    nearest = KDTree(places).query(places, k=list(range(1, min(1 + _NEIGHBOURS, len(cameras)) + 1)))[1]
    between = []
    for index in ((np.arange(count) + random.random()) * len(cameras) / count).astype(int):
        camera, other, share = cameras[index], cameras[random.choice(nearest[index])], random.uniform(0, 0.5)
        turn = Rotation.from_matrix(other.rotation @ camera.rotation.T).as_rotvec()
        rotation = Rotation.from_rotvec(share * turn).as_matrix() @ camera.rotation
        between.append(_posed(camera, rotation, camera.position + share * (other.position - camera.position)))
    return between


def guessed_cameras(model: Model) -> list[Camera]:
    """From all round, near and far, looking at the middle of the splats."""
    means = np.array(model.frame.origin) + model.frame.scale * model.splats["means"].detach().double().cpu().numpy()
    middle = np.nanmedian(means, axis=0)
    radius = float(np.nanmedian(np.linalg.norm(means - middle, axis=1))) or model.frame.scale
    side, focal = _GUESSED_SIDE, _GUESSED_SIDE / 2 / math.tan(math.radians(30))
    lens = Camera(side, side, focal, focal, side / 2, side / 2, np.eye(4))
    rotations = Rotation.from_quat(np.random.default_rng(0).normal(size=(_GUESSES, 4))).as_matrix()
    distances = radius * np.resize(_DISTANCES, _GUESSES)
    return [
        _posed(lens, turn, middle - turn[2] * distance) for turn, distance in zip(rotations, distances, strict=True)
    ]


def _posed(lens: Camera, rotation: np.ndarray, position: np.ndarray) -> Camera:
    cam_from_world = np.eye(4)
    cam_from_world[:3, :3] = rotation
    return replace(lens, cam_from_world=cam_from_world).moved_to(position)
