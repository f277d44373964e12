"""Fourier surfels that share a window and a plane, whose points are complex numbers."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from impasto.primitives.fourier import sigmas
from impasto.primitives.series import equal_area_radii, fields_of


class Shapes(NamedTuple):
    centres: Tensor  # [N, 1], complex
    terms: Tensor  # [N, K], complex
    log_sigmas: Tensor  # [N, 1]
    opacity_logits: Tensor  # [N, 1]
    dome: bool

    @classmethod
    def standard(cls, terms: Tensor, log_sigmas: Tensor, opacity_logits: Tensor, dome: bool = False) -> Self:
        """At the origin, and scaled to the area of the unit disc."""
        return cls(torch.zeros_like(terms[:, :1]), terms / equal_area_radii(terms), log_sigmas, opacity_logits, dome)

    def take(self, rows: Tensor | slice) -> "Shapes":
        return Shapes(self.centres[rows], self.terms[rows], self.log_sigmas[rows], self.opacity_logits[rows], self.dome)

    def fields(self, units: Tensor, *, cartesian: bool = False) -> dict[str, Tensor]:
        """The fields that say what is drawn about each centre, if a length of 1 here is `units` [N, 1] long."""
        outlines = fields_of(self.terms * units, cartesian=cartesian)
        return outlines | {"log_sigmas": self.log_sigmas, "opacity_logits": self.opacity_logits}

    @property
    def sigmas(self) -> Tensor:
        return sigmas({"log_sigmas": self.log_sigmas})

    @property
    def centroid_shares(self) -> Tensor:
        """[N, 1]: how far along a thin sector its centroid lies, weighted by alpha. 2/3 for a hard edge."""
        if self.dome:
            return math.gamma(1.5) * ((self.sigmas + 2).lgamma() - (self.sigmas + 2.5).lgamma()).exp()
        return 2 / (self.sigmas + 3)

    def radii(self, directions: Tensor) -> Tensor:
        """[N, D] distances from the centres to the outlines, along unit `directions` [D] or [N, D]."""
        series = self.terms[:, -1:]
        for term in reversed(self.terms.split(1, dim=1)[:-1]):  # type: ignore[no-untyped-call]
            series = series * directions + term
        return (series.real.square() + series.imag.square() + 1e-12).sqrt()

    def centroids(self, directions: Tensor, radii: Tensor) -> Tensor:
        """[N, 1] means, weighted by alpha, of the sectors that evenly spaced `directions` and their `radii` sweep."""
        moments = (radii**3 * directions).sum(1, keepdim=True) / radii.square().sum(1, keepdim=True)
        return self.centres + self.centroid_shares * moments


def directions_at(angles: Tensor) -> Tensor:
    return torch.complex(angles.cos(), angles.sin())


def compass(count: int, device: torch.device) -> Tensor:
    """`count` evenly spaced directions."""
    return directions_at(torch.arange(count, device=device) * (2 * torch.pi / count))
