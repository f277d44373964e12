"""Building a model from fields, and its frame."""

import numpy as np
import pytest
import torch

from impasto.errors import ImpastoError
from impasto.model import Frame, Model
from impasto.primitives import PRIMITIVES, FourierSurfel, Gaussian
from tests.scenes import random_camera, random_scene

CPU = torch.device("cpu")


@pytest.mark.parametrize("kind", PRIMITIVES.values(), ids=PRIMITIVES)
@pytest.mark.parametrize("sh_degree", range(4))
def test_fields_in_any_order_make_a_model_of_their_degree(kind, sh_degree):
    fields = random_scene(kind(), CPU, count=5, sh_degree=sh_degree).fields
    model = Model.from_fields(kind(), dict(reversed(fields.items())))
    assert (len(model), model.sh_degree, model.device) == (5, sh_degree, CPU)
    torch.testing.assert_close(model.splats.fields(), fields, rtol=0, atol=0)


@pytest.mark.parametrize(
    "changes",
    [
        {"means": None},
        {"quats": torch.zeros(4, 4)},
        {"opacity_logits": torch.zeros(5)},
        {"sh_rest": torch.zeros(5, 10)},
        {"colours": torch.zeros(5, 3)},
    ],
    ids=["missing", "too few rows", "flat", "no such degree", "unknown"],
)
def test_wrong_fields_are_refused_with_the_right_ones(changes):
    fields = random_scene(Gaussian(), CPU, count=5).fields | changes
    with pytest.raises(ImpastoError, match=r"gaussian model has the fields means \[N, 3\].*log_scales \[N, 3\]"):
        Model.from_fields(Gaussian(), {name: field for name, field in fields.items() if field is not None})


def test_with_fields_replaces_differentiably_and_keeps_the_rest():
    scene = random_scene(FourierSurfel(), CPU, count=5)
    model = Model(scene.primitive, scene.model().splats, Frame((1, 2, 3), 4), background=(1, 1, 1))
    means = torch.ones(5, 3, requires_grad=True)
    changed = model.with_fields(means=means)
    assert (changed.frame, changed.background) == (model.frame, model.background)
    torch.testing.assert_close(changed.splats.fields(), scene.fields | {"means": means})
    torch.testing.assert_close(model.splats.fields(), scene.fields)
    assert torch.autograd.grad(changed.splats["means"].sum(), means)[0].eq(1).all()


def test_a_frames_own_camera_sees_its_points_in_the_same_directions():
    frame, camera, own_point = Frame((10.0, -20.0, 5.0), 7.0), random_camera(31, 17), np.array([0.3, -0.2, 0.9])
    in_world = camera.cam_from_world[:3] @ [*(frame.origin + frame.scale * own_point), 1]
    np.testing.assert_allclose(frame.own_camera(camera).cam_from_world[:3] @ [*own_point, 1] * frame.scale, in_world)
