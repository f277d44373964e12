"""A bound holds every pixel that its splat reaches. Images alone could miss this, as bins round a bound up."""

import pytest
import torch

from impasto.raster.drawing import Drawing
from impasto.raster.spec import BOUNDS, Spec
from impasto.table import Table
from impasto.workspace import Workspace
from tests.reference.geometry import pixel_centres
from tests.reference.layers import MIN_ALPHA
from tests.reference.rendering import LAYERS
from tests.scenes import KINDS, VARIANTS, Scene, for_kinds, random_scene

PLACEMENTS = {
    "ordinary": {"opacity_logits": (-5, 6)},
    "specks": {"sizes": (0.02, 1.0), "opacity_logits": (-2, 6)},
    "close": {"places": (-0.5, 1.5), "depths": (0.03, 0.5), "sizes": (5, 40)},
}


def bounds_of(scene: Scene) -> Table:
    splats = scene.model().splats
    spec = Spec(scene.primitive, splats.layout, sh_degree=1)
    drawing = Drawing(splats, scene.camera, (0.0, 0.0, 0.0), spec, Workspace(scene.device))
    return Table(BOUNDS, drawing.bounds.view(len(splats.blocks), BOUNDS.size, -1), len(scene)).to("cpu")


@for_kinds(KINDS | VARIANTS)
@pytest.mark.parametrize("placement", PLACEMENTS.values(), ids=PLACEMENTS)
def test_bounds_hold_every_pixel_that_is_reached(kind, placement, device):
    scene = random_scene(kind(), device, count=120, image_size=(35, 21), seed=40, **placement)
    pixels = pixel_centres(scene.camera).expand(len(scene), -1, -1, -1)
    layers = LAYERS[scene.primitive.name](scene.primitive, scene.in_world(), scene.camera, pixels)
    reached = layers.alpha > MIN_ALPHA if layers.reached is None else layers.reached
    rows = reached.nonzero()[:, 0]
    assert len(rows.unique()) > len(scene) / 4

    bounds = bounds_of(scene)
    centres, half_sides, lean = bounds["ellipse"][rows].double().split(2, dim=1)
    (x, y), lean = ((pixels[reached] - centres) / half_sides).T, lean[:, 0]
    assert (bounds["depth"][rows] > 0).all()
    assert torch.all(x**2 - 2 * lean * x * y + y**2 <= (1 - lean**2) * (1 + 1e-4))
