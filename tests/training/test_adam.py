"""Adam for a texture's tensors, against the reference."""

import math

import pytest
import torch

from impasto.training.adam import Adam
from tests import reference

SHAPES, RATES = {"odd": (5, 7), "single": (1,), "fixed": (2, 3)}, {"odd": 0.1, "single": 0.03}


@pytest.mark.parametrize("plain", [True, False], ids=["plain", "only with a gradient"])
def test_steps_match_the_reference(plain, device):
    generator = torch.Generator().manual_seed(0)
    values = {name: torch.randn(shape, generator=generator) for name, shape in SHAPES.items()}
    adam = Adam(values, device, plain)
    wanted = {name: torch.stack([value, 0 * value, 0 * value]).double() for name, value in values.items()}
    for step in (1, 2, 3):
        for name, rate in RATES.items():
            gradient = 1e-6 * torch.randn(SHAPES[name], generator=generator)
            gradient[step::3] = 0
            adam.gradients[name] += gradient.to(device)
            move, *moments = reference.adam(gradient.double(), *wanted[name][1:], torch.tensor(step).double())
            stepped = torch.stack([wanted[name][0] + rate * move, *moments])
            wanted[name] = stepped.where(plain | (gradient != 0), wanted[name])
        adam.step(RATES, step)

    for name in SHAPES:
        found = torch.cat([adam.values[name][None], adam.moments[name]]).cpu().double()
        torch.testing.assert_close(found, wanted[name], rtol=1e-4, atol=0)
        assert not adam.gradients[name].any()


@pytest.mark.parametrize("plain", [True, False], ids=["plain", "only with a gradient"])
def test_a_gradient_that_is_not_a_number_is_dropped(plain, device):
    adam = Adam({"some": torch.ones(3)}, device, plain)
    adam.gradients["some"][1] = math.nan
    adam.step({"some": 0.1}, 1)
    assert adam.values["some"].eq(1).all() and not adam.gradients["some"].any() and not adam.moments["some"].any()
