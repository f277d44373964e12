"""Models on disk. A new format is a module here and an entry in `_FORMATS`."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from impasto.errors import ImpastoError
from impasto.formats.model_file import read_model_file, write_model_file
from impasto.formats.ply import read_ply, write_ply
from impasto.model import Model

__all__ = ["MODEL_NAME", "load_model", "save_model"]

MODEL_NAME = "model.safetensors"  # in a run folder


class _Format(NamedTuple):
    read: Callable[[Path], Model]
    write: Callable[[Model, Path], None]


def _read_stream(path: Path) -> Model:
    from impasto.stream.reader import read_stream  # streams build on this package

    return read_stream(path)


def _write_stream(model: Model, path: Path) -> None:
    from impasto.stream.packing import pack

    pack(model, path)


_FORMATS = {
    ".safetensors": _Format(read_model_file, write_model_file),
    ".imp": _Format(_read_stream, _write_stream),
    ".ply": _Format(read_ply, write_ply),
}
_UNSUPPORTED = {
    ".compressed.ply": "compressed PLY",
    ".glb": "glTF",
    ".gltf": "glTF",
    ".ksplat": "KSplat",
    ".sog": "SOG",
    ".splat": ".splat",
    ".spz": "SPZ",
}


def load_model(path: str | PathLike[str]) -> Model:
    """Read a run folder, a `.safetensors` model file, an `.imp` stream or a `.ply` of Gaussians, onto the CPU."""
    path = Path(path).expanduser()
    if not path.exists():
        raise ImpastoError(f"{path} does not exist. Name a run folder, a model file, a stream or a PLY.")
    if path.is_dir():
        if not (path / MODEL_NAME).is_file():
            raise ImpastoError(
                f"{path} holds no {MODEL_NAME}. Name a run folder, a model file, a stream or a PLY.\n"
                f"If it is a run that was stopped, finish it: impasto train -o {path} --resume"
            )
        path /= MODEL_NAME
    return _format_of(path).read(path)


def save_model(model: Model, path: str | PathLike[str]) -> None:
    """Write a `.safetensors` model file, an `.imp` stream, or a standard `.ply` of a Gaussian model."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise ImpastoError(f"{path} is a folder. Name a file that ends in {' or '.join(_FORMATS)}.")
    _format_of(path).write(model, path)


def _format_of(path: Path) -> _Format:
    for ending, name in _UNSUPPORTED.items():
        if path.name.lower().endswith(ending):
            raise ImpastoError(
                f"{path}: the {name} format is not supported.\n"
                "Use a standard .ply, which tools such as splat-transform convert to and from."
            )
    if path.suffix.lower() not in _FORMATS:
        raise ImpastoError(f"{path} is not the name of a model, which ends in {' or '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]
