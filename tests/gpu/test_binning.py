"""The GPU's bins, on images that are too large to draw in the interpreter."""

import pytest
import torch

from impasto.lanes import GPU
from impasto.raster.binning_gpu import Binning
from impasto.table import Table
from impasto.workspace import Workspace


@pytest.mark.parametrize("target_name", ["gpu"])
@pytest.mark.parametrize("size", [(2001, 1003), (4001, 3003)], ids=["16-bit keys", "32-bit keys"])
def test_a_disc_is_listed_in_the_tiles_that_it_touches_nearest_first(size, device):
    generator, tile, count = torch.Generator().manual_seed(0), torch.tensor(GPU.tile), 70
    centres = torch.tensor(size) - 90 * torch.rand(count, 2, generator=generator)  # in the corner with the last tiles
    radii, depths = (1 + 25 * torch.rand(count, 1, generator=generator) for _ in range(2))
    bounds = Table.of({"ellipse": torch.cat([centres, radii, radii, 0 * radii], dim=1), "depth": depths})
    bins = Binning(bounds.blocks.flatten().to(device), *size, Workspace(device)).bins

    tiles = torch.repeat_interleave(bins.starts.diff()).cpu()
    owners = bins.owners[: len(tiles)].cpu()
    assert (depths[owners, 0].diff() > 0)[tiles.diff() == 0].all()

    every = torch.arange(len(bins.stops))
    first_pixels = torch.stack([every % bins.across, every // bins.across], dim=1)[:, None] * tile + 0.5
    last_pixels = (first_pixels + tile - 1).minimum(torch.tensor(size) - 0.5)
    gaps = (centres.clamp(first_pixels, last_pixels) - centres).norm(dim=2) - radii.T
    listed = torch.zeros_like(gaps).index_put((tiles, owners), torch.tensor(1.0), accumulate=True)
    assert (listed[gaps < 0] == 1).all() and not listed[gaps > 1].any()
