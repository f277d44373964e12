"""Textures on every primitive, against the reference, in value and gradient."""

import math
from dataclasses import replace

import pytest
import torch

from impasto.primitives import Gaussian, RayGaussian
from impasto.rendering import render
from impasto.textures import PerPrimitive
from tests.raster.agreement import assert_agrees, assert_identical, run_kernels
from tests.raster.test_broken_splats import assert_harmless, spoiled
from tests.raster.workspaces import FencedWorkspace, draw_in
from tests.scenes import (
    KINDS,
    VARIANTS,
    SmallNeural,
    compiled_only,
    for_kinds,
    is_interpreted,
    on_threads,
    random_scene,
)

SWITCHES = {
    "no view": {"view": False},
    "no CP": {"factored": False, "side": 3},
    "one plane": {"planes": 1},
    "one RGBA": {"planes": 0},
    "harmonics and alpha": {"planes": 0, "view": False, "harmonics": True},
    "no alpha": {"alpha": False},
    "a fading rim": {"rim": 0.4},
    "time": {"time": True},
    "other sizes": {"side": 6, "grid": 2, "width": 4, "depth": 3},
    "bounded": {"contracted": False},
    "extended": {"extends": True, "reach": 1.5, "gain": 2.0, "side": 2},
}


@for_kinds(KINDS | VARIANTS, interpreted=["ray-gaussian"])
def test_all_outputs_of_a_neural_texture(kind, device):
    # The interpreter's few splats are small, and need a lower weight to be on both sides of it.
    least_weight = 1.0 if is_interpreted(device) else 3.0
    scene = random_scene(kind(), device, opacity_logits=(-4, 3)).textured(SmallNeural, least_weight=least_weight)
    assert_agrees(scene)
    plain = replace(scene, painter=None, tensors={})
    assert (run_kernels(scene).outputs["rgb"] - run_kernels(plain).outputs["rgb"]).abs().max() > 0.02


@for_kinds({name: KINDS[name] for name in ("gaussian", "dome")}, interpreted=["dome"])
def test_texels_of_its_own(kind, device):
    assert_agrees(random_scene(kind(), device, seed=1).textured(PerPrimitive, side=3, rim=0.3), ["rgb"])


@compiled_only
@pytest.mark.parametrize("options", SWITCHES.values(), ids=SWITCHES)
def test_each_switch(options, device):
    scene = random_scene(Gaussian(), device, seed=2).textured(SmallNeural, **options)
    assert_agrees(replace(scene, time=0.7), ["rgb"])


@compiled_only
def test_a_dilated_ray_gaussian_close_to_the_camera(device):
    scene = random_scene(RayGaussian(0.4), device, count=9, depths=(0.05, 0.5), sizes=(5, 40), opacity_logits=(-2, 0))
    assert_agrees(scene.textured(SmallNeural), ["rgb"])


@compiled_only
def test_more_splats_than_a_strip_holds(device):
    scene = random_scene(Gaussian(), device, count=300, image_size=(45, 33), sizes=(0.5, 1.5), seed=3)
    assert_agrees(scene.textured(SmallNeural), ["rgb"])


@pytest.mark.parametrize("kind", [SmallNeural, PerPrimitive], ids=["neural", "per-primitive"])
@pytest.mark.parametrize("options", [{}, {"factored": True}, {"planes": 0}], ids=str)
def test_a_new_texture_changes_nothing_but_has_a_gradient(kind, options):
    scene = random_scene(Gaussian(), torch.device("cpu"))
    model = scene.model().with_texture(kind(**options))
    fresh = run_kernels(replace(scene, painter=model.texture.painter, tensors=model.texture.tensors))
    torch.testing.assert_close(fresh.outputs, run_kernels(scene).outputs, rtol=0, atol=1e-6)
    assert all(gradient.any() for name, gradient in fresh.gradients.items() if name.endswith(("decoder", "texels")))


@compiled_only
@pytest.mark.parametrize("emptiness", [{"count": 0}, {"depths": (-3, -1)}, {"opacity_logits": (-5, -4)}], ids=str)
def test_a_view_may_have_no_textured_splat(emptiness, device):
    scene = random_scene(Gaussian(), device, **emptiness)
    outputs, gradients = run_kernels(scene.textured(SmallNeural))
    torch.testing.assert_close(outputs, run_kernels(scene).outputs)
    assert not any(gradient.any() for name, gradient in gradients.items() if "." in name)


@for_kinds(KINDS)
def test_broken_splats_spoil_neither_the_network_nor_memory(kind, device, monkeypatch):
    healthy, workspace = random_scene(kind(), device), FencedWorkspace(device)
    draw_in(workspace, monkeypatch)
    for value in [math.nan, math.inf, -1e30, 40.0, -40.0]:
        assert_harmless(healthy.joined(spoiled(healthy, healthy.fields, value)).textured(SmallNeural))
    assert workspace.breached() == []


def test_the_number_of_threads_changes_no_bit():
    cpu = torch.device("cpu")
    scene = random_scene(Gaussian(), cpu, count=3000, image_size=(167, 101), sizes=(0.5, 12.0))
    scene = scene.textured(SmallNeural, least_weight=0.5)
    alone, *shared = on_threads(lambda: run_kernels(scene))
    for result in shared:
        assert_identical(result, alone, cpu)


def test_a_texture_fades_in_with_no_jump():
    scene = random_scene(Gaussian(), torch.device("cpu"), count=1, places=(0.5, 0.5), sizes=(3, 3))
    textured, bare = scene.textured(SmallNeural), render(scene.model(), scene.camera).rgb

    def change(least_weight: float) -> float:
        model = replace(textured, painter=replace(textured.painter, least_weight=least_weight)).model()
        return float((render(model, scene.camera).rgb - bare).abs().sum())

    pixels = float(render(scene.model(), scene.camera, outputs="alpha").alpha.clamp(max=0.9).sum())
    whole, half, little, none = (change(pixels / ratio) for ratio in (2.5, 1.5, 1.01, 0.9))
    assert none < 1e-4 < little < 0.03 * whole and 0.3 * whole < half < 0.7 * whole


@compiled_only
@pytest.mark.parametrize("view", [True, False])
def test_kept_texels_follow_the_tensors_the_splats_and_the_time(view, device):
    scene = random_scene(Gaussian(), device).textured(SmallNeural, view=view, time=True)
    model = scene.model()

    def assert_current(time: float) -> None:
        kept = render(model, scene.camera, time=time).rgb
        anew = replace(model, splats=replace(model.splats, blocks=model.splats.blocks.clone().requires_grad_()))
        torch.testing.assert_close(kept, render(anew, scene.camera, time=time).rgb)

    assert_current(0.0)
    texels = model.texture.kept["alpha"].texels
    assert_current(0.0)
    assert model.texture.kept["alpha"].texels is texels and ("colour" in model.texture.kept) != view
    assert_current(0.5)
    model.texture.tensors["alpha.planes"].mul_(-1)
    assert_current(0.5)
    model.splats.write("means", torch.arange(len(model), device=device), model.splats["means"] + 0.05)
    assert_current(0.5)


def test_parameters_that_change_behind_torchs_back_are_never_stale():
    scene = random_scene(Gaussian(), torch.device("cpu")).textured(SmallNeural)
    planes = scene.tensors["alpha.planes"].requires_grad_()
    model = scene.model()
    with torch.no_grad():
        before = render(model, scene.camera).rgb
        planes.data.mul_(-1)  # as a fused optimiser does
        after = render(model, scene.camera).rgb
    assert not torch.equal(before, after) and torch.equal(after, render(model, scene.camera).rgb)


def test_tensors_need_not_be_contiguous():
    scene = random_scene(Gaussian(), torch.device("cpu")).textured(SmallNeural)
    channels_first = scene.tensors["colour.planes"].permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)
    assert_identical(
        run_kernels(scene.with_learnt({"colour.planes": channels_first})), run_kernels(scene), scene.device
    )
