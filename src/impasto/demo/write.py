"""Photographs the still life from all round, and saves it as a COLMAP capture."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from impasto.demo.shapes import Floats, transform, unit, vector
from impasto.demo.tracer import trace

_TARGET = vector((0, 0, 0.1))
# Five samples in each pixel, no two in one row or column, so that edges at any angle are smooth.
_SAMPLES = ((0.1, 0.3), (0.3, 0.7), (0.5, 0.1), (0.7, 0.5), (0.9, 0.9))
_POINT_RAYS = 8000  # about half hit something


def write_scene(folder: Path, *, views: int = 40, width: int = 240, height: int = 180) -> None:
    """Write `images` and a text model in `sparse/0`. The same arguments always give the same files."""
    photos, model = folder / "images", folder / "sparse" / "0"
    photos.mkdir(parents=True, exist_ok=True)
    model.mkdir(parents=True, exist_ok=True)

    focal_length = 1.15 * max(width, height)
    pixel_rays = _pixel_rays(width, height, focal_length)
    random = np.random.default_rng(0)
    poses: list[str] = []
    points: list[str] = []
    for index in range(views):
        name = f"{index:03}.png"
        eye, rotation = _pose(index, views)
        rays = transform(rotation.T, pixel_rays)
        colours, distances = trace(eye, rays)

        pixels = colours.reshape(3, len(_SAMPLES), height, width).mean(axis=1)
        Image.fromarray(_to_bytes(pixels).transpose(1, 2, 0)).save(photos / name, compress_level=1)
        quaternion_wxyz = np.roll(Rotation.from_matrix(rotation).as_quat(), 1)
        poses.append(_line(index + 1, *quaternion_wxyz, *(-rotation @ eye).flat, 1, name) + "\n")

        chosen = np.unique(random.integers(len(distances), size=_POINT_RAYS // views + 1))
        chosen = chosen[np.isfinite(distances[chosen])]
        positions = eye + distances[chosen] * rays[:, chosen]
        for xyz, rgb in zip(positions.T, _to_bytes(colours[:, chosen]).T, strict=True):
            points.append(_line(len(points) + 1, *xyz, *rgb, 0))

    camera = _line(1, "PINHOLE", width, height, focal_length, focal_length, width / 2, height / 2)
    (model / "cameras.txt").write_text(camera)
    (model / "images.txt").write_text("".join(poses))
    (model / "points3D.txt").write_text("".join(points))


def _pixel_rays(width: int, height: int, focal_length: float) -> Floats:
    """[3, samples x height x width] in the camera's frame: x right, y down, z forward."""
    x, y, z = np.meshgrid(np.arange(width) - width / 2, np.arange(height) - height / 2, focal_length)
    rays = np.stack([(x + across, y + down, z) for across, down in _SAMPLES], axis=1)
    return unit(rays.astype(np.float32).reshape(3, -1))


def _pose(index: int, views: int) -> tuple[Floats, Floats]:
    """The eye [3, 1], and the rotation from world to camera [3, 3].

    Views circle the table once, bobbing up and down so that it is seen from many heights.
    """
    azimuth = math.tau * index / views - 1.2
    elevation = math.radians(35 + 16 * math.sin(2.4 * index))
    outwards = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(elevation)]) * math.cos(elevation)
    right = np.array([-math.sin(azimuth), math.cos(azimuth), 0])
    rotation = np.array([right, np.cross(-outwards, right), -outwards], np.float32)
    return _TARGET + vector(4.7 * outwards), rotation


def _to_bytes(colours: Floats) -> NDArray[np.uint8]:
    return (255 * colours).round().astype(np.uint8)


def _line(*fields: object) -> str:
    return " ".join(map(str, fields)) + "\n"
