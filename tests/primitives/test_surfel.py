"""What is the Gaussian surfel's own: the published low-pass filter."""

import torch

from impasto.primitives import GaussianSurfel
from tests.raster.agreement import assert_agrees, assert_images_close, run_kernels
from tests.reference.geometry import in_camera, pixel_centres, project
from tests.scenes import compiled_only, random_scene

PUBLISHED = GaussianSurfel(dilation=0.0, low_pass=True)


def test_surfels_about_as_large_as_the_filter(device):
    assert_agrees(random_scene(PUBLISHED, device, sizes=(0.3, 1.5), seed=50))


@compiled_only
def test_a_speck_is_drawn_as_the_filter_at_the_depth_of_its_centre(device):
    scene = random_scene(PUBLISHED, device, count=1, places=(0.3, 0.7), sizes=(1e-3, 1e-3))
    centre = in_camera(scene.in_world(), scene.camera)[0][0]
    distances = (pixel_centres(scene.camera) - project(centre, scene.camera)).norm(dim=2)
    alpha = scene.fields["opacity_logits"].sigmoid() * torch.exp(-(distances**2))
    drawn = alpha > 1 / 255
    assert drawn.sum() > 4
    assert_images_close(run_kernels(scene).outputs, {"alpha": alpha * drawn, "depth": centre[2] * drawn})
