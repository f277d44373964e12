"""Gains for each view absorb its exposure."""

import pytest
import torch
from torch import Tensor

from impasto.canvas import Canvas
from impasto.training.appearance import Appearance, AppearanceFit

CPU, WEIGHT = torch.device("cpu"), 0.8
IMAGE = 0.2 + 0.6 * torch.rand(21, 37, 3, generator=torch.Generator().manual_seed(0))
both_kinds = pytest.mark.parametrize("network", [False, True], ids=["gains", "network"])


def gradient_after_a_step(fit: AppearanceFit, view: int, photo: Tensor) -> Tensor:
    d_canvas = Canvas.of(torch.ones_like(IMAGE))
    fit.update(Canvas.of(IMAGE), Canvas.of(photo), view, WEIGHT * IMAGE.numel(), d_canvas)
    return d_canvas.pixels(range(3)) - 1


def gains_of(fit: AppearanceFit, view: int) -> Tensor:
    """[3]. Against a black photo, the slope of the L1 error is the gain."""
    return gradient_after_a_step(fit, view, 0 * IMAGE).mean(dim=(0, 1)) / WEIGHT


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8], ids=str)
def test_gains_start_by_adding_the_plain_l1_gradient(dtype):
    levels = torch.randint(256, IMAGE.shape, generator=torch.Generator().manual_seed(1))
    photo = levels.byte() if dtype == torch.uint8 else levels / 255
    found = gradient_after_a_step(AppearanceFit(Appearance(True, network=False), 3, 0, CPU, {}), 1, photo)
    torch.testing.assert_close(found, WEIGHT * (IMAGE - levels / 255).sign())


@pytest.mark.parametrize(
    ("network", "rate", "exposures"),
    [(False, 4e-3, [[1.25, 1.0, 0.9], [0.8, 1.0, 1 / 0.9]]), (True, 1e-3, [[0.8] * 3, [0.55] * 3])],
    ids=["gains", "network"],  # whose gains cannot exceed 1
)
def test_each_view_learns_its_exposure(network, rate, exposures):
    fit, exposures = AppearanceFit(Appearance(True, network, rate), 2, 0, CPU, {}), torch.tensor(exposures)
    for step in range(160):
        gradient_after_a_step(fit, step % 2, exposures[step % 2] * IMAGE)
    torch.testing.assert_close(torch.stack([gains_of(fit, view) for view in (0, 1)]), exposures, rtol=0, atol=0.05)


def test_an_exposure_that_all_views_share_is_left_to_the_model():
    fit = AppearanceFit(Appearance(True, network=False, rate=2e-3), 2, 0, CPU, {})
    for step in range(60):
        gradient_after_a_step(fit, step % 2, 0.5 * IMAGE)
    torch.testing.assert_close(gains_of(fit, 0) * gains_of(fit, 1), torch.ones(3), rtol=0, atol=0.01)


@both_kinds
def test_a_fit_carries_on_from_its_state(network):
    settings = Appearance(True, network, rate=1e-3)
    fit = AppearanceFit(settings, 2, 0, CPU, {})
    for _ in range(2):
        again = AppearanceFit(settings, 2, 1, CPU, fit.state())
        for view in 0, 1:
            assert torch.equal(*(gradient_after_a_step(each, view, 0.7 * IMAGE) for each in (fit, again)))
        torch.testing.assert_close(again.state(), fit.state(), rtol=0, atol=0)


@both_kinds
def test_a_fit_depends_on_its_seed_alone_and_leaves_torchs_generator_alone(network):
    before = torch.get_rng_state()
    first = AppearanceFit(Appearance(True, network), 2, 5, CPU, {}).state()
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    torch.testing.assert_close(AppearanceFit(Appearance(True, network), 2, 5, CPU, {}).state(), first, rtol=0, atol=0)
