"""The named methods, with defaults that suit the capture, the device and the length of the run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, TypeVar

import torch

from impasto.capture import Capture
from impasto.errors import ImpastoError
from impasto.primitives import FourierSurfel, Gaussian, GaussianSurfel, RayGaussian
from impasto.training.densify.adaptive import Adaptive
from impasto.training.densify.hydra import Hydra
from impasto.training.densify.mcmc import MarkovChain
from impasto.training.densify.opacity_fields import AdaptiveByRank
from impasto.training.densify.planar import PlanarChain
from impasto.training.published import PUBLISHED_STEPS, published_settings
from impasto.training.rates import FourierRates, GaussianRates, Rates
from impasto.training.recipe import MAX_REDUCTION, FourierRecipe, Losses, OpacityFieldRecipe, Recipe, Start
from impasto.training.settings import override
from impasto.training.start import ENOUGH_POINTS
from impasto.training.texture_defaults import textured

_DEFAULTS = {"cpu": {"steps": 7000, "budget": 200_000}, "cuda": {"steps": 30_000, "budget": 1_500_000}}
_DECIDING = {"steps", "paper", "begin"}  # the settings that other defaults follow from
_STEPS_TO_RECOVER = 500  # from a reset of the opacities
_OBJECT_START = Start(whole_object=True)
_SURFEL_LOSSES = Losses(normal=1e-4)
_FIELD_LOSSES = Losses(
    normal=0.1, distortion=0.25, geometry_from=0.3, median_depth=True, distortion_moves_weights=False
)
# Random points leave faint surfels in mid-air, which spoil new views. With real points, hard pruning only loses detail.
_AFTER_RANDOM_START = {"densifier.min_opacity": 0.1, "densifier.min_weight": 0.15, "densifier.angle_penalty": 0.2}
_LEAST_REDUCED_SIDE = 300  # pixels; below this a step's cost is that of its splats, so smaller images only lose detail

# A short run has as far to go in fewer steps. These are its rates; the classes' own are those of a long run.
_SHORT_STEPS, _LONG_STEPS = 600, 30_000
_SHORT_RATES = {
    "means": 8e-4,
    "quats": 0.02,
    "opacity_logits": 0.1,
    "sh_dc": 0.02,
    "sh_rest": 0.01,
    "log_scales": 0.07,
    "log_radii": 0.05,
    "log_aspects": 0.05,
    "log_sigmas": 0.01,
    "terms": 0.01,
    "amplitudes": 0.05,
    "phases": 0.1,
}

SomeRates = TypeVar("SomeRates", bound=Rates)


@dataclass(frozen=True)
class _Mcmc(Recipe):
    method: ClassVar[str] = "mcmc"


@dataclass(frozen=True)
class _Adaptive(Recipe):
    method: ClassVar[str] = "3dgs"


@dataclass(frozen=True)
class _Surfels(Recipe):
    method: ClassVar[str] = "2dgs"


@dataclass(frozen=True)
class _RelocatedSurfels(Recipe):
    method: ClassVar[str] = "2dgs-mcmc"


def _rates(kind: type[SomeRates], steps: int) -> SomeRates:
    """Log-linear in the length of the run, and rounded so that a run's record is readable."""
    shortness = math.log(_LONG_STEPS / min(max(steps, _SHORT_STEPS), _LONG_STEPS), _LONG_STEPS / _SHORT_STEPS)
    long = asdict(kind())
    rates = {name: long[name] * (_SHORT_RATES[name] / long[name]) ** shortness for name in long.keys() & _SHORT_RATES}
    return kind(**{name: float(f"{rate:.2g}") for name, rate in rates.items()})


def _surfel_rates(kind: type[SomeRates], steps: int) -> SomeRates:
    """Faint surfels are pruned, so opacities must settle between rounds."""
    rates = _rates(kind, steps)
    return replace(rates, opacity_logits=2 * rates.opacity_logits, means_decay=0.05)


def _steps_between_rounds(steps: int) -> int:
    return min(max(steps // 12, 10), 100)


def _fourier(steps: int, **common: Any) -> Recipe:
    densifier = Hydra(every=_steps_between_rounds(steps))
    rates = _surfel_rates(FourierRates, steps)
    return FourierRecipe(
        FourierSurfel(cartesian=True, dome=True), densifier, rates, _SURFEL_LOSSES, Start(), steps, **common
    )


def _mcmc(steps: int, **common: Any) -> Recipe:
    densifier = MarkovChain(every=_steps_between_rounds(steps), min_views=2)
    return _Mcmc(Gaussian(), densifier, _rates(GaussianRates, steps), Losses(), _OBJECT_START, steps, **common)


def _3dgs(steps: int, **common: Any) -> Recipe:
    densifier = Adaptive(every=_steps_between_rounds(steps), reset_every=max(steps // 10, _STEPS_TO_RECOVER))
    rates = _rates(GaussianRates, steps)
    # Gradients on reduced images ask for no fine detail, so the images must be whole well before growth stops.
    return _Adaptive(Gaussian(), densifier, rates, Losses(), Start(), steps, full_size_from=0.3, **common)


def _gof(steps: int, **common: Any) -> Recipe:
    densifier = AdaptiveByRank(
        every=_steps_between_rounds(steps),
        stop=0.6,
        threshold=2e-4,
        min_opacity=0.05,
        reset_every=0,
        min_views=3,
        min_weight=0.05,
    )
    rates = _rates(GaussianRates, steps)
    return OpacityFieldRecipe(
        RayGaussian(), densifier, rates, _FIELD_LOSSES, _OBJECT_START, steps, full_size_from=0.3, **common
    )


def _2dgs(steps: int, **common: Any) -> Recipe:
    densifier = Adaptive(
        every=_steps_between_rounds(steps),
        stop=0.8,
        threshold=2e-4,
        split_size=0.003,
        absolute_gradient=True,
        min_opacity=0.2,
        reset_every=0,
    )
    rates = _surfel_rates(GaussianRates, steps)
    return _Surfels(GaussianSurfel(), densifier, rates, _SURFEL_LOSSES, Start(), steps, full_size_from=0.3, **common)


def _2dgs_mcmc(steps: int, **common: Any) -> Recipe:
    densifier = PlanarChain(every=_steps_between_rounds(steps), split_offset=0.8)
    rates = _surfel_rates(GaussianRates, steps)
    return _RelocatedSurfels(GaussianSurfel(), densifier, rates, _SURFEL_LOSSES, Start(), steps, **common)


METHODS: dict[str, Callable[..., Recipe]] = {
    "fourier": _fourier,
    "mcmc": _mcmc,
    "3dgs": _3dgs,
    "2dgs": _2dgs,
    "2dgs-mcmc": _2dgs_mcmc,
    "gof": _gof,
}


def make_recipe(
    method: str, capture: Capture, device: torch.device, settings: Mapping[str, object], texture: str = "none"
) -> Recipe:
    """`settings` has dotted keys, and values that may be text; `Recipe.settings` gives them all back."""
    if method not in METHODS:
        raise ImpastoError(f"There is no method '{method}'. Choose one of: {', '.join(METHODS)}.")
    side = min(max(view.camera.width, view.camera.height) for view in capture.train)
    common = _DEFAULTS[device.type] | {
        "background": (1.0,) * 3 if capture.has_alpha else (0.0,) * 3,
        "random_background": capture.has_alpha,
        "first_reduction": min(max(side // _LEAST_REDUCED_SIDE, 1), MAX_REDUCTION),
    }
    asked = override(METHODS[method](**common), {key: settings[key] for key in _DECIDING & settings.keys()})
    steps = PUBLISHED_STEPS if asked.paper and "steps" not in settings else asked.steps
    whole = round(steps / (1 - asked.begin))  # the length of a run that starts at 0 and has this pace
    defaults = textured(
        replace(METHODS[method](**common | {"steps": whole}), steps=steps), texture, device, asked.paper
    )
    if isinstance(defaults.densifier, PlanarChain) and len(capture.points) < ENOUGH_POINTS:
        defaults = override(defaults, _AFTER_RANDOM_START)
    return override(defaults, {**(published_settings(method, whole) if asked.paper else {}), **settings})
