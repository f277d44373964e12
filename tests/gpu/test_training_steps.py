"""Whole steps of training give the same result on both targets."""

import pytest
import torch

from impasto.lanes.target import CPU, on_cpu_tensors
from impasto.training.recipes import METHODS, make_recipe
from impasto.training.trainer import Trainer
from tests.gpu.catalogue import tiny_capture
from tests.raster.agreement import assert_norms_close
from tests.runs import TEXTURES

# One step on a reduced photo, and one on a whole photo with any geometry losses.
SETTINGS = {
    "steps": 2,
    "budget": 6,
    "start.budget_share": 1,
    "sh_degree": 1,
    "first_reduction": 2,
    "full_size_from": 0.5,
    "losses.geometry_from": 0.5,
    "losses.geometry_every": 1,
    "densifier.stop": 0.0,
}
# Both steps with the same kernels, which the interpreter is slow to load.
TEXTURED = {"texturing.attached_from": 0, "sh_degree": 0, "losses.normal": 0}


def trained(capture, recipe, device, nudge=0.0):
    trainer, losses = Trainer(capture, recipe, device), []
    # New splats are round, and the gradient that turns or stretches a round one is mostly rounding.
    splats, generator = trainer.population.splats, torch.Generator().manual_seed(0)
    for name in recipe.primitive.layout.columns:
        noise = 0.4 * torch.randn(splats[name].shape, generator=generator).to(device)
        splats.write(name, torch.arange(splats.count, device=device), splats[name] + noise)
    splats.blocks.mul_(1 + nudge * torch.randn(splats.blocks.shape, generator=generator).to(device))
    # Adam takes a full step down any such gradient, unless it has a past.
    trainer.population.second_moments.blocks.fill_(1e-6)
    for _ in range(recipe.steps):
        trainer.advance()
        losses.append(trainer.loss())
    trainer.population.second_moments.blocks.sqrt_()  # the tolerance is for gradients, not their squares
    tables = {name: table.to("cpu").fields() for name, table in trainer.population.tables().items()}
    # A texture's first moments are its gradients. Its values have taken a full step down each, however small.
    moments = {name: part[0].cpu() for name, part in trainer.state().items() if name.endswith(".moments")}
    assert all(part.any() for name, part in moments.items() if name.endswith(("decoder.moments", "texels.moments")))
    return losses, tables | ({"texture": moments} if recipe.texture else {})


@pytest.mark.parametrize("target_name", ["gpu"])
@pytest.mark.parametrize(
    ("method", "paper", "texture"),
    [
        *((method, False, "none") for method in METHODS),
        ("2dgs", True, "none"),
        ("3dgs", False, "neural"),
        ("2dgs-mcmc", False, "per-primitive"),
    ],
)
def test_two_steps_match_the_cpus(method, paper, texture, device, tmp_path):
    capture, cpu = tiny_capture(tmp_path), torch.device("cpu")
    settings = SETTINGS | {"paper": paper} | TEXTURES[texture] | (TEXTURED if texture != "none" else {})
    recipe = make_recipe(method, capture, cpu, settings, texture)
    with on_cpu_tensors(CPU):
        wanted_losses, wanted = trained(capture, recipe, cpu)
        _, if_nudged = trained(capture, recipe, cpu, nudge=torch.finfo(torch.float32).eps)
    losses, actual = trained(capture, recipe, device)

    assert wanted["first_moments"]["means"].any()
    assert losses == pytest.approx(wanted_losses, rel=1e-5)
    for table, fields in wanted.items():
        assert_norms_close(actual[table], fields, if_nudged[table])
