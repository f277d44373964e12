"""The numbers that follow from Neural Texture Splatting and Gaussian Opacity Fields, in closed form."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from impasto import Model, render
from impasto.camera import Camera
from impasto.primitives import RayGaussian
from impasto.raster.pattern import Pattern
from impasto.textures import Neural, PerPrimitive, Texture
from tests import reference
from tests.lanes.harness import COUNT, lanewise

EYE = np.array([0.0, 0.0, -4.0])
UNTURNED = Rotation.identity()
OUTPUTS = "rgb", "alpha", "depth", "median_depth", "normal", "distortion"


def camera_of(side: int) -> Camera:
    """At the eye, looking along z."""
    return Camera(side, side, 100.0, 100.0, side / 2, side / 2, np.eye(4)).moved_to(EYE)


def grey_splat(mean, scales, turn: Rotation = UNTURNED) -> Model:
    """Of opacity 1/2."""
    fields = {"means": mean, "quats": np.roll(turn.as_quat(), 1), "opacity_logits": [0], "log_scales": np.log(scales)}
    fields |= {"log_filters": [-20], "sh_dc": [0] * 3, "sh_rest": [0] * 9}
    return Model.from_fields(RayGaussian(0.0), {name: torch.tensor([[*row]]).float() for name, row in fields.items()})


def peak_along_z(mean, scales, turn: Rotation) -> tuple[float, np.ndarray]:
    """Its depth, and its place in deviations along the splat's axes."""
    origin, direction = (turn.inv().apply(vector) / scales for vector in (EYE - mean, [0, 0, 1]))
    depth = -(origin @ direction) / (direction @ direction)
    return depth, origin + depth * direction


def test_the_worked_example_of_a_peak():
    depth, point = peak_along_z((0.1, 0, 0), (0.1, 0.2, 0.05), UNTURNED)
    assert [depth, *point] == pytest.approx([4, -1, 0, 0])


@pytest.mark.parametrize(
    "splat",
    [
        ((0.1, 0, 0), (0.1, 0.2, 0.05), UNTURNED),
        ((0.1, -0.07, 0.3), (0.1, 0.2, 0.05), Rotation.from_rotvec([0.5, -0.9, 0.3])),
        ((0.001, 0.0005, 0), (0.001, 0.002, 0.001), Rotation.from_rotvec([0.5, -0.9, 0.3])),
    ],
    ids=["worked example", "turned", "so small that a difference of squares would cancel"],
)
def test_a_splat_and_its_texture_are_read_where_the_ray_peaks(splat):
    # Each channel has one plane that is not blank, a ramp from -0.9 to 0.9 along x, y or z.
    painter, ramp = PerPrimitive(planes=3, side=2, factored=False, alpha=False), torch.tensor([-0.9, -0.9, 0.9, 0.9])
    texels = torch.zeros(painter.shapes(1)["colour.texels"])
    texels[0, :36] = (torch.eye(3)[..., None] * ramp.atanh()).flatten()
    model = replace(grey_splat(*splat), texture=Texture(painter, {"colour.texels": texels}))
    drawn, (depth, point) = render(model, camera_of(1), outputs=["rgb", "alpha", "median_depth"]), peak_along_z(*splat)

    assert drawn.median_depth.item() == pytest.approx(depth, rel=1e-5)
    assert drawn.alpha.item() == pytest.approx(0.5 * math.exp(-0.5 * point @ point), rel=3e-4)
    assert (drawn.rgb.flatten() / drawn.alpha.item()).tolist() == pytest.approx(0.5 + 0.9 * point / 3 / 3, abs=1e-4)


def test_a_flat_splat_that_faces_the_camera_has_its_depths_normal_and_no_distortion():
    drawn = render(grey_splat((0, 0, 0), (0.3, 0.3, 1e-4)), camera_of(9), outputs=OUTPUTS)
    torch.testing.assert_close(drawn.normal / drawn.alpha[..., None], torch.tensor([0.0, 0, -1]).expand(9, 9, 3))
    outputs = {name: image.double() for name, image in drawn.outputs.items()}
    assert reference.median_normal_loss(outputs, camera_of(9)) == pytest.approx(1 - 7**2 / 9**2)  # all from the border
    assert drawn.distortion.abs().max() < 1e-8


def test_the_worked_example_of_a_factored_plane(device):
    pattern = Pattern(planes=1, side=4, factored=True, reach=3.0, extends=False)

    def read(one):
        plane = [one * texel for texel in (0, 0.2, 0.4, 0.8, 0.5, -0.5, 0.25, 1)]
        inside, beyond = (pattern.offsets({"alpha": plane}, [one * 0.5, one * y], one)["alpha"][0] for y in (2, 3.01))
        return [inside, beyond, pattern.mean_size(plane)]

    found = [result[0].item() for result in lanewise(read, [torch.ones(COUNT)], device)]
    assert found == pytest.approx([0.2 * 0.21875, 0, 0.196875])


def test_the_published_module_has_the_published_size():
    sizes = {name: math.prod(shape) for name, shape in Neural(side=8).shapes(1).items()}
    assert sizes["colour.planes"] + sizes["alpha.planes"] == 3_538_944
    assert sizes["colour.decoder"] + sizes["alpha.decoder"] == 73_024


def test_a_new_module_has_faint_planes_and_one_blank_factor_of_each_pair():
    painter = Neural(side=4, grid=16, width=9)
    tensors = grey_splat((0, 0, 0), (1, 1, 1)).with_texture(painter).texture.tensors
    for field in "colour", "alpha":
        assert tensors[f"{field}.planes"].std() == pytest.approx(1e-3, rel=0.05)
        weights, biases = painter.network(field).layers(tensors[f"{field}.decoder"])[-1]
        weights, biases = weights.view(-1, 2, 4, 9), biases.view(-1, 2, 4)
        assert not weights[:, 0].any() and not biases[:, 0].any()
        assert weights[:, 1].all() and biases[:, 1].eq(0.5).all()
