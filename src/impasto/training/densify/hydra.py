"""HYDRA (Jurca et al. 2026): planar relocation that knows the outlines of Fourier surfels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.primitives import FourierSurfel, Primitive
from impasto.primitives.fourier import sigmas
from impasto.primitives.series import terms_of
from impasto.training.clock import Clock
from impasto.training.densify.base import rows_where, select
from impasto.training.densify.lobes import decompose
from impasto.training.densify.lobes.shapes import Shapes, compass
from impasto.training.densify.planar import PlanarChain
from impasto.training.population import Children, Population

_DIRECTIONS = 32  # in which the longest radius is sought


@dataclass(frozen=True)
class Hydra(PlanarChain):
    """A large candidate with lobes is not split, but becomes one surfel for each lobe."""

    lobes: bool = False
    lobe_pixels: float = 24.0  # a surfel is large if it reached this far from its centre in some view

    def fertility(self, splats: dict[str, Tensor], clock: Clock) -> Tensor:
        """By opacity and by sharpness in turn."""
        return 1 / sigmas(splats).flatten() if clock.step // self.every % 2 else super().fertility(splats, clock)

    def divided(
        self, population: Population, splats: dict[str, Tensor], primitive: Primitive, rows: Tensor, births: int
    ) -> list[Children]:
        large = rows_where((population.tallies["widest"][rows] > self.lobe_pixels) & self.lobes)
        if not len(large):
            return super().divided(population, splats, primitive, rows, births)
        lobes = decompose(select(splats, rows[large]), dome=isinstance(primitive, FourierSurfel) and primitive.dome)
        owners = large[lobes.parents]
        lobe_counts = owners.bincount(minlength=len(rows))
        fits = (lobe_counts - 1).clamp(min=1).cumsum(0) <= births
        kept = rows_where(fits[owners])
        halves = super().divided(population, splats, primitive, rows[fits & (lobe_counts == 0)], births)
        return [Children(rows[owners[kept]], select(lobes.changes, kept)), *halves]

    def long_radii(self, splats: dict[str, Tensor], extents: Tensor) -> Tensor:
        shapes = Shapes.standard(terms_of(splats), splats["log_sigmas"], splats["opacity_logits"])
        directions = compass(_DIRECTIONS, extents.device)
        stretched = torch.complex(directions.real * extents[:, :1], directions.imag * extents[:, 1:2])
        longest = (shapes.radii(directions) * stretched.abs()).argmax(1, keepdim=True)
        return torch.nn.functional.pad(torch.view_as_real(stretched.gather(1, longest)[:, 0]), (0, 1))
