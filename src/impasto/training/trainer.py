"""The training loop. It knows no method and no interface."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import lru_cache

import torch
from torch import Tensor

from impasto.capture import Capture
from impasto.model import Frame, Model, Protocol
from impasto.photometric import Comparison
from impasto.raster.drawing import Drawing
from impasto.raster.spec import Spec, splat_layout
from impasto.raster.workspace import Workspace
from impasto.table import Table
from impasto.training.clock import Clock
from impasto.training.geometry_losses import NORMAL_LOSS_OUTPUTS, write_geometry_gradients
from impasto.training.photos import Photos, reduced_camera
from impasto.training.population import Population
from impasto.training.recipe import Recipe
from impasto.training.start import first_splats, frame_of
from impasto.training.update import update

_spec = lru_cache(Spec)  # so that its layouts are not worked out again for every step


class Trainer:
    """Starts a run, or continues one from its `state()`."""

    def __init__(
        self, capture: Capture, recipe: Recipe, device: torch.device, state: Mapping[str, Tensor] | None = None
    ) -> None:
        self.capture, self.recipe = capture, recipe
        self.frame = Frame(tuple(state["origin"].tolist()), float(state["scale"])) if state else frame_of(capture)
        self.workspace = Workspace(device)
        self.photos = Photos(capture.train, self.workspace)
        self.cameras = [self.frame.own_camera(view.camera) for view in capture.train]
        self.clock = Clock(int(state["step"]) if state else 0, recipe.steps, len(capture.train), recipe.seed)
        self.population = (
            _restored(state, recipe, device)
            if state
            else Population.of(first_splats(capture, self.frame, recipe).to(device), recipe.plain_adam)
        )
        self._comparison: Comparison | None = None

    def advance(self) -> None:
        """One step, on one view."""
        recipe, clock, population = self.recipe, self.clock, self.population
        reduction, background = recipe.reduction_at(clock.progress), recipe.background_at(clock)
        photo = self.photos.next(clock, reduction, background)
        camera = reduced_camera(self.cameras[clock.view()], reduction)

        normal_weight, distortion_weight = recipe.losses.geometry_weights(clock)
        outputs = {
            "rgb",
            *(NORMAL_LOSS_OUTPUTS if normal_weight else ()),
            *(["distortion"] if distortion_weight else ()),
        }
        sh_degree, probes = recipe.sh_degree_at(clock.progress), recipe.densifier.probes
        spec = _spec(recipe.primitive_at(clock), population.splats.layout, sh_degree, frozenset(outputs), probes)
        drawing = Drawing(population.splats, camera, background, spec, self.workspace)

        d_canvas = self.workspace.canvas("d_image", spec.planes.size, camera.width, camera.height)
        self._comparison = Comparison(drawing.canvas, photo, self.workspace)
        self._comparison.write_gradient(recipe.losses.ssim, d_canvas)
        if normal_weight or distortion_weight:
            write_geometry_gradients(drawing, normal_weight, distortion_weight, d_canvas)
        rates = recipe.rates_at(clock.progress)
        update(population, drawing, d_canvas, rates, recipe.densifier, clock.key, plain_adam=recipe.plain_adam)

        self.clock = replace(clock, step=clock.step + 1)
        recipe.densifier.after_step(population, recipe.primitive, self.clock, recipe.budget)

    @property
    def step(self) -> int:
        return self.clock.step

    def loss(self) -> float:
        """The photometric loss of the last step."""
        if self._comparison is None:
            return float("nan")
        l1, ssim = self._comparison.means().tolist()
        return float(l1 + self.recipe.losses.ssim * (1 - ssim - l1))

    @property
    def model(self) -> Model:
        """Shares its splats with the trainer, so later steps may change them."""
        protocol = Protocol(self.capture.downscale, self.capture.test_every, self.capture.images)
        recipe, cameras = self.recipe, tuple(view.camera for view in self.capture.train)
        return Model(recipe.primitive, self.population.splats, self.frame, recipe.background, protocol, cameras)

    def state(self) -> dict[str, Tensor]:
        counts = {"step": torch.tensor(self.step), "count": torch.tensor(len(self.population))}
        frame = {name: torch.tensor(value, dtype=torch.float64) for name, value in asdict(self.frame).items()}
        return counts | frame | {name: table.blocks for name, table in self.population.tables().items()}


def _restored(state: Mapping[str, Tensor], recipe: Recipe, device: torch.device) -> Population:
    layouts = Population.layouts(splat_layout(recipe.primitive, recipe.sh_degree), recipe.plain_adam)
    count = int(state["count"])
    return Population(**{name: Table(layouts[name], state[name].to(device, copy=True), count) for name in layouts})
