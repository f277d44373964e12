"""The gradient of the loss on the size of textures, against autograd through the planes that the reference builds."""

import pytest
import torch
from torch import Tensor

from impasto.primitives import Gaussian
from impasto.primitives.viewpoint import Viewpoint
from impasto.textures import PerPrimitive
from impasto.textures.painting import Painting
from impasto.workspace import Workspace
from tests.raster.agreement import assert_norms_close, leaves
from tests.reference import texture as reference
from tests.scenes import Scene, SmallNeural, compiled_only, random_scene

WEIGHT = 0.3


def sparsity_gradients(scene: Scene, rows: Tensor) -> dict[str, Tensor]:
    """With these splats in view, and no pull from the image."""
    model = scene.model()
    painting = Painting(model.texture, model.splats, Workspace(scene.device))
    texels = painting(rows.to(scene.device), Viewpoint.of(scene.camera))
    found = {name: torch.zeros_like(tensor) for name, tensor in model.texture.tensors.items()}
    painting.pull_back([torch.zeros_like(part) for part in texels], found, WEIGHT)
    return found


def assert_sparsity_agrees(scene: Scene) -> None:
    rows = torch.arange(1, len(scene), 2)  # the others count as zeros
    found = sparsity_gradients(scene, rows)
    fields, tensors = leaves(scene.fields, torch.float64), leaves(scene.tensors, torch.float64)
    planes = reference.planes(scene.painter, tensors, fields, scene.camera, 0.0)
    loss = WEIGHT * reference.sparsity(planes[rows]) * len(rows) / len(scene)
    wanted = torch.autograd.grad(loss, list(tensors.values()), materialize_grads=True)
    assert all(gradient.any() for name, gradient in found.items() if name != "box")
    assert_norms_close(found, dict(zip(tensors, wanted, strict=True)))


@pytest.mark.parametrize("kind", [SmallNeural, PerPrimitive], ids=["neural", "per-primitive"])
def test_splats_in_view_are_pulled_towards_no_texture(kind, device):
    assert_sparsity_agrees(random_scene(Gaussian(), device).textured(kind, planes=1, side=2))


@compiled_only
@pytest.mark.parametrize("options", [{}, {"factored": False, "side": 3}, {"planes": 0}, {"alpha": False}], ids=str)
def test_other_patterns(options, device):
    assert_sparsity_agrees(random_scene(Gaussian(), device).textured(SmallNeural, **options))
