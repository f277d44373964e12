"""Painting the splats of one view: from a painter's sheets to the rows that the compositor reads, and back."""

from collections.abc import Sequence

import torch
from torch import Tensor

from impasto.lanes import Buffer, Number, Program, Value, gradients, row_size, span, tanh, where
from impasto.networks.sheets import Batch, Items
from impasto.primitives.viewpoint import Viewpoint
from impasto.raster.pattern import RANGES, Pattern
from impasto.table import Table, padded, row_index
from impasto.textures.base import Decoded, Kept, Request, Tensors, Texture, chosen_rows
from impasto.textures.transposing import rows_to_sheet, sheet_to_rows
from impasto.workspace import Workspace

_KEPT_AT_ONCE = 2**17  # splats; bounds the sheets


class Painting:
    """The `paint` of one drawing. With `keeps`, it leaves in the texture what no view changes, and has no gradient."""

    def __init__(
        self, texture: Texture, splats: Table, workspace: Workspace, time: float = 0.0, *, keeps: bool = False
    ) -> None:
        self._texture, self._splats, self._workspace, self._time = texture, splats, workspace, float(time)
        self._painter = texture.painter
        self._tensors = {name: part.detach().contiguous() for name, part in texture.tensors.items()}
        self._sources = splats.blocks, *texture.tensors.values()
        # Inference tensors have no version, and fused optimisers change parameters without raising theirs.
        self._keeps = keeps and not any(source.is_inference() or source.requires_grad for source in self._sources)
        self._decoded: list[tuple[str, Request, Decoded]] = []

    def __call__(self, rows: Tensor, view: Viewpoint) -> tuple[Tensor, ...]:
        request = self._request(rows, view.position)
        return tuple(self._texels(field, size, request) for field, size in self._painter.layout.sizes)

    def _request(self, rows: Tensor, eye: tuple[Number, ...]) -> Request:
        return Request(self._splats, rows.int(), Batch(len(rows), self._workspace), eye, self._time)

    def _texels(self, field: str, size: int, request: Request) -> Tensor:
        length = padded(self._splats.count) * row_size(size)
        if self._keeps and not self._painter.depends_on_view(field):
            return self._kept(field, length)
        texels = self._workspace.buffer(f"{field}_rows", length)
        if request.batch.count:
            self._decoded.append((field, request, self._paint(field, request, texels)))
        return texels

    def _kept(self, field: str, length: int) -> Tensor:
        stamp = self._time, [(id(source), source._version) for source in self._sources]
        kept = self._texture.kept.get(field)
        if kept is None or kept.stamp != stamp:
            kept = Kept(self._splats.blocks.new_empty(length), stamp, self._sources)
            for start in range(0, self._splats.count, _KEPT_AT_ONCE):
                rows = torch.arange(start, min(start + _KEPT_AT_ONCE, self._splats.count), device=kept.texels.device)
                self._paint(field, self._request(rows, (0.0, 0.0, 0.0)), kept.texels)
            self._texture.kept[field] = kept
        return kept.texels

    def _paint(self, field: str, request: Request, texels: Tensor) -> Decoded:
        batch, decoded = request.batch, self._painter.decode(field, self._tensors, request)
        _finish(batch.tasks, request.rows, batch.count, decoded.sheet, texels, size=decoded.sheet.shape[1])
        return decoded

    def pull_back(self, d_texels: Sequence[Tensor], d_tensors: Tensors, sparsity: float = 0.0) -> None:
        """Add to `d_tensors`, and clear the rows `d_texels`.

        The loss gains `sparsity` times the mean size of each field's offsets, over all splats. Unseen ones count as 0.
        """
        for (field, request, decoded), d_rows in zip(self._decoded, d_texels, strict=False):
            batch, size = request.batch, decoded.sheet.shape[1]
            d_sheet = batch.sheet("d_texels", size)
            d_sheet[-1].zero_()
            weight = (
                sparsity * self._painter.gain * RANGES[field] * self._painter.plane_size / size / self._splats.count
            )
            sheets = decoded.sheet, d_sheet
            _finish_adjoint(
                batch.tasks, request.rows, batch.count, d_rows, weight, *sheets, pattern=self._painter, size=size
            )
            decoded.pull_back(d_sheet, d_tensors)


@Program
def _finish(task: Value, rows: Buffer, count: Value, sheet: Buffer, texels: Buffer, *, size: int) -> None:
    """Takes the tanh of the sheet, in place, and copies it to the splats' rows."""
    items = Items(sheet, size, task)
    for feature in span(0, size):
        items.store(feature, [tanh(items.load(feature, 1)[0])])
    sheet_to_rows(items, texels, chosen_rows(task, rows, count), size)


@Program
def _finish_adjoint(
    task: Value,
    rows: Buffer,
    count: Value,
    d_texels: Buffer,
    sparsity: Value,
    sheet: Buffer,
    d_sheet: Buffer,
    *,
    pattern: Pattern,
    size: int,
) -> None:
    items, d_items, length = Items(sheet, size, task), Items(d_sheet, size, task), pattern.plane_size
    rows_to_sheet(d_texels, chosen_rows(task, rows, count), size, d_items, clearing=True)
    for plane in span(0, size // length):
        texels, pulls = items.load(plane * length, length), d_items.load(plane * length, length)
        pulls = gradients([*zip(texels, pulls, strict=True), (pattern.mean_size(texels), sparsity)], texels)
        d_sums = [pull * (1.0 - texel * texel) for texel, pull in zip(texels, pulls, strict=True)]
        d_items.store(plane * length, [where(row_index(task) < count, d_sum, 0.0) for d_sum in d_sums])
