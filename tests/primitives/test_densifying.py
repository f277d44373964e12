"""What densifiers ask of a primitive: starting, measuring, scaling and sharing out its mass."""

import math

import pytest
import torch
from torch import Tensor

from impasto.primitives import FourierSurfel, Gaussian, Primitive
from tests.scenes import KINDS, Dome, random_scene

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def relocation_factor(primitive: Primitive, splats: dict[str, Tensor], opacity: float, copies: int) -> float:
    """How much smaller each of several coincident copies must be to stand in for one splat."""
    shared, powers = 1 - (1 - opacity) ** (1 / copies), range(1, copies + 1)
    weights = [(-1) ** (j - 1) * math.comb(copies, j) * shared**j / opacity for j in powers]
    return primitive.shrinkage(splats, torch.tensor(powers).float(), torch.tensor([weights])).item()


@pytest.mark.parametrize(
    ("opacity", "copies", "factor"), [(0.7, 1, 1.0), (0.5, 2, 0.952152), (0.9, 2, 0.867938), (0.9, 3, 0.827765)]
)
def test_gaussian_relocation(opacity, copies, factor):
    splats = {"log_scales": torch.zeros(1, 3)}
    assert relocation_factor(Gaussian(), splats, opacity, copies) == pytest.approx(factor, abs=1e-6)


@pytest.mark.parametrize(
    ("opacity", "sigma", "copies", "factor"),
    [(0.7, 2, 1, 1.0), (0.5, 1, 2, 0.959683), (0.9, 1, 3, 0.857847), (0.95, 0.1, 2, 0.962556), (0.9, 4, 3, 0.817782)],
)
def test_fourier_relocation(opacity, sigma, copies, factor):
    splats = {"log_sigmas": torch.tensor([[sigma - 0.01]]).log()}
    assert relocation_factor(FourierSurfel(), splats, opacity, copies) == pytest.approx(factor, abs=1e-6)


@every_kind
def test_start_gives_every_own_field(kind):
    splats = kind().start(torch.full((7, 1), 0.1), torch.Generator().manual_seed(0))
    shapes = {name: (7, size) for name, size in (("quats", 4), *kind().layout.sizes)}
    assert {name: field.shape for name, field in splats.items()} == shapes
    assert all(field.isfinite().all() for field in splats.values())
    torch.testing.assert_close(splats["quats"].norm(dim=1), torch.ones(7))


@every_kind
def test_scaling_multiplies_the_extents(kind):
    splats, factors = random_scene(kind(), torch.device("cpu"), count=3).fields, torch.tensor([[0.5], [1.0], [3.0]])
    scaled = splats | kind().scaled(splats, factors)
    torch.testing.assert_close(kind().extents(scaled), kind().extents(splats) * factors)


def test_a_new_surfel_has_the_mass_of_a_gaussian_and_no_dead_amplitude():
    sizes = torch.tensor([[0.01], [2.0]])
    splats = FourierSurfel().start(sizes, torch.Generator().manual_seed(0))
    sigma, radii = 0.01 + splats["log_sigmas"].exp(), FourierSurfel().extents(splats)[:, :1]
    torch.testing.assert_close(radii**2 / ((sigma + 1) * (sigma + 2)), sizes**2)
    assert splats["amplitudes"].all()


def test_a_new_dome_has_the_mass_of_a_gaussian():
    sizes = torch.tensor([[0.01], [2.0]])
    splats = Dome().start(sizes, torch.Generator().manual_seed(0))
    sigma, radii = 0.01 + splats["log_sigmas"].exp(), splats["log_radii"].exp()
    torch.testing.assert_close(radii**2 / (sigma + 1), 2 * sizes**2)
