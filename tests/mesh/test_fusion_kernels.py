"""The lane programs of meshing, against their float64 twins."""

import math
from itertools import product

import numpy as np
import pytest
import torch

from impasto.mesh.colouring import colours_of
from impasto.mesh.depth_maps import DepthMap
from impasto.mesh.fusion.grid import Grid
from impasto.mesh.fusion.integration import fuse
from impasto.mesh.surface import Surface
from tests.reference import fusion as reference
from tests.reference.geometry import pixel_centres
from tests.scenes import is_interpreted, random_camera


def wavy_views(device):
    """Two views of the origin, whose depths disagree, and each have a jump and a hole. Also their pictures."""
    depth_maps, pictures = [], []
    for seed, distance in enumerate((1.0, 2.5)):
        camera = random_camera(23, 17, seed)
        camera = camera.moved_to(-distance * camera.rotation[2])
        x, y = pixel_centres(camera).float().unbind(2)
        nearness = 1 / (distance + 0.1 * torch.sin(0.5 * x + 0.3 * y) + 1.5 * (x > 13))
        nearness[7:9, 6:8] = 0
        pictures.append(torch.randint(256, (17, 23, 3), generator=torch.Generator().manual_seed(seed)))
        packed = (pictures[-1] * torch.tensor([1, 256, 65536])).sum(2).int()
        depth_maps.append(DepthMap(camera, nearness.to(device), packed.to(device)))
    return depth_maps, pictures


@pytest.mark.parametrize("radius", [0.3, math.inf])
def test_distances_match_the_reference(radius, device):
    depth_maps, _ = wavy_views(device)
    grid = Grid((0.01, -0.02, 0.03), 0.06, 0.06 / radius)
    # Most of these straddle the edge of a view, or lie outside it or behind its camera.
    firsts = [(0, 0, 0), (-7, -7, 0)] if is_interpreted(device) else list(product(range(-21, 21, 7), repeat=3))
    found = fuse(depth_maps, grid, np.array(firsts).T, 4, device).cpu().flatten().double()

    places = (torch.tensor(firsts)[:, None] + torch.tensor(list(product(range(8), repeat=3)))).flatten(0, 1)
    offsets, stretch = reference.uncontracted(0.06 * places.double(), radius)
    views = [(camera, nearness.cpu()) for camera, nearness, _ in depth_maps]
    wanted = reference.fuse(offsets + offsets.new_tensor(grid.centre), 0.06 * stretch, views, 4)
    assert (wanted < 0).any() and (wanted > 0).any() and wanted.isnan().any()
    # Rounding may put a rare voxel on the other side of a pixel's centre, where the slope jumps.
    assert (~torch.isclose(found, wanted, rtol=0, atol=1e-3, equal_nan=True)).sum() <= len(wanted) // 20_000


def test_colours_match_the_reference(device):
    depth_maps, pictures = wavy_views(device)
    random = np.random.default_rng(0)
    points, tolerances = random.normal(0, 0.7, (3, 77)), random.uniform(0.02, 0.2, 77)
    found = colours_of(Surface(points, tolerances, np.empty((0, 3), int)), depth_maps, device)

    views = [(each.camera, each.nearness.cpu(), picture) for each, picture in zip(depth_maps, pictures, strict=True)]
    wanted = reference.colours(torch.from_numpy(points.T), torch.from_numpy(tolerances), views)
    assert 0 < wanted.isnan().sum() < wanted.numel() / 2
    np.testing.assert_allclose(found, wanted.nan_to_num(128), atol=0.51)
