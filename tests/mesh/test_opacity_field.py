"""The opacity field of one view, against its float64 twin and against the renderer."""

import pytest
import torch

import impasto
from impasto.mesh.tetrahedra.field import OpacityField
from impasto.mesh.tetrahedra.solids import as_solids
from impasto.primitives.ray_gaussian import RayGaussian
from tests.reference import opacity_field as reference
from tests.reference.geometry import pixel_centres, rays
from tests.scenes import SmallNeural, compiled_only, is_interpreted, random_scene


def view_of(scene):
    return next(iter(OpacityField(as_solids(scene.model()), [scene.camera])))


def light(scene, points, least=0.0):
    return view_of(scene).light(points.float().to(scene.device), least).cpu().double()


def at_depths(camera, pixels, depths):
    return (depths * rays(pixels, camera)) @ torch.from_numpy(camera.rotation) + torch.from_numpy(camera.position)


def points_near_splats(scene, count):
    """In no order. A few are outside the view, and the first is behind its camera."""
    generator = torch.Generator().manual_seed(1)
    rows = torch.randint(len(scene), (count,), generator=generator)
    sizes = scene.fields["log_scales"][rows].exp().amax(dim=1, keepdim=True)
    points = scene.fields["means"][rows] + 1.2 * sizes * torch.randn(count, 3, generator=generator)
    points[0] = torch.from_numpy(scene.camera.position - scene.camera.rotation[2])
    return points


def assert_matches_the_reference(scene, count):
    points = points_near_splats(scene, count)
    wanted, borderline = reference.light(
        scene.primitive, scene.fields, scene.camera, points, scene.painter, scene.tensors
    )
    assert wanted.isnan().any() and (wanted < 0.9).any() and borderline.double().mean() < 0.1
    torch.testing.assert_close(
        light(scene, points)[~borderline], wanted[~borderline], rtol=0, atol=2e-4, equal_nan=True
    )


def test_light_matches_the_reference(device):
    assert_matches_the_reference(random_scene(RayGaussian(), device), 27 if is_interpreted(device) else 3001)


@compiled_only
@pytest.mark.parametrize(
    ("primitive", "least_weight"), [(RayGaussian(), 0), (RayGaussian(dilation=0.3, antialias=True), 9)]
)
def test_a_texture_is_read_at_the_point(primitive, least_weight, device):
    assert_matches_the_reference(random_scene(primitive, device).textured(SmallNeural, least_weight=least_weight), 3001)


@compiled_only
def test_splats_between_the_centres_of_pixels_count(device):
    assert_matches_the_reference(random_scene(RayGaussian(), device, count=200, sizes=(0.03, 0.3)), 2001)


@compiled_only
def test_thin_splats_and_those_round_the_camera_count(device):
    scene = random_scene(RayGaussian(), device, depths=(-0.5, 3.0), sizes=(2.0, 30.0), opacity_logits=(-3.0, 0.0))
    thin = scene.fields["log_scales"] - torch.tensor([0.0, 0.0, 5.0])
    assert_matches_the_reference(scene.with_fields(log_scales=thin, log_filters=thin[:, 2:] - 2), 2001)


@compiled_only
def test_a_ray_takes_any_number_of_splats(device):
    scene = random_scene(RayGaussian(), device, count=1500, places=(0.5, 0.5), opacity_logits=(-5.2, -5.1))
    point = scene.fields["means"].double().mean(dim=0, keepdim=True)
    point += 2 * (point - torch.from_numpy(scene.camera.position))
    wanted, _ = reference.light(scene.primitive, scene.fields, scene.camera, point)
    assert float(light(scene, point)) == pytest.approx(float(wanted), rel=0.02) and wanted < 0.996**1500


@compiled_only
def test_opacity_grows_with_depth_to_what_is_rendered(device):
    scene = random_scene(RayGaussian(), device)
    pixels = pixel_centres(scene.camera).flatten(0, 1)
    opacities = torch.stack([1 - light(scene, at_depths(scene.camera, pixels, z)) for z in (0.1, 1, 1.5, 2, 3, 99)])
    assert (opacities.diff(dim=0) >= -1e-5).all() and not opacities[0].any()
    rendered = impasto.render(scene.model(), scene.camera, outputs=["alpha"]).alpha.cpu().flatten().double()
    torch.testing.assert_close(opacities[-1], rendered, rtol=0, atol=2e-4)


@compiled_only
def test_stopping_early_keeps_the_side(device):
    scene = random_scene(RayGaussian(), device, count=400)
    points = points_near_splats(scene, 2001)
    whole, stopped = light(scene, points), light(scene, points, least=0.5)
    assert (stopped > whole).any() and torch.equal(stopped >= 0.5, whole >= 0.5)
