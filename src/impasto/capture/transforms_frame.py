"""The lens and pose of one frame of a transforms.json, in any of its dialects.

A mistake in the frame is a ValueError or TypeError, to which the reader adds the file and the frame's name.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from impasto.capture.lens import Calibration
from impasto.capture.photo import stored_size

Frame = dict[str, Any]  # a frame's own keys, over those at the top level of its file

_PERSPECTIVE_MODELS = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
_OTHER_PROJECTIONS = ("latlong", "equirectangular", "orthographic")


def read_pose(frame: Frame) -> NDArray[np.float64]:
    """cam_from_world [4, 4] with COLMAP's axes, from the file's world_from_cam with OpenGL's."""
    matrix = np.array(frame.get("transform_matrix", ()), np.float64)
    if matrix.shape not in ((4, 4), (3, 4)) or not np.isfinite(matrix).all():
        raise ValueError("transform_matrix must be 4 rows of 4 finite numbers")
    if not np.allclose(matrix[3:, :3], 0, atol=1e-4):
        raise ValueError("transform_matrix must be nested by rows, with the position in the last column")
    axes, position = matrix[:3, :3] * (1, -1, -1), matrix[:3, 3]
    if np.linalg.det(axes) <= 0:
        raise ValueError("transform_matrix is mirrored or flat, and so is not a rotation")
    # Take the nearest rotation, since Blender exports a camera's scale with it.
    left, _, right = np.linalg.svd(axes)
    cam_from_world = np.eye(4)
    cam_from_world[:3, :3] = (left @ right).T
    cam_from_world[:3, 3] = -cam_from_world[:3, :3] @ position
    return cam_from_world


def read_calibration(frame: Frame, photo: Path) -> Calibration:
    """The lens in COLMAP's terms. The photo is opened only if the frame does not give its size."""
    has_size = "w" in frame and "h" in frame
    width, height = (round(_number(frame, key)) for key in "wh") if has_size else stored_size(photo)
    fx, fy = _focal_length(frame, "x", width), _focal_length(frame, "y", height)
    fx, fy = fx or fy, fy or fx
    if min(width, height, fx, fy) <= 0:
        raise ValueError("it needs a positive size, and a focal length as fl_x, camera_angle_x or x_fov")
    centre = _number(frame, "cx", width / 2), _number(frame, "cy", height / 2)
    model, coefficients = _distortion(frame)
    return Calibration(model, width, height, (fx, fy, *centre, *coefficients))


def _focal_length(frame: Frame, axis: str, side: int) -> float:
    """In pixels, or 0 if it is not given. The keys are tried in instant-ngp's order."""
    angle = math.radians(_number(frame, f"{axis}_fov"))
    if not angle and (focal_length := _number(frame, f"fl_{axis}")):
        return focal_length
    angle = angle or _number(frame, f"camera_angle_{axis}")
    if not 0 <= angle < math.pi:
        raise ValueError(f"the field of view is impossible; camera_angle_{axis} is in radians, {axis}_fov in degrees")
    return side / (2 * math.tan(angle / 2)) if angle else 0


def _distortion(frame: Frame) -> tuple[str, tuple[float, ...]]:
    """The COLMAP model that means the same as the frame's coefficients, and those coefficients in its order."""
    listed = dict(zip(("k1", "k2", "k3", "k4", "p1", "p2"), frame.get("distortion_params", ()), strict=False))
    k1, k2, k3, k4, k5, k6, p1, p2 = (
        _number(frame | listed, key) for key in ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2")
    )
    model = next(filter(frame.get, _OTHER_PROJECTIONS), frame.get("camera_model", "OPENCV"))
    if model == "OPENCV_FISHEYE" or frame.get("is_fisheye"):
        return "OPENCV_FISHEYE", (k1, k2, k3, k4)
    if model not in _PERSPECTIVE_MODELS:
        raise ValueError(f"{model} cameras are not supported, only perspective ones and OPENCV_FISHEYE")
    if k4 and model != "FULL_OPENCV":
        raise ValueError("k4 means different things to different tools; calibrate without it, or undistort the photos")
    coefficients = (k1, k2, p1, p2, k3, k4, k5, k6)
    return ("FULL_OPENCV", coefficients) if any(coefficients) else ("PINHOLE", ())


def _number(frame: Frame, key: str, default: float = 0) -> float:
    try:
        value = float(frame.get(key, default))
    except (ValueError, TypeError):
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{key} is {frame[key]!r}, which is not a finite number")
    return value
