"""Outlines as complex terms. Many terms give one outline, so it is outlines that are compared."""

import math

import pytest
import torch
from torch import Tensor

from impasto.primitives.series import equal_area_radii, fields_of, minimum_phase, terms_of


def random_terms() -> Tensor:
    return torch.randn(200, 6, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))


def radii(terms: Tensor) -> Tensor:
    return torch.fft.ifft(terms, n=64, norm="forward").abs()


@pytest.mark.parametrize("cartesian", [False, True])
def test_either_form_holds_any_outline(cartesian):
    terms = random_terms()
    torch.testing.assert_close(radii(terms_of(fields_of(terms, cartesian=cartesian))), radii(terms))


def test_the_disc_of_equal_area():
    terms = random_terms()
    areas = radii(terms).square().mean(dim=1, keepdim=True) * math.pi
    torch.testing.assert_close(math.pi * equal_area_radii(terms) ** 2, areas)


def test_minimum_phase_keeps_the_outline_and_moves_area_to_the_first_terms():
    before = random_terms()
    after = minimum_phase(before)
    torch.testing.assert_close(radii(after), radii(before))
    gains = (after.abs().square() - before.abs().square()).cumsum(dim=1)
    assert gains.min() > -1e-5 and gains[:, 0].mean() > 0.5
    torch.testing.assert_close(minimum_phase(after), after)


@pytest.mark.parametrize(
    ("terms", "wanted"),
    [
        ([1, 2, 0, 0, 0, 0], [2, 1, 0, 0, 0, 0]),
        ([3, 0, 0, 0, 0, 0], [3, 0, 0, 0, 0, 0]),
        ([0, 0, 0, 0, 0, 3], [3, 0, 0, 0, 0, 0]),
        ([0, 1, 0, 1, 0, 0], [1, 0, 1, 0, 0, 0]),
        ([0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0]),
    ],
    ids=["reversed", "disc", "last only", "pinched", "none"],
)
def test_minimum_phase_of_singular_outlines(terms, wanted):
    terms, wanted = (torch.tensor([each], dtype=torch.complex64) for each in (terms, wanted))
    torch.testing.assert_close(minimum_phase(terms), wanted)
