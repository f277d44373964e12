"""Everything that decides a training run. Schedules are fractions of the run, so a short run is a whole one."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, ClassVar

import torch

from impasto.primitives import FourierSurfel, Primitive
from impasto.primitives.series import POLAR_FIELDS
from impasto.raster.drawing import Colour
from impasto.raster.harmonics import MAX_DEGREE
from impasto.textures import Painter
from impasto.training.appearance import Appearance
from impasto.training.clock import Clock
from impasto.training.densify.base import Densifier
from impasto.training.rates import Rates
from impasto.training.settings import Limit, check_limits, flatten
from impasto.training.texturing import Texturing

MAX_BUDGET = 25_000_000  # gathers index a table's floats with 32 bits
MAX_REDUCTION = 4
_TRAINED_LEVELS = 1, 3  # each needs kernels of its own, and those between gain from both

_POINTS_IN_THE_RUN = "densifier.start", "densifier.stop", "densifier.grown_by", "sh_every", "*_from", "unfreeze_at"
_SHARES = "background", "losses.ssim", "*_share", "rates.means_decay", "densifier.min_opacity", "densifier.min_weight"
_LIMITS = {
    **dict.fromkeys(_POINTS_IN_THE_RUN, Limit(0, 1, "a share of the run, not a step")),
    **dict.fromkeys(_SHARES, Limit(0, 1)),
    **dict.fromkeys(["steps", "densifier.every", "losses.geometry_every", "margin_every"], Limit(1, 10**9)),
    **dict.fromkeys(["start.opacity", "densifier.clone_shrink", "densifier.split_squeeze"], Limit(0.01, 1)),
    **dict.fromkeys(["rates.*", "margin", "densifier.clone_noise", "densifier.error_power"], Limit(0, 3)),
    **dict.fromkeys(["densifier.split_offset", "densifier.growth"], Limit(0, 3)),
    "densifier.split_details": Limit(0, 1),
    "*rate": Limit(0, 1),
    **dict.fromkeys(["begin", "texturing.attached_from"], Limit(0, 0.999, "a share of the run, not a step")),
    "budget": Limit(1, MAX_BUDGET),
    "seed": Limit(0, 2**53),
    "sh_degree": Limit(0, MAX_DEGREE),
    "first_reduction": Limit(1, MAX_REDUCTION),
    "start.size": Limit(0.01, 100),
    "start.random_points": Limit(1, MAX_BUDGET),
}


@dataclass(frozen=True)
class Start:
    opacity: float = 0.4
    size: float = 0.7  # of the distance to the nearest points
    budget_share: float = 0.5  # the most that is spent at once; the rest goes where the images turn out to need it
    random_points: int = 20_000  # how many to start with, for a capture that has few points or none
    whole_object: bool = False  # take photos with alpha to show one object whole, so that no point starts out of view


@dataclass(frozen=True)
class Losses:
    ssim: float = 0.2  # the rest is L1
    normal: float = 0.0
    distortion: float = 0.0
    geometry_from: float = 1 / 6  # of the run
    geometry_every: int = 4  # steps; the weights are multiplied by it
    median_depth: bool = False  # GOF's normal loss, in place of that of 2DGS
    distortion_moves_weights: bool = True  # GOF's pulls at depths alone

    def geometry_weights(self, clock: Clock) -> tuple[float, float]:
        """Of the normal and the distortion losses, in this step."""
        applies = clock.progress >= self.geometry_from and clock.step % self.geometry_every == 0
        boost = self.geometry_every * applies
        return self.normal * boost, self.distortion * boost

    def outputs(self, clock: Clock) -> frozenset[str]:
        """What this step has to draw."""
        normal, distortion = self.geometry_weights(clock)
        for_normal = ["normal", "median_depth" if self.median_depth else "depth"] if normal else []
        return frozenset(["rgb", *for_normal, *(["distortion"] if distortion else [])])


@dataclass(frozen=True)
class Recipe:
    method: ClassVar[str]
    primitive: Primitive
    densifier: Densifier
    rates: Rates
    losses: Losses
    start: Start
    steps: int
    budget: int  # the most primitives
    seed: int = 0
    paper: bool = False  # the other settings start from their published values
    plain_adam: bool = False  # every splat moves in every step, and every field has its own moments
    background: Colour = (0.0, 0.0, 0.0)
    random_background: bool = False  # for photos with alpha: against one colour, haze of that colour costs nothing
    sh_degree: int = MAX_DEGREE
    sh_every: float = 1 / 30  # of the run, between one band of harmonics and the next
    first_reduction: int = 2  # the first images are this many times smaller...
    full_size_from: float = 0.5  # ...and they grow in whole steps until here
    begin: float = 0.0  # the point of all these schedules at which the run starts; above 0 for one that carries on
    appearance: Appearance = field(default_factory=Appearance)
    texture: Painter | None = None
    texturing: Texturing | None = None

    def __post_init__(self) -> None:
        check_limits(self, _LIMITS)
        if self.texture:
            self.texture.check_fits(self.primitive)

    def settings(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in flatten(self).items()}

    def sh_degree_at(self, progress: float) -> int:
        return sum(progress >= band * self.sh_every for band in range(1, self.sh_degree + 1))

    def reduction_at(self, progress: float) -> int:
        if progress >= self.full_size_from:
            return 1
        return self.first_reduction - int((self.first_reduction - 1) * progress / self.full_size_from)

    def is_textured_at(self, progress: float) -> bool:
        return self.texturing is not None and progress >= self.texturing.attached_from

    def background_at(self, clock: Clock) -> Colour:
        if not self.random_background:
            return self.background
        red, green, blue = torch.rand(3, generator=clock.generator()).tolist()
        return red, green, blue

    def primitive_at(self, clock: Clock) -> Primitive:
        """The primitive as this step draws it."""
        return self.primitive

    def rates_at(self, progress: float) -> dict[str, float]:
        return self.rates.at(progress)

    def share_done(self, step: int) -> float:
        """An estimate of the share of the run's work in its first steps."""
        costs = [self._cost_at(self.begin + (1 - self.begin) * part / 100) for part in range(100)]
        whole, rest = divmod(100 * step / self.steps, 1)
        return (sum(costs[: int(whole)]) + rest * costs[min(int(whole), 99)]) / sum(costs)

    def _cost_at(self, progress: float) -> float:
        pixels = 0.4 + 0.6 / self.reduction_at(progress) ** 2
        return (0.5 + progress) * pixels * (3 if self.is_textured_at(progress) else 1)


@dataclass(frozen=True)
class OpacityFieldRecipe(Recipe):
    method: ClassVar[str] = "gof"
    filter_variance: float = 0.2  # of the 3D filter, in pixels squared

    def rates_at(self, progress: float) -> dict[str, float]:
        return super().rates_at(progress) | {"log_filters": 0.0}


@dataclass(frozen=True)
class FourierRecipe(Recipe):
    method: ClassVar[str] = "fourier"
    primitive: FourierSurfel
    unfreeze_at: float = 0.02  # of the run; until then the surfels are discs
    margin: float = 0.25  # of the straight-through gradient, in radii; 0 turns it off
    margin_every: int = 8  # steps; the others take the exact gradient
    level_every: int = 8  # steps; one of them draws a random lower level of detail, so that it is good too; 0 is never
    levels_from: float = 0.3  # of the run

    def primitive_at(self, clock: Clock) -> Primitive:
        if clock.progress < self.unfreeze_at:
            return replace(self.primitive, frequencies=1)
        if self.level_every and clock.progress >= self.levels_from and (clock.step + 1) % self.level_every == 0:
            return replace(self.primitive, frequencies=Random(clock.key).choice(_TRAINED_LEVELS))
        reaches_out = clock.step % self.margin_every == 0
        return replace(self.primitive, margin=self.margin) if reaches_out else self.primitive

    def rates_at(self, progress: float) -> dict[str, float]:
        frozen = dict.fromkeys(["terms", *POLAR_FIELDS], 0.0) if progress < self.unfreeze_at else {}
        return super().rates_at(progress) | frozen
