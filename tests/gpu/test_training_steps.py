"""Whole steps of training give the same result on both targets."""

import pytest
import torch

from impasto.lanes.target import CPU, on_cpu_tensors
from impasto.training.recipes import METHODS, make_recipe
from impasto.training.trainer import Trainer
from tests.gpu.catalogue import tiny_capture
from tests.raster.agreement import assert_norms_close

# One step on a reduced photo, and one on a whole photo with any geometry losses.
SETTINGS = {
    "steps": 2,
    "budget": 6,
    "sh_degree": 1,
    "first_reduction": 2,
    "full_size_from": 0.5,
    "losses.geometry_from": 0.5,
    "losses.geometry_every": 1,
    "densifier.stop": 0.0,
}


def trained(capture, recipe, device):
    trainer, losses = Trainer(capture, recipe, device), []
    splats = trainer.population.splats
    if "log_scales" in splats.layout.columns:  # the gradient of a sphere's rotation is only rounding
        rows = torch.arange(splats.count, device=device)
        splats.write("log_scales", rows, splats["log_scales"] + torch.tensor([-0.5, 0.0, 0.4], device=device))
    # Adam takes a full step down any such gradient, unless it has a past.
    trainer.population.second_moments.blocks.fill_(1e-6)
    for _ in range(recipe.steps):
        trainer.advance()
        losses.append(trainer.loss())
    return losses, {name: table.to("cpu").fields() for name, table in trainer.population.tables().items()}


@pytest.mark.parametrize("target_name", ["gpu"])
@pytest.mark.parametrize("method", METHODS)
def test_two_steps_match_the_cpus(method, device, tmp_path):
    capture, cpu = tiny_capture(tmp_path), torch.device("cpu")
    recipe = make_recipe(method, capture, cpu, SETTINGS)
    with on_cpu_tensors(CPU):
        wanted_losses, wanted = trained(capture, recipe, cpu)
    losses, actual = trained(capture, recipe, device)

    assert wanted["first_moments"]["means"].any()
    assert losses == pytest.approx(wanted_losses, rel=1e-5)
    for table, fields in wanted.items():
        assert_norms_close(actual[table], fields)
