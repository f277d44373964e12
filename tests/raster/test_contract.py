"""Every primitive against the reference, in value and gradient. A new one inherits these by being listed."""

import pytest
import torch

from impasto.raster.spec import OUTPUTS
from tests.raster.agreement import BACKGROUND, assert_agrees, run_kernels
from tests.scenes import KINDS, for_kinds, is_interpreted, random_scene

# The interpreter has time to take only one solid kind and one flat one through everything.
every_kind, compiled_kinds = for_kinds(KINDS, interpreted=["gaussian", "fourier"]), for_kinds(KINDS)


@for_kinds(KINDS, interpreted=KINDS)
def test_all_outputs_together(kind, device):
    assert_agrees(random_scene(kind(), device))


@pytest.mark.parametrize("output", OUTPUTS)
@compiled_kinds
def test_each_output_alone(kind, output, device):
    assert_agrees(random_scene(kind(), device, seed=1), [output])


@pytest.mark.parametrize("sh_degree", [0, 2, 3])
@compiled_kinds
def test_other_degrees_of_harmonics(kind, sh_degree, device):
    assert_agrees(random_scene(kind(), device, sh_degree=sh_degree, seed=2), ["rgb"])


@every_kind
def test_without_dilation(kind, device):
    assert_agrees(random_scene(kind(dilation=0.0), device, seed=3))


@every_kind
def test_antialiased_splats_smaller_than_a_pixel(kind, device):
    assert_agrees(random_scene(kind(dilation=0.4, antialias=True), device, sizes=(0.2, 2.0), seed=4))


@every_kind
def test_a_deep_stack_ends_its_rays(kind, device):
    # More splats than the compositor takes between two looks at which tiles are finished.
    count, size = (40, (9, 7)) if is_interpreted(device) else (150, (35, 17))
    scene = random_scene(kind(), device, count=count, image_size=size, sizes=(15, 60), opacity_logits=(0, 8))
    expected = assert_agrees(scene)
    assert (expected.outputs["alpha"] > 1 - 1e-4).all()
    assert not expected.weights.flatten(1).any(dim=1).all()


@every_kind
def test_opaque_splats_are_clamped(kind, device):
    scene = random_scene(kind(), device, count=2, places=(0.3, 0.7), sizes=(200, 400), opacity_logits=(7, 9))
    assert assert_agrees(scene).weights.max().item() == pytest.approx(0.99)


@every_kind
def test_large_splats_centred_outside_the_image(kind, device):
    scene = random_scene(kind(), device, places=(-0.7, 1.7), sizes=(8, 40), opacity_logits=(-3, 0), seed=5)
    assert_agrees(scene)


@every_kind
def test_splats_that_reach_behind_the_camera(kind, device):
    scene = random_scene(kind(), device, depths=(0.03, 0.5), sizes=(20, 90), opacity_logits=(-3, 0), seed=6)
    assert (scene.primitive.extents(scene.fields).amax(dim=1) > 0.5).any()
    assert_agrees(scene)


@every_kind
def test_the_near_plane_cuts_by_the_depth_of_the_centre(kind, device):
    before, beyond = (
        random_scene(kind(), device, count=2, places=(0.3, 0.7), depths=depths, sizes=(4, 8), seed=7)
        for depths in [(0.0195, 0.0199), (0.0201, 0.0205)]
    )
    assert not run_kernels(before).outputs["alpha"].any()
    assert run_kernels(beyond).outputs["alpha"].any()


@pytest.mark.parametrize("image_size", [(1, 1), (33, 1), (2, 33)], ids=str)
@every_kind
def test_slivers_of_images(kind, image_size, device):
    assert_agrees(random_scene(kind(), device, count=3, image_size=image_size, sizes=(1, 3), seed=8))


@every_kind
def test_splats_at_one_depth_are_blended_in_their_order(kind, device):
    scene = random_scene(kind(), device, places=(0.3, 0.7), seed=9)
    assert_agrees(scene.with_fields(means=scene.fields["means"][torch.arange(len(scene)) % 2]), ["rgb"])


@pytest.mark.parametrize(
    "emptiness",
    [{"count": 0}, {"depths": (-3, -1)}, {"places": (5, 6)}, {"opacity_logits": (-9, -6)}],
    ids=["no splats", "behind", "beside", "too faint"],
)
@every_kind
def test_an_empty_view_is_the_background(kind, emptiness, device):
    outputs, gradients = run_kernels(random_scene(kind(), device, **emptiness))
    assert (outputs.pop("rgb") == torch.tensor(BACKGROUND)).all()
    assert not any(values.any() for values in [*outputs.values(), *gradients.values()])
