"""One view on its way through the rasteriser."""

from collections.abc import Callable

import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.canvas import Canvas
from impasto.lanes import CPU, row_size, target_for
from impasto.primitives.viewpoint import Viewpoint
from impasto.raster import binning_cpu, binning_gpu
from impasto.raster.bins import Tiling
from impasto.raster.composite import composite
from impasto.raster.composite_adjoint import composite_adjoint
from impasto.raster.fading import fade, weigh
from impasto.raster.layer import Records
from impasto.raster.project import project
from impasto.raster.spec import BOUNDS, Spec
from impasto.table import Table, padded
from impasto.workspace import Workspace

Colour = tuple[float, float, float]
Paint = Callable[[Tensor, Viewpoint], tuple[Tensor, ...]]  # from the primitives whose textures show to `Records.texels`


class Projection:
    """Splats on the screen, sorted into bins. It lives in the workspace, so the next one there replaces it."""

    def __init__(
        self, splats: Table, camera: Camera, spec: Spec, workspace: Workspace, paint: Paint | None = None
    ) -> None:
        target, rows = target_for(workspace.device), padded(splats.count)
        self.spec, self.workspace, self.view = spec, workspace, Viewpoint.of(camera)
        self.tiling = Tiling.of(target)

        records = workspace.buffer("records", rows * row_size(spec.record.size))
        self.bounds = workspace.buffer("bounds", rows * BOUNDS.size)
        project(splats.tasks, splats.blocks, splats.count, self.view, records, self.bounds, spec=spec)

        binning = binning_cpu.Binning if target is CPU else binning_gpu.Binning
        self._binning = binning(self.bounds, camera.width, camera.height, workspace)
        self.bins = self._binning.bins
        self.canvas = workspace.canvas("image", spec.planes.size, camera.width, camera.height)
        self.records = Records(records, paint(self._textured(splats, records), self.view) if paint else ())

    def _textured(self, splats: Table, records: Tensor) -> Tensor:
        """The rows whose textures show."""
        weights = self.workspace.buffer("weights", self._binning.gradient_rows * row_size(1))
        if self.spec.pattern and self.spec.pattern.least_weight:
            weigh(len(self.bins.stops), records, self.bins, self.canvas, weights, spec=self.spec, tiling=self.tiling)
            self._binning.fold(weights, 1)
        shows = self.workspace.buffer("textured", padded(splats.count), torch.int32)
        fade(splats.tasks, records, self.bounds, weights, shows, spec=self.spec)
        return shows.nonzero().flatten()


class Drawing(Projection):
    """Draws `splats` into `canvas`. A spec with a pattern needs `paint`."""

    def __init__(
        self,
        splats: Table,
        camera: Camera,
        background: Colour,
        spec: Spec,
        workspace: Workspace,
        paint: Paint | None = None,
    ) -> None:
        super().__init__(splats, camera, spec, workspace, paint)
        behind = tuple(map(float, background))
        composite(len(self.bins.stops), self.records, self.bins, behind, self.canvas, spec=spec, tiling=self.tiling)

    def record_gradients(self, d_canvas: Canvas) -> Records:
        """One row a primitive. Whoever reads a row must clear it for the next drawing, as `pulled_back` does."""
        spec, count = self.spec, self._binning.gradient_rows
        sizes = [("record", spec.record_gradient.size), *(spec.pattern.layout.sizes if spec.pattern else ())]
        rows = [self.workspace.buffer(f"{name}_gradients", count * row_size(size)) for name, size in sizes]
        out = Records(rows[0], tuple(rows[1:]))
        arguments = self.records, self.bins, self.canvas, d_canvas.data, out
        composite_adjoint(len(self.bins.stops), *arguments, spec=spec, tiling=self.tiling)
        for buffer, (_, size) in zip(rows, sizes, strict=True):
            self._binning.fold(buffer, size)
        return out
