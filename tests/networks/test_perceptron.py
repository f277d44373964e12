"""Perceptrons on sheets, against torch's own layers in float64."""

import math
from itertools import pairwise

import pytest
import torch
from torch import Tensor, nn

from impasto.networks.perceptron import Pass, Perceptron
from impasto.networks.sheets import Batch
from tests.raster.agreement import assert_norms_close
from tests.raster.workspaces import FencedWorkspace
from tests.scenes import compiled_only


def sheet_of(items: Tensor, batch: Batch, beyond: float) -> Tensor:
    sheet = batch.sheet("given", items.shape[1])
    rows = torch.full((len(sheet) * sheet.shape[2], items.shape[1]), beyond)
    rows[: len(items)] = items
    return sheet.copy_(rows.view(len(sheet), -1, items.shape[1]).mT)


def items_of(sheet: Tensor, batch: Batch) -> Tensor:
    return sheet.mT.flatten(0, 1)[: batch.count].cpu()


def by_torch(network: Perceptron, parameters: Tensor, inputs: Tensor, pulls: Tensor) -> dict[str, Tensor]:
    layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(network.sizes))
    nn.utils.vector_to_parameters(parameters.double(), layers.parameters())
    x = inputs = inputs.double().requires_grad_()
    for index, layer in enumerate(layers[:-1]):
        x = torch.sin(layer(x) * (1 if index else network.frequency)) if network.frequency else layer(x).relu()
    output = layers[-1](x)
    output.backward(pulls.double())
    d_parameters = torch.cat([parameter.grad.flatten() for parameter in layers.parameters()])
    return {"output": output.detach(), "d_parameters": d_parameters, "d_inputs": inputs.grad}


def assert_matches_torch(network: Perceptron, count: int, device: torch.device) -> None:
    generator, batch = torch.Generator().manual_seed(0), Batch(count, FencedWorkspace(device))
    parameters, used = network.start(generator), network.sizes[0] - 1
    inputs, pulls = (torch.randn(count, network.sizes[end], generator=generator) for end in (0, -1))
    run = Pass(network, parameters.to(device), sheet_of(inputs, batch, beyond=9.0), batch, "test")
    d_parameters = torch.ones_like(parameters, device=device)
    d_inputs = run.pull_back(sheet_of(pulls, batch, beyond=0.0), d_parameters, used)

    wanted = by_torch(network, parameters, inputs, pulls)
    found = {"output": items_of(run.output, batch), "d_parameters": d_parameters - 1}
    assert_norms_close(
        found | {"d_inputs": items_of(d_inputs, batch)}, wanted | {"d_inputs": wanted["d_inputs"][:, :used]}
    )
    assert batch.workspace.breached() == []


with_each_activation = pytest.mark.parametrize("frequency", [0.0, 15.0], ids=["relu", "sine"])


@with_each_activation
def test_a_pass_and_its_adjoint(frequency, device):
    assert_matches_torch(Perceptron((5, 3, 2, 7), frequency), 37, device)


@compiled_only
@with_each_activation
@pytest.mark.parametrize(
    ("sizes", "count"),
    [((2, 1, 1), 1), ((4, 8, 4), 64), ((51, 13, 13, 13, 6), 65), ((3, 5, 9), 17_001)],
    ids=["least", "whole squares", "deep", "several groups of strips in a share"],
)
def test_other_sizes(sizes, count, frequency, device):
    assert_matches_torch(Perceptron(sizes, frequency), count, device)


@pytest.mark.parametrize(
    ("frequency", "limits"),
    [(0.0, [51**-0.5, 128**-0.5, 128**-0.5]), (15.0, [math.sqrt(6 / 51) / 15, math.sqrt(6 / 128), 128**-0.5])],
    ids=["relu", "sine"],
)
def test_parameters_start_uniform_in_the_published_ranges(frequency, limits):
    network = Perceptron((51, 128, 128, 48), frequency)
    layers = network.layers(network.start(torch.Generator().manual_seed(0)))
    for (weights, biases), limit in zip(layers, limits, strict=True):
        assert [-weights.min(), weights.max(), weights.std() * 3**0.5] == pytest.approx([limit] * 3, rel=0.03)
        assert 0.9 < biases.abs().max() * weights.shape[1] ** 0.5 <= 1
