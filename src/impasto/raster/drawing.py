"""One view on its way through the rasteriser."""

from torch import Tensor

from impasto.camera import Camera
from impasto.lanes import CPU, row_size, target_for
from impasto.primitives.viewpoint import Viewpoint
from impasto.raster import binning_cpu, binning_gpu
from impasto.raster.bins import Tiling
from impasto.raster.canvas import Canvas
from impasto.raster.composite import composite, composite_adjoint
from impasto.raster.project import project
from impasto.raster.spec import BOUNDS, Spec
from impasto.raster.workspace import Workspace
from impasto.table import Table, padded

Colour = tuple[float, float, float]


class Drawing:
    """Draws `splats` into `canvas`. It lives in the workspace, so the next drawing there replaces it."""

    def __init__(self, splats: Table, camera: Camera, background: Colour, spec: Spec, workspace: Workspace) -> None:
        target, rows = target_for(workspace.device), padded(splats.count)
        self.spec, self.workspace, self.view = spec, workspace, Viewpoint.of(camera)
        self._tiling = Tiling.of(target)

        self._records = workspace.buffer("records", rows * row_size(spec.record.size))
        self.bounds = workspace.buffer("bounds", rows * BOUNDS.size)
        project(splats.tasks, splats.blocks, splats.count, self.view, self._records, self.bounds, spec=spec)

        binning = binning_cpu.Binning if target is CPU else binning_gpu.Binning
        self._binning = binning(self.bounds, camera.width, camera.height, workspace)

        bins = self._binning.bins
        self.canvas = workspace.canvas("image", spec.planes.size, camera.width, camera.height)
        behind = tuple(map(float, background))
        composite(len(bins.stops), self._records, bins, behind, self.canvas, spec=spec, tiling=self._tiling)

    def record_gradients(self, d_canvas: Canvas) -> Tensor:
        """One row a primitive, for `pulled_back`, which must follow: it clears the rows for the next drawing."""
        bins, size = self._binning.bins, self.spec.record_gradient.size
        rows = self.workspace.buffer("record_gradients", self._binning.gradient_rows * row_size(size))
        arguments = self._records, bins, self.canvas, d_canvas.data, rows
        composite_adjoint(len(bins.stops), *arguments, spec=self.spec, tiling=self._tiling)
        self._binning.fold(rows, size)
        return rows
