"""The Fourier surfel (Jurca et al. 2026): a flat splat whose outline is a Fourier series."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.lanes import (
    LOG2_E,
    Value,
    detach,
    dot,
    exp,
    exp2,
    log2,
    maximum,
    minimum,
    rsqrt,
    sqrt,
    total,
    where,
    with_slopes,
)
from impasto.primitives.base import MIN_ALPHA, Coverage, Footprint, Primitive
from impasto.primitives.outline import Outline
from impasto.primitives.plane import HOMOGRAPHY_SIZE, Plane, hit
from impasto.primitives.viewpoint import Placed, Viewpoint
from impasto.table import Fields, Layout

FREQUENCIES = 6
_SHARPEST, _SOFTEST = 0.01, 10.0
_START_SIGMA, _START_AMPLITUDE = 1.16, 0.1
_BETA, _GAMMA = 3.0, 0.5  # of the straight-through surrogate


@dataclass(frozen=True)
class FourierSurfel(Primitive):
    """alpha = opacity (1 - rho / r(theta))^sigma, inside the outline r(theta) = R |Σ_k b_k e^(i (phase_k + k theta))|.

    The weights b_k = a_k² / Σ a² come from the stored amplitudes, so the outline stays within the radius R.
    The plane is then stretched by the aspect along its first axis and squeezed by it along the second.
    """

    name: ClassVar[str] = "fourier"
    dilation: float = 0.15
    frequencies: int = FREQUENCIES  # how many are drawn; R grows to keep the area of the whole series
    # Above 0, gradients are straight-through and come from up to this many radii outside.
    margin: float = field(default=0.0, metadata={"scheduled": True})
    outside_feeds_radius: bool = True  # the paper lets outside pixels move only the coefficients

    def __post_init__(self) -> None:
        if not 1 <= self.frequencies <= FREQUENCIES:
            raise ImpastoError(f"frequencies must be between 1 and {FREQUENCIES}, not {self.frequencies}.")

    @property
    def layout(self) -> Layout:
        return Layout.of(log_radii=1, log_aspects=1, log_sigmas=1, amplitudes=FREQUENCIES, phases=FREQUENCIES)

    @property
    def shape_size(self) -> int:
        return HOMOGRAPHY_SIZE + 2 + 2 * self.frequencies - 1

    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        radius, opacity = exp(splat["log_radii"][0]), placed.opacity
        sigma = minimum(_SHARPEST + exp(splat["log_sigmas"][0]), _SOFTEST)
        squares = [amplitude * amplitude for amplitude in splat["amplitudes"]]
        weights = [square * (1.0 / maximum(total(squares), 1e-12)) for square in squares]

        # Outside pixels reach only the coefficients, so the radius goes to whichever side should have it.
        unit = detach(radius) if self.outside_feeds_radius else radius
        growth = radius / unit if self.outside_feeds_radius else 1.0
        weights = [weight * growth for weight in weights]
        energy = dot(weights, weights)
        if self.frequencies < FREQUENCIES:
            kept = [maximum(weights[0], 1e-6), *weights[1 : self.frequencies]]
            weights = [weight * sqrt(energy / dot(kept, kept)) for weight in kept]
        outline = Outline.of(weights, splat["phases"][: self.frequencies])

        aspect = exp(splat["log_aspects"][0])
        plane = sharp = Plane.of(placed, [unit * aspect, unit / aspect], view)
        if self.dilation:
            # The window on a disc of radius r has the variance 3 r² / ((sigma + 3)(sigma + 4)) along each axis.
            plane = sharp.dilated((sigma + 3.0) * (sigma + 4.0) * (self.dilation / 3) / energy)
            if self.antialias:
                opacity *= abs(sharp.determinant / plane.determinant)

        visible_share = 1.0 - exp2(log2(MIN_ALPHA / maximum(opacity, MIN_ALPHA)) / sigma)
        share = where(opacity > MIN_ALPHA, 1.0 + self.margin if self.margin else visible_share, 0.0)
        bound = plane.bound(outline.longest(weights) * share, placed, view)
        return Footprint([*plane.homography(), opacity, sigma, *outline.even, *outline.odd], bound, placed.axes[2])

    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        opacity, sigma, *coefficients = shape[HOMOGRAPHY_SIZE:]
        u, v, depth_ratio = hit(shape[:HOMOGRAPHY_SIZE], dx, dy)
        outline = Outline.split(coefficients)
        inset = _inset(outline, u, v, depth_ratio)
        log_inset = log2(maximum(inset, 1e-12))
        window = where(inset > 0.0, exp2(sigma * log_inset), 0.0)
        alpha = opacity * window
        by_sigma = alpha * log_inset * math.log(2)
        if not self.margin:
            # Below sigma = 1 the slope is infinite at the edge.
            by_inset = alpha * sigma / maximum(inset, 1e-3)
            return Coverage(with_slopes(alpha, (opacity, window), (sigma, by_sigma), (inset, by_inset)), depth_ratio)

        drawn = where(alpha > MIN_ALPHA, 1.0, 0.0)
        routed = _inset(outline, *(with_slopes(value, (value, drawn)) for value in (u, v, depth_ratio)))
        by_inset = opacity * _surrogate_slope(maximum(inset, -self.margin), sigma)
        alpha = with_slopes(alpha, (opacity, window * drawn), (sigma, by_sigma * drawn), (routed, by_inset))
        return Coverage(alpha, depth_ratio, reached=inset > -self.margin)

    def start(self, sizes: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        count = len(sizes)
        # An amplitude of zero would never get a gradient.
        amplitudes = torch.full((count, FREQUENCIES), _START_AMPLITUDE).index_fill(1, torch.tensor(0), 1.0)
        equal_mass = math.sqrt((_START_SIGMA + 1) * (_START_SIGMA + 2)) / _area_share(amplitudes).sqrt()
        return {
            "quats": torch.nn.functional.normalize(torch.randn(count, 4, generator=generator)),
            "log_radii": (sizes * equal_mass).log(),
            "log_aspects": torch.zeros(count, 1),
            "log_sigmas": torch.full((count, 1), math.log(_START_SIGMA - _SHARPEST)),
            "amplitudes": amplitudes,
            "phases": torch.rand(count, FREQUENCIES, generator=generator) * math.tau * (amplitudes < 1),
        }

    def extents(self, splats: dict[str, Tensor]) -> Tensor:
        """The half axes of the ellipse of equal area, and no thickness."""
        radii = splats["log_radii"].exp() * _area_share(splats["amplitudes"]).sqrt()
        aspects = splats["log_aspects"].exp()
        return torch.cat([radii * aspects, radii / aspects, torch.zeros_like(radii)], dim=1)

    def scaled(self, splats: dict[str, Tensor], factors: Tensor) -> dict[str, Tensor]:
        return {"log_radii": splats["log_radii"] + factors.log()}

    def shrinkage(self, splats: dict[str, Tensor], powers: Tensor, weights: Tensor) -> Tensor:
        """Keeps the integral over the plane, which is 2 area / ((sigma + 1)(sigma + 2)) for any outline."""
        sigma = sigmas(splats)
        relative_masses = (sigma + 1) * (sigma + 2) / ((sigma * powers + 1) * (sigma * powers + 2))
        return (weights * relative_masses).sum(1, keepdim=True).rsqrt()


def sigmas(splats: dict[str, Tensor]) -> Tensor:
    """[N, 1] exponents of the window: near 0 is a hard edge, 10 a soft blob."""
    return (_SHARPEST + splats["log_sigmas"].exp()).clamp(max=_SOFTEST)


def _area_share(amplitudes: Tensor) -> Tensor:
    """The area inside the outline over pi R², by Parseval's theorem."""
    return torch.nn.functional.normalize(amplitudes.square(), p=1).square().sum(1, keepdim=True)


def _inset(outline: Outline, u: Value, v: Value, depth_ratio: Value) -> Value:
    """1 - rho / r(theta): 1 at the centre, 0 on the outline."""
    squared = u * u + (v * v + 1e-12)
    cos, sin = u * rsqrt(squared), v * rsqrt(squared)
    return 1.0 - squared * rsqrt(squared) * depth_ratio * rsqrt(maximum(outline.squared(cos, sin), 1e-6))


def _surrogate_slope(inset: Value, sigma: Value) -> Value:
    """The derivative of S softplus^sigma + gamma S, where S and softplus are of beta times the inset."""
    growth = exp2(inset * (_BETA * LOG2_E))
    step = growth / (1.0 + growth)
    softplus = log2(1.0 + growth) * (1 / (_BETA * LOG2_E))
    power = exp2(sigma * log2(softplus))
    return step * (_BETA * (1.0 - step) * (power + _GAMMA) + sigma * step * power / softplus)
