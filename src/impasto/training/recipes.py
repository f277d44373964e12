"""The named methods, with defaults that suit the capture, the device and the length of the run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from impasto.capture import Capture
from impasto.errors import ImpastoError
from impasto.primitives import FourierSurfel, Gaussian
from impasto.training.densify.adaptive import Adaptive
from impasto.training.densify.mcmc import MarkovChain
from impasto.training.densify.planar import PlanarChain
from impasto.training.recipe import FourierRates, FourierRecipe, GaussianRates, Losses, Recipe, Start
from impasto.training.settings import override

_DEFAULTS = {"cpu": {"steps": 7000, "budget": 200_000}, "cuda": {"steps": 30_000, "budget": 1_500_000}}


@dataclass(frozen=True)
class _Mcmc(Recipe):
    method: ClassVar[str] = "mcmc"


@dataclass(frozen=True)
class _Adaptive(Recipe):
    method: ClassVar[str] = "3dgs"


def _fourier(steps: int, **common: Any) -> Recipe:
    return FourierRecipe(
        FourierSurfel(),
        PlanarChain(),
        FourierRates(opacity_logits=0.014),
        Losses(normal=1e-4),
        Start(0.28, 0.75),
        steps,
        **common,
    )


def _mcmc(steps: int, **common: Any) -> Recipe:
    return _Mcmc(Gaussian(), MarkovChain(), GaussianRates(), Losses(), Start(0.5, 0.1), steps, **common)


def _3dgs(steps: int, **common: Any) -> Recipe:
    return _Adaptive(Gaussian(), Adaptive(), GaussianRates(), Losses(), Start(), steps, **common)


METHODS: dict[str, Callable[..., Recipe]] = {"fourier": _fourier, "mcmc": _mcmc, "3dgs": _3dgs}


def make_recipe(method: str, capture: Capture, device: torch.device, settings: Mapping[str, object]) -> Recipe:
    """`settings` has dotted keys, and values that may be text; `Recipe.settings` gives them all back."""
    if method not in METHODS:
        raise ImpastoError(f"There is no method '{method}'. Choose one of: {', '.join(METHODS)}.")
    common = _DEFAULTS[device.type] | {"background": (1.0,) * 3 if capture.has_alpha else (0.0,) * 3}
    steps = override(METHODS[method](**common), settings).steps  # other defaults follow from it
    return override(METHODS[method](**common | {"steps": steps}), settings)
