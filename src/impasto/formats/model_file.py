"""Our own model file, which holds any kind of splat exactly."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.errors import ImpastoError
from impasto.formats.container import Container
from impasto.formats.description import Description
from impasto.model import Model

_MODEL = Container("model", version=2, remedy="Copy it again, or name another model.")
_CAMERA_SIZE = 6 + 16


def write_model_file(model: Model, path: Path) -> None:
    rows = [[c.width, c.height, c.fx, c.fy, c.cx, c.cy, *c.cam_from_world.flat] for c in model.cameras]
    cameras = torch.tensor(rows, dtype=torch.float64).view(len(rows), _CAMERA_SIZE)
    _MODEL.write(path, model.splats.fields() | {"cameras": cameras}, **Description.of(model).to_json())


def read_model_file(path: Path) -> Model:
    fields, header = _MODEL.read(path)
    try:
        cameras = tuple(map(_camera, fields.pop("cameras", ())))
        return replace(Description.from_json(header).model(fields), cameras=cameras)
    except (ImpastoError, OverflowError, TypeError, ValueError) as error:
        raise _MODEL.damaged(path, error) from error


def _camera(row: Tensor) -> Camera:
    width, height, fx, fy, cx, cy, *pose = row.tolist()
    return Camera(int(width), int(height), fx, fy, cx, cy, np.reshape(pose, (4, 4)))
