"""Our own model file, which holds any kind of splat exactly."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.errors import ImpastoError
from impasto.formats.container import Container
from impasto.formats.description import Description, options_from_json, options_to_json
from impasto.model import Model
from impasto.textures import PAINTERS, Texture

_MODEL = Container("model", version=3, remedy="Copy it again, or name another model.")
_CAMERA_SIZE = 6 + 16
_TEXTURE = "texture."  # before the name of each of its tensors


def write_model_file(model: Model, path: Path) -> None:
    rows = [[c.width, c.height, c.fx, c.fy, c.cx, c.cy, *c.cam_from_world.flat] for c in model.cameras]
    cameras = torch.tensor(rows, dtype=torch.float64).view(len(rows), _CAMERA_SIZE)
    tensors, header = model.splats.fields() | {"cameras": cameras}, Description.of(model).to_json()
    if model.texture:
        tensors |= {_TEXTURE + name: tensor for name, tensor in model.texture.tensors.items()}
        header["texture"] = options_to_json(model.texture.painter)
    _MODEL.write(path, tensors, **header)


def read_model_file(path: Path) -> Model:
    fields, header = _MODEL.read(path)
    try:
        cameras = tuple(map(_camera, fields.pop("cameras", ())))
        tensors = {name.removeprefix(_TEXTURE): fields.pop(name) for name in [*fields] if name.startswith(_TEXTURE)}
        is_textured = tensors or "texture" in header
        texture = Texture(options_from_json(header["texture"], PAINTERS, "textures"), tensors) if is_textured else None
        return replace(Description.from_json(header).model(fields), cameras=cameras, texture=texture)
    except KeyError as error:
        raise _MODEL.damaged(path, f"its header lacks {error}") from error
    except (ImpastoError, OverflowError, TypeError, ValueError) as error:
        raise _MODEL.damaged(path, error) from error


def _camera(row: Tensor) -> Camera:
    width, height, fx, fy, cx, cy, *pose = row.tolist()
    return Camera(int(width), int(height), fx, fy, cx, cy, np.reshape(pose, (4, 4)))
