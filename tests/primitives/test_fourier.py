"""What is the Fourier surfel's own: hard edges, truncation and the straight-through gradient."""

import math
from dataclasses import replace

import pytest
import torch

from impasto.errors import ImpastoError
from impasto.primitives import FourierSurfel
from impasto.rendering import render
from tests import reference
from tests.raster.agreement import assert_agrees, assert_images_close, random_pulls, run_kernels
from tests.reference.geometry import in_camera, pixel_centres, rays
from tests.scenes import VARIANTS, Dome, Scene, compiled_only, for_kinds, is_interpreted, random_scene

STRAIGHT_THROUGH = FourierSurfel(margin=0.5)
PUBLISHED_ROUTING = FourierSurfel(margin=0.5, outside_feeds_radius=False)


def with_sigma(scene: Scene, sigma: float) -> Scene:
    return scene.with_fields(log_sigmas=torch.full((len(scene), 1), math.log(sigma - 0.01)))


def facing_surfel(primitive: FourierSurfel, device: torch.device, size: int) -> Scene:
    """One surfel with three strong lobes, parallel to the image and well inside it."""
    scene = random_scene(primitive, device, count=1, image_size=(size, size), places=(0.5, 0.5), depths=(1, 1))
    scene = replace(scene, camera=replace(scene.camera, cam_from_world=torch.eye(4).double().numpy()))
    return scene.with_fields(
        means=torch.tensor([[0.07, -0.06, 1.0]]),
        quats=torch.tensor([[0.9, 0.0, 0.0, 0.3]]),
        opacity_logits=torch.zeros(1, 1),
        log_radii=torch.tensor([[0.35]]).log(),
        log_aspects=torch.tensor([[0.1]]),
        amplitudes=torch.tensor([[1.0, 0.3, 0.4, 0.7, 0.2, 0.3]]),
    )


@pytest.mark.parametrize(
    "primitive",
    [FourierSurfel(), STRAIGHT_THROUGH, Dome(), Dome(margin=0.5)],
    ids=["exact", "straight-through", "exact dome", "straight-through dome"],
)
@pytest.mark.parametrize("sigma", [0.05, 6.0, 20.0], ids=["hard", "soft", "capped"])
@compiled_only
def test_windows(primitive, sigma, device):
    assert_agrees(with_sigma(random_scene(primitive, device, sizes=(1.5, 5.0), seed=20), sigma))


@pytest.mark.parametrize("frequencies", [1, 2, 5])
@compiled_only
def test_truncated_outlines(frequencies, device):
    assert_agrees(random_scene(FourierSurfel(frequencies=frequencies), device, seed=21), ["rgb"])


@for_kinds(VARIANTS, interpreted=["dome with a margin", "dome at level 3"])
def test_domes_with_a_margin_or_at_lower_levels(kind, device):
    assert_agrees(random_scene(kind(), device, seed=24))


@pytest.mark.parametrize(
    "primitive",
    [
        FourierSurfel(cartesian=True, frequencies=3, keep_area=False),
        FourierSurfel(dome=True, pixels_per_frequency=1.5),
        FourierSurfel(dilation=0.0, frequencies=2, keep_area=False),
        Dome(margin=0.5, outside_feeds_radius=False),
    ],
    ids=["cartesian cone that shrinks", "polar dome at its own level", "published truncation", "published routing"],
)
@compiled_only
def test_options_combine(primitive, device):
    assert_agrees(random_scene(primitive, device, seed=25), ["rgb"])


@pytest.mark.parametrize(
    "primitive",
    [
        STRAIGHT_THROUGH,
        PUBLISHED_ROUTING,
        FourierSurfel(margin=2.0, dilation=0.0),
        FourierSurfel(margin=0.25, antialias=True, frequencies=3),
    ],
    ids=["default", "published routing", "wide and undilated", "narrow, antialiased and truncated"],
)
def test_straight_through_gradients(primitive, device):
    assert_agrees(random_scene(primitive, device, seed=22))


def test_straight_through_gradients_end_with_the_ray(device):
    count, size = (20, (7, 5)) if is_interpreted(device) else (150, (35, 17))
    scene = random_scene(STRAIGHT_THROUGH, device, count=count, image_size=size, sizes=(5, 40), opacity_logits=(2, 8))
    assert (assert_agrees(scene).outputs["alpha"] > 1 - 1e-4).any()


@pytest.mark.parametrize(
    ("primitive", "outputs", "fed"),
    [
        (STRAIGHT_THROUGH, ["rgb"], {"amplitudes", "phases", "log_radii"}),
        (STRAIGHT_THROUGH, ["alpha"], {"amplitudes", "phases", "log_radii"}),
        (STRAIGHT_THROUGH, ["depth", "median_depth", "normal", "distortion"], set()),
        (PUBLISHED_ROUTING, ["rgb", "alpha"], {"amplitudes", "phases"}),
        (FourierSurfel(), ["rgb", "alpha"], set()),
    ],
    ids=["colour", "cover", "geometry", "published routing", "exact"],
)
@compiled_only
def test_which_fields_outside_pixels_feed(primitive, outputs, fed, device):
    scene = facing_surfel(primitive, device, 15)
    inside = reference.render(primitive, scene.fields, scene.camera).weights[0] > 0
    pulls = {name: pull * (name in outputs) for name, pull in random_pulls(scene).items()}
    for pull in pulls.values():
        pull[inside] = 0
    assert {name for name, gradient in run_kernels(scene, pulls).gradients.items() if gradient.any()} == fed


@compiled_only
def test_a_margin_leaves_the_image_alone(device):
    exact, straight = (run_kernels(random_scene(kind, device)) for kind in (FourierSurfel(), STRAIGHT_THROUGH))
    assert_images_close(straight.outputs, exact.outputs)


@pytest.mark.parametrize("primitive", [FourierSurfel(dilation=0.0), STRAIGHT_THROUGH], ids=["exact", "dilated"])
def test_surfels_that_cross_the_plane_of_the_camera(primitive, device):
    placement = {"places": (-1.0, 2.0), "depths": (0.05, 0.3), "sizes": (40, 120), "opacity_logits": (-3, -1)}
    scene = random_scene(primitive, device, seed=23, **placement)
    centres, axes = in_camera({name: field.double() for name, field in scene.fields.items()}, scene.camera)
    crosses = primitive.extents(scene.fields)[:, 0] * axes[:, 2, :2].norm(dim=1) > centres[:, 2]
    misses = (rays(pixel_centres(scene.camera), scene.camera) @ axes[:, :, 2].T) * (axes[:, :, 2] * centres).sum(1) < 0
    assert assert_agrees(scene).weights[crosses & misses.flatten(0, 1).any(dim=0)].any()


@pytest.mark.parametrize("frequencies", [1, 2, 5, 6])
def test_truncation_keeps_the_mass(frequencies):
    scene = with_sigma(facing_surfel(FourierSurfel(frequencies=frequencies), torch.device("cpu"), 201), 1.0)
    radius, camera = scene.primitive.extents(scene.fields)[0, :2].prod().sqrt(), scene.camera
    mass = 2 * math.pi * radius**2 * 0.5 / ((1 + 1) * (1 + 2)) * camera.fx * camera.fy
    assert run_kernels(scene).outputs["alpha"].sum().item() == pytest.approx(mass.item(), rel=2e-3)


@pytest.mark.parametrize(
    "primitive",
    [Dome(), Dome(frequencies=1), Dome(frequencies=3), Dome(pixels_per_frequency=20)],
    ids=["6", "1", "3", "by size"],
)
def test_a_dome_has_one_mass_at_every_level(primitive):
    scene = with_sigma(facing_surfel(FourierSurfel(), torch.device("cpu"), 201), 1.0)
    fields = {name: field for name, field in scene.fields.items() if name not in ("amplitudes", "phases")}
    fields |= {"log_radii": torch.tensor([[0.25]]).log(), "terms": torch.linspace(-0.2, 0.3, 10)[None]}
    alpha = render(replace(scene, primitive=primitive, fields=fields).model(), scene.camera, outputs="alpha").alpha
    mass = math.pi * 0.25**2 * 0.5 / (1 + 1) * scene.camera.fx * scene.camera.fy
    assert alpha.sum().item() == pytest.approx(mass, rel=2e-3)


@pytest.mark.parametrize(
    "amplitudes", [(0, 0, 0, 0, 0, 0), (1, 0, 1, 0, 0, 0), (0, 0, 0, 0, 0, 1)], ids=["none", "pinched", "last only"]
)
@pytest.mark.parametrize("primitive", [STRAIGHT_THROUGH, FourierSurfel(frequencies=1)], ids=["whole", "truncated"])
def test_singular_outlines_centred_on_a_pixel_stay_finite(primitive, amplitudes, device):
    scene = facing_surfel(primitive, device, 7).with_fields(
        means=torch.tensor([[0.0, 0.0, 1.0]]),
        quats=torch.tensor([[1.0, 0.0, 0.0, 0.0]]),
        amplitudes=torch.tensor([amplitudes]).float(),
        phases=torch.zeros(1, 6),
    )
    outputs, gradients = run_kernels(replace(scene, camera=replace(scene.camera, cx=3.5, cy=3.5)))
    assert all(values.isfinite().all() for values in (outputs | gradients).values())
    if any(amplitudes):
        # The centre has no angle. The floors that stand in for one may take 0.1 % off its inset.
        assert outputs["alpha"][3, 3].item() == pytest.approx(0.5, rel=5e-3)
        assert gradients["opacity_logits"].any()


@pytest.mark.parametrize("frequencies", [0, 7])
def test_frequencies_out_of_range_are_refused(frequencies):
    with pytest.raises(ImpastoError, match="between 1 and 6"):
        FourierSurfel(frequencies=frequencies)
