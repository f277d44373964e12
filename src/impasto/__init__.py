"""Radiance fields from photos, made of splats that say more than a Gaussian can.

Names are imported on first use, so that the command line can answer without waiting for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Camera", "Capture", "ImpastoError", "Model", "evaluate", "extract_mesh", "load_capture", "load_model", "pack",
    "render", "save_mesh", "train",
]  # fmt: skip

if TYPE_CHECKING:
    from impasto.camera import Camera
    from impasto.capture import Capture, load_capture
    from impasto.errors import ImpastoError
    from impasto.evaluation import evaluate
    from impasto.formats import load_model
    from impasto.mesh.extraction import extract_mesh
    from impasto.mesh.files import save_mesh
    from impasto.model import Model
    from impasto.rendering import render
    from impasto.stream.packing import pack
    from impasto.training.api import train
else:
    _MODULES = {
        "Camera": "camera",
        "Capture": "capture",
        "ImpastoError": "errors",
        "Model": "model",
        "evaluate": "evaluation",
        "extract_mesh": "mesh.extraction",
        "load_capture": "capture",
        "load_model": "formats",
        "pack": "stream.packing",
        "render": "rendering",
        "save_mesh": "mesh.files",
        "train": "training.api",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'impasto' has no attribute '{name}'")
        return getattr(import_module(f"impasto.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
