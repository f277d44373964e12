"""What a trained scene is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self

import numpy as np
import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.errors import ImpastoError
from impasto.primitives import Primitive
from impasto.raster.drawing import Colour
from impasto.raster.harmonics import MAX_DEGREE, rest_size
from impasto.raster.spec import splat_layout
from impasto.table import Table
from impasto.textures import Painter, Texture


@dataclass(frozen=True)
class Frame:
    """Where a model's own coordinates lie in the capture's world: world = origin + scale * own.

    In its own frame a scene is about 1 across, so that no threshold depends on units and float32 is enough.
    """

    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    scale: float = 1.0

    def own_camera(self, camera: Camera) -> Camera:
        return camera.moved_to((camera.position - np.array(self.origin)) / self.scale)


@dataclass(frozen=True)
class Protocol:
    """How a model's capture was loaded for training, and so how to load it for a fair score."""

    downscale: float
    test_every: int
    images: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Splats of one kind. `model.splats["means"]` is a field as [N, size], in the model's own frame."""

    primitive: Primitive
    splats: Table
    frame: Frame = Frame()
    background: Colour = (0.0, 0.0, 0.0)
    protocol: Protocol | None = None
    cameras: tuple[Camera, ...] = ()  # that it was trained on, in the capture's world
    texture: Texture | None = None

    def __post_init__(self) -> None:
        if self.texture:
            self.texture.check_fits(self.primitive, len(self))

    @classmethod
    def from_fields(cls, primitive: Primitive, fields: Mapping[str, Tensor]) -> Self:
        """Differentiable, so the fields may be leaves or the outputs of a network."""
        shapes = {name: tuple(field.shape) for name, field in fields.items()}
        count = len(fields.get("means", ()))
        for degree in range(MAX_DEGREE + 1):
            layout = splat_layout(primitive, degree)
            if shapes == {name: (count, size) for name, size in layout.sizes}:
                return cls(primitive, Table.of({name: fields[name] for name in layout.columns}))
        wanted = ", ".join(f"{name} [N, {size}]" for name, size in layout.sizes)
        raise ImpastoError(f"A {primitive.name} model has the fields {wanted} (or 0, 9 or 24), not {shapes}.")

    def with_fields(self, **fields: Tensor) -> Self:
        """A model with some fields replaced, differentiably."""
        return replace(self, splats=self.from_fields(self.primitive, self.splats.fields() | fields).splats)

    def with_texture(self, painter: Painter, seed: int = 0) -> Self:
        """A model with a new texture, which changes nothing until it is trained."""
        with torch.no_grad():
            tensors = painter.start(self.splats, torch.Generator().manual_seed(seed))
        return replace(self, texture=Texture(painter, tensors).to(self.device))

    def __len__(self) -> int:
        return self.splats.count

    @property
    def sh_degree(self) -> int:
        return [rest_size(degree) for degree in range(MAX_DEGREE + 1)].index(len(self.splats.layout.columns["sh_rest"]))

    @property
    def device(self) -> torch.device:
        return self.splats.blocks.device

    def to(self, device: torch.device | str) -> Self:
        return replace(self, splats=self.splats.to(device), texture=self.texture and self.texture.to(device))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.safetensors` model file, an `.imp` stream, or a standard `.ply` of a Gaussian model."""
        from impasto.formats import save_model  # formats build on this module

        save_model(self, path)
