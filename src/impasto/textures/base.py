"""What the renderer and the trainer ask of a source of textures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.lanes import Buffer, Number, Value, minimum
from impasto.networks.sheets import Batch
from impasto.primitives import Primitive
from impasto.raster.pattern import Pattern
from impasto.table import Table, row_index

Tensors = Mapping[str, Tensor]


class Request(NamedTuple):
    """Which splats to paint, and for whom."""

    splats: Table
    rows: Tensor  # int32 [batch.count], at least one
    batch: Batch
    eye: tuple[Number, ...]  # the camera's position
    time: float


class Decoded(NamedTuple):
    sheet: Tensor  # one field's texels, before tanh
    pull_back: Callable[[Tensor, Tensors], None]  # takes the sheet's gradient, and adds to those of the tensors


class Kept(NamedTuple):
    """Every splat's texels, of a field that no view changes."""

    texels: Tensor
    stamp: object  # the time, and the identity and version of each source
    sources: tuple[Tensor, ...]  # held, so that no other tensor takes an identity


@dataclass(frozen=True)
class Painter(Pattern, ABC):
    """An instance holds options only. What it learns is a dictionary of tensors."""

    name: ClassVar[str]
    follows_splats: ClassVar[bool] = False  # each of its tensors has one row a splat

    @abstractmethod
    def shapes(self, count: int) -> dict[str, tuple[int, ...]]:
        """Of its tensors, for so many splats."""

    @abstractmethod
    def start(self, splats: Table, generator: torch.Generator) -> dict[str, Tensor]:
        """Tensors on the CPU that paint nothing yet."""

    @abstractmethod
    def decode(self, field: str, tensors: Tensors, request: Request) -> Decoded:
        """One field of the pattern."""

    def depends_on_view(self, field: str) -> bool:
        return False

    def check_fits(self, primitive: Primitive) -> None:
        if self.planes == 3 and not primitive.own_from_local_size:
            raise ImpastoError(f"texture.planes is 3, but {primitive.name} splats are flat. Use 1.")


@dataclass(frozen=True, eq=False)
class Texture:
    """A painter, and what it has learnt. Rendering is differentiable by the tensors."""

    painter: Painter
    tensors: Tensors
    kept: dict[str, Kept] = field(default_factory=dict, init=False, repr=False)

    def check_fits(self, primitive: Primitive, count: int) -> None:
        self.painter.check_fits(primitive)
        shapes, wanted = {name: tuple(part.shape) for name, part in self.tensors.items()}, self.painter.shapes(count)
        if shapes != wanted or any(part.dtype != torch.float32 for part in self.tensors.values()):
            raise ImpastoError(f"This texture, on {count:,} splats, needs the float32 tensors {wanted}, not {shapes}.")

    def to(self, device: torch.device | str) -> Self:
        return type(self)(self.painter, {name: part.to(device) for name, part in self.tensors.items()})


def chosen_rows(task: Value, rows: Buffer, count: Value) -> Value:
    """A lane program: each lane's splat. Lanes past the last one repeat it."""
    return rows[minimum(row_index(task), count - 1)]
