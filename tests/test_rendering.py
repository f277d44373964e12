"""`render` as a user meets it: frames, options, autograd and mistakes."""

from dataclasses import replace

import pytest
import torch

from impasto.errors import ImpastoError
from impasto.model import Frame, Model
from impasto.primitives import PRIMITIVES, FourierSurfel, Gaussian
from impasto.rendering import render
from tests import reference
from tests.raster.agreement import (
    assert_agrees,
    assert_images_close,
    assert_norms_close,
    leaves,
    pulled,
    random_pulls,
    without_borderline,
)
from tests.scenes import Dome, random_scene

CPU = torch.device("cpu")


@pytest.mark.parametrize("kind", PRIMITIVES.values(), ids=PRIMITIVES)
def test_a_model_in_a_frame_looks_as_it_would_in_the_world(kind, device):
    # So far from the origin, float32 could not even hold the positions.
    scene, frame = random_scene(kind(), device, seed=30), Frame(origin=(4e6, -3e5, 20.0), scale=2.5)
    camera = scene.camera.moved_to(frame.origin + frame.scale * scene.camera.position)
    assert_agrees(replace(scene, frame=frame, camera=camera))


def test_frequencies_are_cut_for_one_render(device):
    scene = random_scene(FourierSurfel(), device, seed=31)
    expected = reference.render(FourierSurfel(frequencies=2), scene.fields, scene.camera)
    actual = render(scene.model(), scene.camera, frequencies=2).outputs
    assert_images_close(*(without_borderline({"rgb": each["rgb"]}, expected) for each in (actual, expected.outputs)))


@pytest.mark.parametrize(("sizes", "frequencies"), [((0.01, 0.02), 1), ((8, 12), 6)], ids=["specks", "large"])
def test_automatic_frequencies_follow_the_size_on_the_screen(sizes, frequencies):
    scene = random_scene(Dome(), CPU, sizes=sizes, seed=32)
    images = {level: render(scene.model(), scene.camera, frequencies=level).outputs for level in ("auto", 1, 6)}
    assert (images[1]["rgb"] - images[6]["rgb"]).abs().max() > 0.01
    assert_images_close(images["auto"], images[frequencies])


def test_a_background_overrides_the_models(device):
    scene = random_scene(Gaussian(), device, count=0)
    model = replace(scene.model(), background=(1.0, 1.0, 1.0))
    assert render(model, scene.camera).rgb.eq(1).all()
    assert render(model, scene.camera, background=(0, 0, 0)).rgb.eq(0).all()


def test_a_later_render_leaves_an_earlier_one_alone(device):
    first, second = (random_scene(Gaussian(), device, seed=seed) for seed in (0, 1))
    image = render(first.model(), first.camera).rgb
    kept = image.clone()
    assert not torch.equal(render(second.model(), second.camera).rgb, kept)
    assert torch.equal(image, kept)


def test_gradients_of_several_views_add_up_and_can_be_taken_twice(device):
    scene = random_scene(Gaussian(), device)
    cameras = [scene.camera, scene.camera.moved_to(scene.camera.position + 0.1)]
    fields, pulls = leaves(scene.fields, torch.float32), random_pulls(scene, ["rgb"])
    model = Model.from_fields(scene.primitive, fields).to(device)
    loss = sum((render(model, camera).rgb.cpu() * pulls["rgb"]).sum() for camera in cameras)
    for _ in range(2):
        loss.backward(retain_graph=True)

    exact = leaves(scene.fields, torch.float64)
    twice = 2 * sum(reference.render(scene.primitive, exact, camera).outputs["rgb"] for camera in cameras)
    wanted = pulled({"rgb": twice}, pulls, exact).gradients
    assert_norms_close({name: field.grad for name, field in fields.items()}, wanted)


def test_an_output_that_was_not_asked_for_says_how_to_ask():
    scene = random_scene(Gaussian(), CPU)
    rendering = render(scene.model(), scene.camera, outputs="alpha")
    assert rendering.alpha.shape == (scene.camera.height, scene.camera.width)
    with pytest.raises(AttributeError, match=r"outputs=\['depth'\]"):
        _ = rendering.depth


@pytest.mark.parametrize(
    ("options", "message"),
    [({"outputs": ["colour"]}, "among rgb, alpha"), ({"outputs": []}, "among"), ({"frequencies": 3}, "Only a Fourier")],
    ids=["unknown output", "no output", "frequencies of a Gaussian"],
)
def test_mistakes_are_named(options, message):
    scene = random_scene(Gaussian(), CPU)
    with pytest.raises(ImpastoError, match=message):
        render(scene.model(), scene.camera, **options)
