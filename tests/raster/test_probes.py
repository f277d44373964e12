"""The sums over pixels that densifiers read from the backward pass."""

import pytest
import torch
from torch import Tensor

from impasto.canvas import Canvas
from impasto.lanes import row_size
from impasto.primitives import PRIMITIVES, FourierSurfel
from impasto.raster.drawing import Drawing
from impasto.raster.spec import Probes, Spec
from impasto.workspace import Workspace
from tests import reference
from tests.raster.agreement import BACKGROUND, assert_norms_close, nudged, random_pulls, without_borderline
from tests.scenes import Scene, random_scene

STRONG = 0.1


def reference_sums(scene: Scene, pull: Tensor) -> dict[str, Tensor]:
    slides = torch.zeros(len(scene), scene.camera.height, scene.camera.width, 2, dtype=torch.float64)
    expected = reference.render(scene.primitive, scene.fields, scene.camera, BACKGROUND, slides.requires_grad_())
    (shares,) = torch.autograd.grad((expected.outputs["rgb"] * pull).sum(), slides)
    by_pixel = {"pixel": shares, "absolute_gradient": shares.abs(), "weight": expected.weights.detach()}
    return {name: values.sum((1, 2)) for name, values in by_pixel.items()}


@pytest.mark.parametrize(
    "primitive",
    [*(kind() for kind in PRIMITIVES.values()), FourierSurfel(margin=0.5)],
    ids=[*PRIMITIVES, "straight-through"],
)
def test_probes_sum_over_the_pixels_that_a_splat_is_drawn_on(primitive, device):
    scene = random_scene(primitive, device, seed=10)
    expected = reference.render(primitive, scene.fields, scene.camera)
    pull = without_borderline(random_pulls(scene, ["rgb"]), expected)["rgb"]

    model = scene.model()
    spec = Spec(primitive, model.splats.layout, model.sh_degree, probes=Probes(True, STRONG))
    drawing = Drawing(model.splats, scene.camera, BACKGROUND, spec, Workspace(device))
    rows = drawing.record_gradients(Canvas.of(pull.to(device))).rows.view(-1, row_size(spec.record_gradient.size)).cpu()
    sums = {name: rows[: len(scene), columns] for name, columns in spec.record_gradient.columns.items()}

    sums["weight"], strong_pixels = sums["weight"].unbind(1)
    assert_norms_close(sums, reference_sums(scene, pull), reference_sums(nudged(scene), pull))
    assert strong_pixels.tolist() == (expected.weights > STRONG).sum((1, 2)).tolist()
