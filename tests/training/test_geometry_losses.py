"""The gradients of the normal and distortion losses, against autograd through the reference."""

from dataclasses import replace

import pytest
import torch
from torch import Tensor

from impasto.primitives import FourierSurfel, RayGaussian
from impasto.raster.drawing import Drawing
from impasto.raster.project import project_adjoint
from impasto.raster.spec import Spec
from impasto.training.geometry_losses import write_geometry_gradients
from tests import reference
from tests.raster.agreement import BACKGROUND, assert_norms_close, leaves, nudged, run_kernels
from tests.raster.workspaces import FencedWorkspace
from tests.scenes import Scene, is_interpreted, random_scene

NORMAL_WEIGHT, DISTORTION_WEIGHT = 0.7, 30.0


def written_gradients(scene: Scene, outputs: set[str]) -> dict[str, Tensor]:
    """dL/doutput at every pixel, written over the colour's gradient and stale values."""
    model, workspace, camera = scene.model(), FencedWorkspace(scene.device), scene.camera
    spec = Spec(scene.primitive, model.splats.layout, model.sh_degree, frozenset({"rgb", *outputs}))
    drawing = Drawing(model.splats, camera, BACKGROUND, spec, workspace)
    d_canvas = workspace.canvas("d_image", spec.planes.size, camera.width, camera.height)
    every_plane = d_canvas.pixels(range(spec.planes.size)).fill_(5.0)
    write_geometry_gradients(drawing, NORMAL_WEIGHT, DISTORTION_WEIGHT, d_canvas)

    assert d_canvas.pixels(spec.planes.columns["rgb"]).eq(5).all()
    assert d_canvas.data.count_nonzero() == every_plane.count_nonzero(), "the border must stay zero"
    assert workspace.breached() == []
    return {name: d_canvas.pixels(spec.planes.columns[name]).squeeze(2).cpu() for name in sorted(outputs)}


def reference_gradients(scene: Scene, outputs: set[str]) -> dict[str, Tensor]:
    fields = leaves(scene.fields, torch.float64)
    expected = reference.render(scene.primitive, fields, scene.camera)
    assert not expected.borderline.any(), "these losses tie pixels together, so none can be left out"
    loss = ("normal" in outputs) * NORMAL_WEIGHT * reference.normal_loss(expected.outputs, scene.camera)
    loss += ("distortion" in outputs) * DISTORTION_WEIGHT * expected.outputs["distortion"].mean()
    return dict(zip(fields, torch.autograd.grad(loss, list(fields.values()), materialize_grads=True), strict=True))


@pytest.mark.parametrize(
    "outputs",
    [{"normal", "depth"}, {"distortion"}, {"normal", "depth", "distortion"}],
    ids=["normal", "distortion", "both"],
)
def test_gradients_reach_the_fields(outputs, device):
    # Holes and specks among the splats leave some pixels with no normal of the depth.
    scene = random_scene(FourierSurfel(), device, image_size=(34, 5) if is_interpreted(device) else None, seed=1)
    actual = run_kernels(scene, written_gradients(scene, outputs)).gradients
    assert actual["means"].any()
    assert_norms_close(actual, reference_gradients(scene, outputs), reference_gradients(nudged(scene), outputs))


def test_the_losses_of_opacity_fields_use_the_median_depth_and_fixed_weights(device):
    def by_the_reference(scene: Scene, moves_weights: bool) -> dict[str, Tensor]:
        fields = leaves(scene.fields, torch.float64)
        expected = reference.render(scene.primitive, fields, camera, distortion_moves_weights=moves_weights)
        assert not expected.borderline.any() and not expected.outputs["median_depth"].all()
        loss = NORMAL_WEIGHT * reference.median_normal_loss(expected.outputs, camera)
        loss += DISTORTION_WEIGHT * expected.outputs["distortion"].mean()
        return dict(zip(fields, torch.autograd.grad(loss, list(fields.values()), materialize_grads=True), strict=True))

    scene = random_scene(RayGaussian(), device, count=5, image_size=(34, 5), seed=2)
    splats, camera, workspace = scene.model().splats, scene.camera, FencedWorkspace(device)
    outputs = frozenset({"rgb", "normal", "median_depth", "distortion"})
    spec = Spec(scene.primitive, splats.layout, 1, outputs, distortion_moves_weights=False)
    drawing = Drawing(splats, camera, BACKGROUND, spec, workspace)
    d_canvas = workspace.canvas("d_image", spec.planes.size, camera.width, camera.height)
    write_geometry_gradients(drawing, NORMAL_WEIGHT, DISTORTION_WEIGHT, d_canvas)
    rows, d_splats = drawing.record_gradients(d_canvas).rows, replace(splats, blocks=torch.zeros_like(splats.blocks))
    project_adjoint(splats.tasks, splats.blocks, drawing.view, drawing.bounds, rows, d_splats.blocks, spec=spec)

    wanted = by_the_reference(scene, moves_weights=False)
    assert_norms_close(d_splats.fields(), wanted, by_the_reference(nudged(scene), moves_weights=False))
    assert (by_the_reference(scene, moves_weights=True)["means"] - wanted["means"]).norm() > 0.01 * wanted[
        "means"
    ].norm()
    assert workspace.breached() == []


@pytest.mark.parametrize("emptiness", [{"count": 0}, {"image_size": (9, 2)}], ids=["no splats", "all border"])
def test_no_surface_pulls_at_nothing(emptiness, device):
    scene = random_scene(FourierSurfel(), device, **emptiness)
    assert not any(gradient.any() for gradient in written_gradients(scene, {"normal", "depth"}).values())
