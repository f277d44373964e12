"""Our own model file, which holds any kind of splat exactly."""

from pathlib import Path

from impasto.errors import ImpastoError
from impasto.formats.container import Container
from impasto.formats.description import Description
from impasto.model import Model

_MODEL = Container("model", version=1, remedy="Copy it again, or name another model.")


def write_model_file(model: Model, path: Path) -> None:
    _MODEL.write(path, model.splats.fields(), **Description.of(model).to_json())


def read_model_file(path: Path) -> Model:
    fields, header = _MODEL.read(path)
    try:
        return Description.from_json(header).model(fields)
    except (ImpastoError, TypeError, ValueError) as error:
        raise _MODEL.damaged(path, error) from error
