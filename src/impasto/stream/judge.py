"""How much each splat and each number matters to the pictures of a model."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from impasto.camera import Camera
from impasto.model import Model
from impasto.rendering import render
from impasto.stream.columns import Columns
from impasto.stream.viewpoints import cameras_between
from impasto.table import Table

_FEWEST_PROBED, _MEASURED = 48, 12  # views
_BATCHES = 6  # of views, for the curvatures
_MOST_LOGIT = 4.0  # above this alpha is clamped, and has no gradient


class Judge:
    """Errors are mean squared differences from the model's own pictures, so no photo is needed.

    Derivatives of them come from random probes (Hutchinson 1989): pull white noise back through the renderer,
    and the square of what reaches a number is, on average, the curvature along it.
    """

    def __init__(self, model: Model, cameras: Sequence[Camera]) -> None:
        self.model, self._given, self._random = model, cameras, np.random.default_rng(0)
        self._generator = torch.Generator(model.device).manual_seed(0)
        self._cameras = self.fresh_cameras(_FEWEST_PROBED + len(cameras) // 16)  # more photos cover more ground
        self._values = 3 * sum(camera.width * camera.height for camera in self._cameras)
        self._measured = [(camera, _picture(model, camera)) for camera in self.fresh_cameras(_MEASURED)]

    def fresh_cameras(self, count: int) -> list[Camera]:
        """Among the given ones, and in a random order."""
        cameras = cameras_between(self._given, self.model.frame.scale, count, self._random)
        return [cameras[index] for index in self._random.permutation(count)]

    def decoded(self, columns: Columns, values: Tensor) -> Model:
        return replace(self.model, splats=Model.from_fields(columns.primitive, columns.fields(values)).splats)

    def error(self, model: Model) -> float:
        """Always from the same cameras."""
        model = model.to(self.model.device)
        return fmean(float(mse_loss(_picture(model, camera), picture)) for camera, picture in self._measured)

    def difference(self, model: Model, camera: Camera) -> Tensor:
        """The differentiable error from one camera."""
        return mse_loss(render(model, camera).rgb, _picture(self.model, camera))

    def worth(self, rows: Tensor) -> Tensor:
        """[rows]: the error of leaving each out of a model of just these. A pixel is linear in a splat's alpha."""
        splats = self.model.splats.take(rows)
        logits = splats["opacity_logits"].clamp(max=_MOST_LOGIT)
        splats.write("opacity_logits", torch.arange(len(rows), device=rows.device), logits)
        squares = torch.zeros_like(logits)
        for camera in self._cameras:
            squares += self._probe(splats, [camera])["opacity_logits"].square()
        worth: Tensor = (squares / (-logits).sigmoid().square()).flatten() / self._values
        return worth

    def harmonic_products(self) -> Tensor:
        """[B, B]: means of the products of two harmonics over the directions that splats are seen from, times 4 pi."""
        splats = self.model.splats
        pulls = self._probe(splats, self._cameras)
        by_channel = torch.cat([pulls["sh_dc"], pulls["sh_rest"]], dim=1).view(splats.count, -1, 3).mT.flatten(0, 1)
        # Softened, so that a few huge splats do not decide for all.
        by_channel = (by_channel / by_channel.norm(dim=1, keepdim=True).sqrt()).nan_to_num(0.0, 0.0, 0.0)
        products: Tensor = (by_channel.T @ by_channel).double().cpu()
        return products / products.diagonal().mean().clamp(min=1e-30)

    def curvatures(self, columns: Columns, values: Tensor) -> Tensor:
        """[columns, N]: the error for each square unit that a value is off by. Only their sums are accurate."""
        values = columns.unsaturated(values.detach()).requires_grad_()
        splats = self.decoded(columns, values).splats
        squares = torch.zeros_like(values)
        for batch in range(_BATCHES):
            pulls = self._probe(splats, self._cameras[batch::_BATCHES]).blocks
            squares += torch.autograd.grad(splats.blocks, values, pulls, retain_graph=True)[0].square()
        return squares.nan_to_num(0.0, 0.0) / self._values

    def _probe(self, splats: Table, cameras: Sequence[Camera]) -> Table:
        """What white noise on each camera's picture pulls back to the splats, summed."""
        blocks = splats.blocks.detach().requires_grad_()
        model = replace(self.model, splats=replace(splats, blocks=blocks))
        for camera in cameras:
            picture = render(model, camera).rgb
            picture.backward(torch.empty_like(picture).uniform_(-(3**0.5), 3**0.5, generator=self._generator))  # type: ignore[no-untyped-call]
        assert blocks.grad is not None
        return replace(splats, blocks=blocks.grad)


def _picture(model: Model, camera: Camera) -> Tensor:
    with torch.no_grad():
        return render(model, camera).rgb.clamp_(0, 1)
