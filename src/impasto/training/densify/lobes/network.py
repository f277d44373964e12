"""The network that turns a lobe into a surfel, as a correction to a disc of the lobe's area at its centroid.

It works in the lobe's own frame: the parent has the area of the unit disc, the centroid lies along +u, and the
plane is mirrored if need be, so that the lobe ends at a greater radius than it starts at.
"""

import math
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from impasto.primitives.fourier import FREQUENCIES
from impasto.primitives.series import equal_area_radii
from impasto.training.densify.lobes.shapes import Shapes, directions_at
from impasto.training.densify.lobes.valleys import LOBE_SAMPLES, Lobes

SIGMA_RANGE, OPACITY_RANGE = (0.05, 8.0), (0.05, 0.99)  # of the parents in pre-training
_MAX_LOG_SIGMA = math.log(9.9)  # at the primitive's cap, sigma would never get a gradient
_MAX_LOGIT = 6.0  # a more opaque parent draws no more, and a correction would be lost on it

_INPUTS = 2 * (FREQUENCIES - 1) + LOBE_SAMPLES + 19  # the outline, the lobe's radii, and the rest of `_features`
_OUTPUT_SIZES = [2, 1, 1, 1, 2 * (FREQUENCIES - 1)]  # centre, size, sigma, opacity, terms
OUTPUTS = sum(_OUTPUT_SIZES)
_WIDTH, _BLOCKS = 96, 4
_GAIN = 0.25  # corrections are small


class LobeNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(_INPUTS, _WIDTH)
        self.blocks = nn.ModuleList(nn.Linear(_WIDTH, _WIDTH) for _ in range(_BLOCKS))
        self.last = nn.Linear(_WIDTH, OUTPUTS)

    def forward(self, parents: Shapes, lobes: Lobes) -> Shapes:
        """One child for each lobe."""
        hidden = self.first(_features(parents, lobes))
        for block in self.blocks:
            hidden = hidden + nn.functional.silu(block(hidden))
        return corrected_discs(parents, lobes, _GAIN * self.last(hidden))


def weights_path(dome: bool) -> Path:
    return Path(__file__).with_name("dome_weights.safetensors" if dome else "weights.safetensors")


@cache
def pretrained(device: torch.device, dome: bool) -> LobeNetwork:
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's random stream
        network = LobeNetwork()
    network.load_state_dict(load_file(weights_path(dome)))
    return network.requires_grad_(False).to(device)


def corrected_discs(parents: Shapes, lobes: Lobes, corrections: Tensor) -> Shapes:
    """With `corrections` [M, OUTPUTS] of zero, these are the analytic children."""
    owners, frames = parents.take(lobes.parents), _Frames(lobes)
    shift, log_growth, softening, thickening, ripples = corrections.split_with_sizes(_OUTPUT_SIZES, dim=1)
    sizes = lobes.areas.sqrt()
    # A soft window keeps its mass near the centre, so the same shift matters more.
    centres = lobes.centroids + frames.mirrored(_as_complex(shift)) * frames.axes * (2 * owners.centroid_shares)
    terms = torch.cat([torch.ones_like(centres), frames.mirrored(_as_complex(ripples)) * frames.spins.conj()], dim=1)
    return Shapes(
        centres,
        terms * (sizes * log_growth.exp() / equal_area_radii(terms)),
        (owners.log_sigmas.clamp(max=_MAX_LOG_SIGMA) + 2 * softening).clamp(max=_MAX_LOG_SIGMA),
        owners.opacity_logits.clamp(max=_MAX_LOGIT) + 4 * thickening,
        parents.dome,
    )


class _Frames:
    """Multiplying a series by `spins` turns a lobe's centroid onto +u, and a point by `axes` turns it back."""

    def __init__(self, lobes: Lobes) -> None:
        self.angles = lobes.centroids.angle()
        self.axes = directions_at(self.angles)
        self.spins = directions_at(self.angles * torch.arange(1, FREQUENCIES, device=self.angles.device))
        self.is_mirrored = lobes.radii[:, :1] > lobes.radii[:, -1:]

    def mirrored(self, points: Tensor) -> Tensor:
        return points.conj().where(self.is_mirrored, points)


def _features(parents: Shapes, lobes: Lobes) -> Tensor:
    """[M, _INPUTS]. The constants bring each near 0 and to about unit size."""
    owners, frames, areas = parents.take(lobes.parents), _Frames(lobes), lobes.areas

    # The series of r², which fixes the outline and has none of the terms' redundancies.
    terms = parents.terms
    waves = torch.stack([(terms[:, n:] * terms[:, :-n].conj()).sum(1) for n in range(1, FREQUENCIES)], dim=1)
    waves = frames.mirrored(waves[lobes.parents] * frames.spins)

    # Each pair is for the start and the end of the lobe, so mirroring swaps it.
    neighbours = torch.stack([lobes.following.argsort(), lobes.following], dim=1)
    lean = (frames.axes * directions_at(-lobes.starts - lobes.widths / 2)).angle()
    sides = lobes.widths / 2 + torch.cat([lean, -lean], dim=1)  # angles from the centroid to the valleys
    neighbours, sides, radii = (x.flip(1).where(frames.is_mirrored, x) for x in (neighbours, sides, lobes.radii))
    offsets = lobes.centroids / owners.centroid_shares  # with the window's part taken out
    beside = frames.mirrored(offsets[neighbours, 0] * frames.axes.conj())

    sigmas, opacities = owners.sigmas.clamp(*SIGMA_RANGE), owners.opacity_logits.sigmoid().clamp(*OPACITY_RANGE)
    counts = lobes.parents.bincount()[lobes.parents, None]
    points = torch.view_as_real(torch.cat([5 * waves, 1.5 * beside, directions_at(sides)], dim=1)).flatten(1)
    window = [0.7 * sigmas.log(), 6 / (sigmas + 3) - 1.5, 4 * opacities - 2]
    extent = [2 * sides - 2.5, 3 * offsets.abs() - 2.5, areas.log() + 1, 4 * areas[neighbours, 0] - 1.5]
    return torch.cat([points, 2 * radii - 2, *window, *extent, counts == 2, counts == 3], dim=1)


def _as_complex(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs.unflatten(1, (-1, 2)).clone(memory_format=torch.contiguous_format))  # type: ignore[no-untyped-call]
