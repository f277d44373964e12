"""What is the Gaussian's own, held to the reference and to gsplat's PyTorch functions."""

import pytest
import torch
from gsplat.cuda import _torch_impl as gsplat

from impasto.primitives import Gaussian
from tests.raster.agreement import (
    BACKGROUND,
    assert_agrees,
    assert_images_close,
    assert_norms_close,
    leaves,
    pulled,
    random_pulls,
    run_kernels,
)
from tests.reference.geometry import pixel_centres
from tests.scenes import Scene, is_interpreted, random_scene


def gsplat_rgb(splat: Scene, fields: dict[str, torch.Tensor], sh_degree: int) -> torch.Tensor:
    """The image of a single Gaussian, from gsplat's projection and harmonics."""
    camera = splat.camera
    covariance, _ = gsplat._quat_scale_to_covar_preci(fields["quats"], fields["log_scales"].exp(), compute_preci=False)
    intrinsics = torch.tensor([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], dtype=torch.float64)
    view = torch.from_numpy(camera.cam_from_world)[None], intrinsics[None], camera.width, camera.height
    _, centre, _, conic, compensation = gsplat._fully_fused_projection(
        fields["means"], covariance, *view, eps2d=splat.primitive.dilation, calc_compensations=True
    )
    coefficients = torch.cat([fields["sh_dc"], fields["sh_rest"]], dim=1).view(1, -1, 3)
    sight_line = fields["means"] - torch.from_numpy(camera.position)
    colour = (gsplat._spherical_harmonics(sh_degree, sight_line, coefficients) + 0.5).clamp(min=0)

    (dx, dy), (xx, xy, yy) = (pixel_centres(camera) - centre[0, 0]).unbind(2), conic[0, 0]
    opacity = fields["opacity_logits"].sigmoid() * (compensation if splat.primitive.antialias else 1)
    alpha = (opacity * torch.exp(-(xx * dx**2 + 2 * xy * dx * dy + yy * dy**2) / 2))[..., None]
    alpha = torch.where(alpha > 1 / 255, alpha, 0.0)
    return alpha * colour + (1 - alpha) * torch.tensor(BACKGROUND)


@pytest.mark.parametrize(
    ("primitive", "sh_degree", "placement"),
    [
        (Gaussian(), 0, {"places": (0.1, 0.9)}),
        (Gaussian(dilation=0.4, antialias=True), 1, {"places": (0.1, 0.9), "sizes": (0.4, 1.5)}),
        (Gaussian(), 2, {"places": (-0.4, -0.2), "sizes": (25, 40)}),
        (Gaussian(), 3, {"places": (1.2, 1.4), "sizes": (25, 40)}),
    ],
    ids=["in view", "antialiased", "before the guard band", "beyond the guard band"],
)
def test_projection_and_harmonics_are_gsplats(primitive, sh_degree, placement, device):
    scene = random_scene(primitive, device, count=1 if is_interpreted(device) else 6, sh_degree=sh_degree, **placement)
    pulls = random_pulls(scene, ["rgb"])
    for row in range(len(scene)):
        splat = scene.take(slice(row, row + 1))
        fields = leaves(splat.fields, torch.float64)
        wanted, actual = pulled({"rgb": gsplat_rgb(splat, fields, sh_degree)}, pulls, fields), run_kernels(splat, pulls)
        assert wanted.gradients["means"].any()
        assert_images_close(actual.outputs, wanted.outputs)
        assert_norms_close(actual.gradients, wanted.gradients)


@pytest.mark.parametrize("stretch", [(30, 0.01, 0.02), (2, 3, 1e-6)], ids=["needles", "pancakes"])
def test_extreme_shapes(stretch, device):
    scene = random_scene(Gaussian(), device, sizes=(0.7, 2.0), seed=11)
    assert_agrees(scene.with_fields(log_scales=scene.fields["log_scales"] + torch.tensor(stretch).log()))


def test_a_point_is_drawn_as_wide_as_the_dilation(device):
    scene = random_scene(Gaussian(), device, seed=12)
    assert_agrees(scene.with_fields(log_scales=scene.fields["log_scales"] - 60))
