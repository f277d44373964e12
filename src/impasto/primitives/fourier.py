"""The Fourier surfel (Jurca et al. 2026): a flat splat whose outline is a Fourier series."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.lanes import (
    LOG2_E,
    Number,
    Value,
    as_value,
    clamp,
    cos_sin,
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
from impasto.primitives.outline import Outline, Terms, energy
from impasto.primitives.plane import HOMOGRAPHY_SIZE, Plane, hit, random_quats
from impasto.primitives.series import POLAR_FIELDS, equal_area_radii, terms_of
from impasto.primitives.viewpoint import Placed, Viewpoint
from impasto.table import Fields, Layout

FREQUENCIES = 6
SHARPEST, _SOFTEST = 0.01, 10.0
_START_AMPLITUDE = 0.1
_DEVIATIONS = 2.5  # of a Gaussian that is about as large, in a radius
_BETA, _GAMMA = 3.0, 0.5  # of the straight-through surrogate


@dataclass(frozen=True)
class FourierSurfel(Primitive):
    """alpha = opacity (1 - (rho / r(theta))^p)^sigma, inside the outline r(theta) = R |Σ_k c_k e^(i k theta)|.

    As published, p is 1, and the window is a cone. With p = 2 it is a dome.
    As published, c_k = a_k² / Σ a² e^(i phase_k), so that the outline stays within the radius R. In the Cartesian
    form, c is (1, stored terms) over its length, so that R is the radius of the disc of equal area.
    The plane is then stretched by the aspect along its first axis and squeezed by it along the second.
    """

    name: ClassVar[str] = "fourier"
    details: ClassVar[Mapping[str, int]] = {"terms": 2}
    dilation: float = 0.15
    cartesian: bool = False
    dome: bool = False
    frequencies: int = FREQUENCIES  # how many are drawn
    pixels_per_frequency: float = 0.0  # above 0, a surfel draws one frequency for each such length in its radius
    keep_area: bool = True  # R grows to make up for the frequencies that are left out
    # Above 0, gradients are straight-through and come from outside, as far as where the inset is minus this.
    margin: float = field(default=0.0, metadata={"scheduled": True})
    outside_feeds_radius: bool = True  # the paper lets outside pixels move only the coefficients

    def __post_init__(self) -> None:
        if not 1 <= self.frequencies <= FREQUENCIES:
            raise ImpastoError(f"frequencies must be between 1 and {FREQUENCIES}, not {self.frequencies}.")

    @property
    def layout(self) -> Layout:
        series = {"terms": 2 * FREQUENCIES - 2} if self.cartesian else dict.fromkeys(POLAR_FIELDS, FREQUENCIES)
        return Layout.of(log_radii=1, log_aspects=1, log_sigmas=1, **series)

    @property
    def shape_size(self) -> int:
        return HOMOGRAPHY_SIZE + 2 + 2 * self.frequencies - 1

    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        radius, aspect, opacity = exp(splat["log_radii"][0]), exp(splat["log_aspects"][0]), placed.opacity
        sigma = minimum(SHARPEST + exp(splat["log_sigmas"][0]), _SOFTEST)

        # Outside pixels reach only the coefficients, so the radius goes to whichever side should have it.
        unit = detach(radius) if self.outside_feeds_radius else radius
        growth = radius / unit if self.outside_feeds_radius else 1.0
        terms = self._drawn_terms(splat, growth, radius * view.fx / placed.centre[2])
        outline = Outline.of(terms)

        plane = sharp = Plane.of(placed, [unit * aspect, unit / aspect], view)
        if self.dilation:
            # The window on a disc of radius r has the variance r² / spread along each axis.
            spread = 2.0 * (sigma + 2.0) if self.dome else (sigma + 3.0) * (sigma + 4.0) * (1 / 3)
            plane = sharp.dilated(spread * self.dilation / energy(terms))
            if self.antialias:
                opacity *= abs(sharp.determinant / plane.determinant)

        visible_share = 1.0 - exp2(log2(MIN_ALPHA / maximum(opacity, MIN_ALPHA)) / sigma)
        share = where(opacity > MIN_ALPHA, 1.0 + self.margin if self.margin else visible_share, 0.0)
        bound = plane.bound(outline.longest(terms) * (sqrt(share) if self.dome else share), placed, view)
        shape = [*plane.homography(), opacity, sigma, *outline.even, *outline.odd]
        return Footprint(shape, bound, placed.facing(placed.axes[2]))

    def _drawn_terms(self, splat: Fields, growth: Number, radius_in_pixels: Value) -> Terms:
        """`growth` times the terms of this level of detail."""
        if self.cartesian:
            parts = splat["terms"]
            whole = [[as_value(1.0), as_value(0.0)], *map(list, zip(parts[::2], parts[1::2], strict=True))]
            unit, area = rsqrt(energy(whole)), as_value(1.0)
        else:
            squares = [amplitude * amplitude for amplitude in splat["amplitudes"]]
            weights = [square * (1.0 / maximum(total(squares), 1e-12)) for square in squares]
            weights[0] = maximum(weights[0], 1e-6)  # so that every level has an area to keep
            whole = [_times(cos_sin(phase), weight) for weight, phase in zip(weights, splat["phases"], strict=True)]
            unit, area = as_value(1.0), dot(weights, weights)

        kept = whole[: self.frequencies]
        if self.pixels_per_frequency:  # the last one fades in, so that nothing pops
            level = detach(radius_in_pixels * sqrt(area)) * (1 / self.pixels_per_frequency)
            kept[1:] = [_times(term, clamp(level - k, 0.0, 1.0)) for k, term in enumerate(kept[1:], start=1)]
        if self.keep_area and (self.frequencies < FREQUENCIES or self.pixels_per_frequency):
            unit = sqrt(area) * rsqrt(energy(kept))
        return [_times(term, unit * growth) for term in kept]

    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        opacity, sigma, *coefficients = shape[HOMOGRAPHY_SIZE:]
        u, v, depth_ratio = hit(shape[:HOMOGRAPHY_SIZE], dx, dy)
        outline = Outline.split(coefficients)
        inset = self._inset(outline, u, v, depth_ratio)
        log_inset = log2(maximum(inset, 1e-12))
        window = where(inset > 0.0, exp2(sigma * log_inset), 0.0)
        alpha = opacity * window
        by_sigma = alpha * log_inset * math.log(2)
        local = [part * (depth_ratio * _DEVIATIONS) for part in (u, v)]
        if not self.margin:
            # Below sigma = 1 the slope is infinite at the edge.
            by_inset = alpha * sigma / maximum(inset, 1e-3)
            alpha = with_slopes(alpha, (opacity, window), (sigma, by_sigma), (inset, by_inset))
            return Coverage(alpha, depth_ratio, local=local)

        drawn = where(alpha > MIN_ALPHA, 1.0, 0.0)
        routed = self._inset(outline, *(with_slopes(value, (value, drawn)) for value in (u, v, depth_ratio)))
        by_inset = opacity * _surrogate_slope(maximum(inset, -self.margin), sigma)
        alpha = with_slopes(alpha, (opacity, window * drawn), (sigma, by_sigma * drawn), (routed, by_inset))
        return Coverage(alpha, depth_ratio, inset > -self.margin, local)

    def _inset(self, outline: Outline, u: Value, v: Value, depth_ratio: Value) -> Value:
        """1 - (rho / r(theta))^p: 1 at the centre, 0 on the outline."""
        squared = u * u + (v * v + 1e-12)
        outline_squared = maximum(outline.squared(u * rsqrt(squared), v * rsqrt(squared)), 1e-6)
        if self.dome:
            return 1.0 - squared * (depth_ratio * depth_ratio) * (1.0 / outline_squared)
        return 1.0 - squared * rsqrt(squared) * depth_ratio * rsqrt(outline_squared)

    def mass(self, sigma: Tensor) -> Tensor:
        """The integral of the window over the plane, as a share of the area of any outline."""
        return (sigma + 1).reciprocal() * (1 if self.dome else 2 / (sigma + 2))

    def size(self, splat: Fields) -> Value:
        aspect = exp(splat["log_aspects"][0])
        return 0.5 * exp(splat["log_radii"][0]) * (aspect + 1.0 / aspect)

    def start(self, sizes: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        count, sigma = len(sizes), torch.full_like(sizes, 3.5 if self.dome else 1.16)
        fields = {
            "quats": random_quats(count, generator),
            "log_radii": torch.zeros(count, 1),
            "log_aspects": torch.zeros(count, 1),
            "log_sigmas": (sigma - SHARPEST).log(),
        }
        if self.cartesian:
            fields["terms"] = torch.zeros(count, 2 * FREQUENCIES - 2)
        else:  # an amplitude of zero would never get a gradient
            is_first = torch.arange(FREQUENCIES) == 0
            fields["amplitudes"] = torch.full((count, FREQUENCIES), _START_AMPLITUDE).masked_fill(is_first, 1.0)
            fields["phases"] = torch.rand(count, FREQUENCIES, generator=generator) * math.tau * ~is_first
        equal_mass = (2 / self.mass(sigma)).sqrt()
        return fields | self.scaled(fields, sizes * equal_mass / equal_area_radii(terms_of(fields)))

    def extents(self, splats: dict[str, Tensor]) -> Tensor:
        """The half axes of the ellipse of equal area, and no thickness."""
        radii = equal_area_radii(terms_of(splats))
        aspects = splats["log_aspects"].exp()
        return torch.cat([radii * aspects, radii / aspects, torch.zeros_like(radii)], dim=1)

    def scaled(self, splats: dict[str, Tensor], factors: Tensor) -> dict[str, Tensor]:
        first, second = factors.log()[:, :1], factors.log()[:, -1:]
        return {
            "log_radii": splats["log_radii"] + (first + second) / 2,
            "log_aspects": splats["log_aspects"] + (first - second) / 2,
        }

    def shrinkage(self, splats: dict[str, Tensor], powers: Tensor, weights: Tensor) -> Tensor:
        """Keeps the integral over the plane."""
        sigma = sigmas(splats)
        return (weights * self.mass(sigma * powers) / self.mass(sigma)).sum(1, keepdim=True).rsqrt()


def sigmas(splats: dict[str, Tensor]) -> Tensor:
    """[N, 1] exponents of the window: near 0 is a hard edge, 10 a soft blob."""
    return (SHARPEST + splats["log_sigmas"].exp()).clamp(max=_SOFTEST)


def _times(term: Sequence[Value], factor: Number) -> list[Value]:
    return [part * factor for part in term]


def _surrogate_slope(inset: Value, sigma: Value) -> Value:
    """The derivative of S softplus^sigma + gamma S, where S and softplus are of beta times the inset."""
    growth = exp2(inset * (_BETA * LOG2_E))
    step = growth / (1.0 + growth)
    softplus = log2(1.0 + growth) * (1 / (_BETA * LOG2_E))
    power = exp2(sigma * log2(softplus))
    return step * (_BETA * (1.0 - step) * (power + _GAMMA) + sigma * step * power / softplus)
