"""Textures with no network: every splat stores its own texels."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from impasto.lanes import Buffer, Program, Value, row_size
from impasto.networks.sheets import Items
from impasto.table import Table
from impasto.textures.base import Decoded, Painter, Request, Tensors, chosen_rows
from impasto.textures.transposing import rows_to_sheet, sheet_to_rows


@dataclass(frozen=True)
class PerPrimitive(Painter):
    """`colour.texels` and `alpha.texels` have a row for each splat, padded to a multiple of 16 columns."""

    name: ClassVar[str] = "per-primitive"
    follows_splats: ClassVar[bool] = True
    factored: bool = False

    def shapes(self, count: int) -> dict[str, tuple[int, ...]]:
        return {f"{field}.texels": (count, row_size(size)) for field, size in self.layout.sizes}

    def start(self, splats: Table, generator: torch.Generator) -> dict[str, Tensor]:
        tensors = {name: torch.zeros(shape) for name, shape in self.shapes(splats.count).items()}
        for field, size in self.layout.sizes:
            tensors[f"{field}.texels"][:, :size] = self.blank(size)
        return tensors

    def decode(self, field: str, tensors: Tensors, request: Request) -> Decoded:
        batch, name, size = request.batch, f"{field}.texels", len(self.layout.columns[field])
        sheet = batch.sheet(f"{field}_texels", size)
        _fetch_texels(batch.tasks, request.rows, batch.count, tensors[name], sheet, size=size)

        def pull_back(d_sheet: Tensor, d_tensors: Tensors) -> None:
            _fetch_texels_adjoint(batch.tasks, request.rows, batch.count, d_tensors[name], d_sheet, size=size)

        return Decoded(sheet, pull_back)


@Program
def _fetch_texels(task: Value, rows: Buffer, count: Value, texels: Buffer, sheet: Buffer, *, size: int) -> None:
    rows_to_sheet(texels, chosen_rows(task, rows, count), size, Items(sheet, size, task))


@Program
def _fetch_texels_adjoint(
    task: Value, rows: Buffer, count: Value, d_texels: Buffer, d_sheet: Buffer, *, size: int
) -> None:
    sheet_to_rows(Items(d_sheet, size, task), d_texels, chosen_rows(task, rows, count), size, adding=True)
