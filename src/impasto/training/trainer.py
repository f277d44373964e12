"""The training loop. It knows no method and no interface."""

from dataclasses import replace

import torch
from torch import Tensor

from impasto.canvas import Canvas
from impasto.capture import Capture
from impasto.model import Model, Protocol
from impasto.photometric import Comparison
from impasto.raster.drawing import Drawing
from impasto.raster.spec import Spec
from impasto.textures.painting import Painting
from impasto.training.appearance import AppearanceFit
from impasto.training.clock import Clock
from impasto.training.filtering import Filter
from impasto.training.geometry_losses import write_geometry_gradients
from impasto.training.photos import Photos, reduced_camera
from impasto.training.population import Population
from impasto.training.recipe import OpacityFieldRecipe, Recipe
from impasto.training.start import first_splats, frame_of
from impasto.training.state import State, frame_in, part_of, population_in, prefixed, state_of
from impasto.training.texturing import TextureFit
from impasto.training.update import update
from impasto.workspace import Workspace


class Trainer:
    """Starts a run, or continues one from its `state()`."""

    def __init__(self, capture: Capture, recipe: Recipe, device: torch.device, state: State | None = None) -> None:
        self.capture, self.recipe, state = capture, recipe, state or {}
        self.frame = frame_in(state) if state else frame_of(capture)
        self.workspace = Workspace(device)
        self.photos = Photos(capture.train, self.workspace)
        self.cameras = [self.frame.own_camera(view.camera) for view in capture.train]
        self.clock = Clock(int(state.get("step", 0)), recipe.steps, len(capture.train), recipe.seed, recipe.begin)
        if state:
            self.population = population_in(state, recipe, device)
        else:
            self.population = Population.of(first_splats(capture, self.frame, recipe).to(device), recipe.plain_adam)
            self.population.renew(torch.arange(len(self.population), device=device))

        self._comparison: Comparison | None = None
        self._texture: TextureFit | None = None
        self._appearance: AppearanceFit | None = None
        self._filter: Filter | None = None
        if texture := part_of(state, "texture"):
            self._attach(texture)
        if recipe.appearance.enabled:
            learnt = part_of(state, "appearance")
            self._appearance = AppearanceFit(recipe.appearance, len(capture.train), recipe.seed, device, learnt)
        if isinstance(recipe, OpacityFieldRecipe):
            self._filter = Filter(self.cameras, recipe.filter_variance, device)

    def advance(self) -> None:
        """One step, on one view."""
        self._prepare()
        recipe, clock, population, losses = self.recipe, self.clock, self.population, self.recipe.losses
        reduction, background = recipe.reduction_at(clock.progress), recipe.background_at(clock)
        photo = self.photos.next(clock, reduction, background)
        camera = reduced_camera(self.cameras[clock.view()], reduction)

        painting = Painting(self._texture.texture, population.splats, self.workspace) if self._texture else None
        splats = recipe.primitive_at(clock), population.splats.layout, recipe.sh_degree_at(clock.progress)
        wanted = losses.outputs(clock), recipe.densifier.probes
        spec = Spec.of(*splats, *wanted, painting and recipe.texture, losses.distortion_moves_weights)
        drawing = Drawing(population.splats, camera, background, spec, self.workspace, painting)

        rows, d_texels = drawing.record_gradients(self._image_gradient(drawing, photo))
        if self._texture and painting and recipe.texturing:
            self._texture.update(painting, d_texels, recipe.texturing, clock)
        rates = recipe.rates_at(clock.progress)
        update(population, drawing, rows, rates, recipe.densifier, clock.key, plain_adam=recipe.plain_adam)

        self.clock = replace(clock, step=clock.step + 1)
        recipe.densifier.after_step(population, recipe.primitive, self.clock, recipe.budget)

    def _prepare(self) -> None:
        recipe, clock, splats = self.recipe, self.clock, self.population.splats
        is_due = recipe.is_textured_at(clock.progress) or clock.step == clock.steps - 1
        if recipe.texture and not self._texture and is_due:
            self._attach(recipe.texture.start(splats, clock.generator()))
        has_time_to_adapt = clock.step == 0 or clock.steps - clock.step >= recipe.densifier.every
        if self._filter and clock.step % recipe.densifier.every == 0 and has_time_to_adapt:
            self._filter.write(splats)

    def _attach(self, state: State) -> None:
        assert self.recipe.texture
        self._texture = TextureFit(self.recipe.texture, state, self.workspace.device, self.recipe.plain_adam)
        self.population.follower = self._texture.follow

    def _image_gradient(self, drawing: Drawing, photo: Canvas) -> Canvas:
        canvas, losses = drawing.canvas, self.recipe.losses
        d_canvas = self.workspace.canvas("d_image", drawing.spec.planes.size, canvas.width, canvas.height)
        self._comparison = Comparison(canvas, photo, self.workspace)
        self._comparison.write_gradient(losses.ssim, d_canvas, with_l1=not self._appearance)
        if self._appearance:
            self._appearance.update(canvas, photo, self.clock.view(), 1 - losses.ssim, d_canvas)
        if any(weights := losses.geometry_weights(self.clock)):
            write_geometry_gradients(drawing, *weights, d_canvas)
        return d_canvas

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
        splats, texture = self.population.splats, self._texture.texture if self._texture else None
        return Model(recipe.primitive, splats, self.frame, recipe.background, protocol, cameras, texture)

    def state(self) -> dict[str, Tensor]:
        state = state_of(self.step, self.frame, self.population)
        for part, fit in (("texture", self._texture), ("appearance", self._appearance)):
            state |= prefixed(part, fit.state()) if fit else {}
        return state
