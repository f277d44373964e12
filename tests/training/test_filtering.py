"""The size of the 3D filter, against its definition (Yu et al. 2024, Mip-Splatting)."""

import math
from dataclasses import replace

import torch
from torch import Tensor

import impasto
from impasto.camera import Camera
from impasto.primitives import RayGaussian
from impasto.training.filtering import Filter
from tests.reference.rendering import NEAR
from tests.runs import SETTINGS, write_capture
from tests.scenes import random_camera, random_scene

VARIANCE = 0.3


def pixel_sides(means: Tensor, cameras: list[Camera]) -> Tensor:
    """[cameras, N] at each splat, or infinity outside the image widened by 15% on each side."""
    sides = []
    for camera in cameras:
        x, y, z = ((means.double() - torch.from_numpy(camera.position)) @ torch.from_numpy(camera.rotation).T).T
        across, down = (camera.fx * x / z + camera.cx) / camera.width, (camera.fy * y / z + camera.cy) / camera.height
        sides.append(
            (z / camera.fx).where((z > NEAR) & ((across - 0.5).abs() <= 0.65) & ((down - 0.5).abs() <= 0.65), math.inf)
        )
    return torch.stack(sides)


def assert_filters_fit(splats, cameras: list[Camera]) -> None:
    finest = pixel_sides(splats["means"].cpu(), cameras).amin(dim=0)
    wanted = math.sqrt(VARIANCE) * finest.nan_to_num(posinf=finest[finest.isfinite()].max())
    torch.testing.assert_close(splats["log_filters"].cpu().flatten().exp(), wanted.float(), rtol=1e-4, atol=0)


def test_a_filter_follows_the_finest_pixel_that_sees_its_splat(device):
    scene = random_scene(RayGaussian(), device, count=90, places=(-0.4, 1.4), depths=(-0.3, 3))
    nearer = scene.camera.moved_to(scene.camera.position + 0.8 * scene.camera.rotation[2])
    cameras, splats = [scene.camera, replace(nearer, fx=0.7 * nearer.fx), random_camera(9, 30, 1)], scene.model().splats
    Filter(cameras, VARIANCE, device).write(splats)

    finest, chosen = pixel_sides(scene.fields["means"], cameras).min(dim=0)
    assert finest.isinf().any() and set(chosen[finest.isfinite()].tolist()) >= {0, 1}
    assert_filters_fit(splats, cameras)
    others = {name: field for name, field in scene.fields.items() if name != "log_filters"}
    torch.testing.assert_close(splats.to("cpu").fields(others), others, rtol=0, atol=0)


def test_there_is_no_filter_if_no_camera_sees_any_splat(device):
    scene = random_scene(RayGaussian(), device, depths=(-3, -1))
    Filter([scene.camera], VARIANCE, device).write(splats := scene.model().splats)
    assert splats["log_filters"].isfinite().all() and splats["log_filters"].exp().max() < 1e-8


def test_training_sizes_the_filters_at_the_start_and_after_each_round(tmp_path):
    capture, checked = impasto.load_capture(write_capture(tmp_path)), []

    def check(progress):
        if progress.step % SETTINGS["densifier.every"] == 1:
            model = progress.model
            assert_filters_fit(model.splats, [model.frame.own_camera(camera) for camera in model.cameras])
            checked.append(len(model))

    # Only rounds move the splats, so the filters are still exact one step later.
    settings = SETTINGS | {"filter_variance": VARIANCE, "rates.means": 0, "densifier.threshold": 1e-6}
    impasto.train(capture, method="gof", device="cpu", settings=settings, on_progress=check)
    assert len(set(checked)) > 2
