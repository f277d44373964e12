"""Cutting outlines into lobes at their deepest valleys."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from impasto.training.densify.lobes.shapes import Shapes, compass, directions_at

MAX_LOBES = 4
LOBE_SAMPLES = 16
_OUTLINE_SAMPLES = 64
_STEP = math.tau / _OUTLINE_SAMPLES
_LEAST_DEPTH = 0.25  # as a share of the lower of the two peaks beside a valley
_LEAST_WIDTH = math.radians(30)


class Lobes(NamedTuple):
    """The sectors between neighbouring valleys, in order of parent and then of angle."""

    parents: Tensor  # [M] rows
    following: Tensor  # [M]: the lobe that starts where this one ends
    starts: Tensor  # [M, 1] radians
    widths: Tensor  # [M, 1] radians
    radii: Tensor  # [M, LOBE_SAMPLES] of the outline, from the start to the end
    centroids: Tensor  # [M, 1], complex

    @property
    def areas(self) -> Tensor:
        """[M, 1], over pi."""
        return self.radii.square().mean(1, keepdim=True) * self.widths / math.tau


def find_lobes(shapes: Shapes) -> Lobes:
    """A shape with fewer than two valleys has none."""
    valleys = _valleys(shapes)
    counts = valleys.isfinite().sum(1)
    parents, places = (valleys.isfinite() & (counts[:, None] > 1)).nonzero(as_tuple=True)
    following = torch.arange(len(parents), device=parents.device) - places + (places + 1) % counts[parents]
    starts = valleys[parents, places, None]
    widths = (starts[following] - starts) % math.tau

    shares = (torch.arange(LOBE_SAMPLES, device=parents.device) + 0.5) / LOBE_SAMPLES
    owners, directions = shapes.take(parents), directions_at(starts + widths * shares)
    radii = owners.radii(directions)
    return Lobes(parents, following, starts, widths, radii, owners.centroids(directions, radii))


def _valleys(shapes: Shapes) -> Tensor:
    """[N, MAX_LOBES] ascending angles, padded with infinity."""
    radii = shapes.radii(compass(_OUTLINE_SAMPLES, shapes.terms.device))
    before, after = radii.roll(1, 1), radii.roll(-1, 1)
    depths = _depths(radii, is_minimum=(radii < before) & (radii <= after))

    # The vertex of a parabola through three samples of r², which is smooth even where r reaches 0.
    rise_before, rise_after = before.square() - radii.square(), after.square() - radii.square()
    samples = torch.arange(_OUTLINE_SAMPLES, device=radii.device)
    angles = _STEP * (samples + 0.5 * (rise_before - rise_after) / (rise_before + rise_after))

    gaps = (samples - samples[:, None]) % _OUTLINE_SAMPLES
    is_apart = gaps.minimum(gaps.T) * _STEP >= _LEAST_WIDTH
    chosen = []
    for _ in range(MAX_LOBES):
        depth, deepest = depths.max(1)
        chosen.append(angles.gather(1, deepest[:, None]).where(depth[:, None] >= _LEAST_DEPTH, math.inf))
        depths = depths * is_apart[deepest]
    return torch.cat(chosen, dim=1).sort(1).values


def _depths(radii: Tensor, is_minimum: Tensor) -> Tensor:
    """At each minimum, 1 - r / (the lower peak beside it). Elsewhere 0."""
    passed = is_minimum.cumsum(1)
    hills = passed.where(passed < passed[:, -1:], 0)  # the last hill wraps round to join the first
    peaks = torch.zeros_like(radii).scatter_reduce(1, hills, radii, "amax").gather(1, hills)
    return (1 - radii / peaks.minimum(peaks.roll(1, 1))).where(is_minimum, 0.0)
