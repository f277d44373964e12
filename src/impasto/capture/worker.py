"""The child process that runs pycolmap; `bridge` is the other end, and says why there are two.

It is run as `python -m impasto.capture.worker JOB`, with the job's argument on stdin as JSON. It writes an .npz
archive to stdout, or else fails with the reason on the last line of stderr.
"""

import gc
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from numpy.typing import NDArray

from impasto.capture.colmap_binary import check_whole

Arrays = dict[str, Any]

_WARP_TOLERANCE = 0.01  # pixels by which interpolating a warp may miss the lens model
_MOST_WARP_CELLS = 1024


def read_model(folder: str) -> Arrays:
    lens_models = [each for each in pycolmap.CameraModelId.__members__.values() if each.name != "INVALID"]
    parameter_counts = {
        int(each): len(pycolmap.Camera.create_from_model_id(1, each, 1, 1, 1).params) for each in lens_models
    }
    check_whole(Path(folder), parameter_counts)
    model = pycolmap.Reconstruction(folder)
    images = [model.images[image_id] for image_id in sorted(model.reg_image_ids())]
    camera_ids, lens_indices = np.unique([image.camera_id for image in images], return_inverse=True)
    return {
        "names": [image.name for image in images],
        "poses": [_pose(image) for image in images],
        "lens_indices": lens_indices,
        **_lenses([model.cameras[camera_id] for camera_id in camera_ids]),
        **_points(model),
    }


def solve_lenses(calibrations: list[tuple[str, int, int, list[float]]]) -> Arrays:
    return _lenses([pycolmap.Camera(model=model, width=w, height=h, params=p) for model, w, h, p in calibrations])


def _pose(image: pycolmap.Image) -> NDArray[np.float64]:
    """cam_from_world [3, 4]. The quaternion is normalised, since text exports round it."""
    pose = image.cam_from_world()
    if not (pose.rotation.norm() > 0 and np.isfinite(pose.matrix()).all()):
        raise ValueError(f"image {image.image_id} has no valid pose")
    pose.rotation.normalize()
    return np.asarray(pose.matrix())


def _points(model: pycolmap.Reconstruction) -> Arrays:
    points = dict(model.points3D.items())
    ordered = [points[point_id] for point_id in sorted(points)]  # pycolmap's own order is that of a hash table
    return {
        "positions": np.array([point.xyz for point in ordered], np.float64).reshape(-1, 3),
        "colours": np.array([point.color for point in ordered], np.uint8).reshape(-1, 3),
    }


def _lenses(cameras: list[pycolmap.Camera]) -> Arrays:
    lenses, warps = [], {}
    for index, camera in enumerate(cameras):
        pinhole = _pinhole_for(camera)
        if pinhole is not camera:
            warps[f"warp{index}"] = _warp(camera, pinhole)
        focal_lengths = [pinhole.focal_length_x, pinhole.focal_length_y]
        centre = [pinhole.principal_point_x, pinhole.principal_point_y]
        calibration = [camera.model.name, camera.width, camera.height, camera.params.tolist()]
        lenses.append([calibration, [pinhole.width, pinhole.height, *focal_lengths, *centre]])
    return {"lenses": json.dumps(lenses), **warps}


def _pinhole_for(camera: pycolmap.Camera) -> pycolmap.Camera:
    """The camera to undistort to, which is the same object if there is nothing to undo."""
    if not camera.is_perspective():
        raise ValueError(f"{camera.model.name} cameras are not supported, only perspective and fisheye ones")
    if not (np.isfinite(camera.params).all() and min(camera.focal_length_x, camera.focal_length_y) > 0):
        raise ValueError(f"the {camera.model.name} parameters {camera.params_to_string()} describe no lens")
    if camera.is_perspective_fisheye():
        # No pinhole holds a whole fisheye image. Keeping the size and focal length keeps the middle, sharp.
        return pycolmap.undistort_camera(pycolmap.UndistortCameraOptions(min_scale=1, max_scale=1), camera)
    return camera if camera.is_undistorted() else pycolmap.undistort_camera(pycolmap.UndistortCameraOptions(), camera)


def _warp(camera: pycolmap.Camera, pinhole: pycolmap.Camera) -> NDArray[np.float32]:
    """The coarsest grid, in the form that `remap` takes, that follows the lens closely enough."""

    def in_photo(fractions: NDArray[np.float64]) -> NDArray[np.float64]:
        pixels = np.stack(np.meshgrid(fractions * pinhole.width, fractions * pinhole.height), axis=-1)
        rays = np.insert(pinhole.cam_from_img(pixels.reshape(-1, 2)), 2, 1, axis=1)
        return np.reshape(camera.img_from_cam(rays), pixels.shape)

    cells = 8
    while True:
        edges = np.linspace(0, 1, cells + 1)
        nodes, centres = in_photo(edges), in_photo((edges[:-1] + edges[1:]) / 2)
        if not np.isfinite(nodes).all():
            raise ValueError(f"the {camera.model.name} lens {camera.params_to_string()} cannot be undistorted")
        interpolated = (nodes[:-1, :-1] + nodes[:-1, 1:] + nodes[1:, :-1] + nodes[1:, 1:]) / 4
        if np.abs(interpolated - centres).max() <= _WARP_TOLERANCE or cells == _MOST_WARP_CELLS:
            return np.asarray(nodes / (camera.width, camera.height), np.float32)
        cells *= 2


if __name__ == "__main__":
    gc.disable()  # a model is an object for each point, and none is garbage
    jobs: dict[str, Callable[[Any], Arrays]] = {"model": read_model, "lenses": solve_lenses}
    archive = io.BytesIO()
    try:
        np.savez(archive, **jobs[sys.argv[1]](json.load(sys.stdin)))
    except Exception as error:  # pycolmap maps C++ exceptions to half a dozen unrelated types
        sys.exit(" ".join(str(error).split()))
    sys.stdout.buffer.write(archive.getvalue())
