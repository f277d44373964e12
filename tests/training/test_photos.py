"""Reducing the training photos."""

from types import SimpleNamespace

import pytest
import torch

from impasto.training.clock import Clock
from impasto.training.photos import Photos
from tests.raster.agreement import BACKGROUND
from tests.raster.workspaces import FencedWorkspace
from tests.runs import threads
from tests.scenes import random_camera


@pytest.mark.parametrize(("reduction", "channels"), [(2, 3), (3, 4), (4, 3), (1, 4)])
def test_a_reduced_photo_holds_the_means_of_whole_squares(reduction, channels, device):
    photo = torch.randint(256, (9, 135, channels), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    view, workspace = SimpleNamespace(load=photo.numpy, camera=random_camera(135, 9)), FencedWorkspace(device)
    small = Photos([view], workspace).next(Clock(step=0, steps=1, views=1, seed=0), reduction, BACKGROUND)

    blended = torch.tensor(BACKGROUND).lerp(photo[..., :3] / 255, photo[..., 3:] / 255 if channels == 4 else 1.0)
    wanted = torch.nn.functional.avg_pool2d(blended.double().permute(2, 0, 1), reduction).permute(1, 2, 0)
    torch.testing.assert_close(small.pixels(range(3)).cpu(), wanted.float())
    assert small.data.count_nonzero() == wanted.count_nonzero(), "the border must stay zero"
    assert workspace.breached() == []


def test_photos_beyond_the_limit_are_not_kept(monkeypatch):
    monkeypatch.setattr("impasto.training.photos._KEPT_BYTES", {"cpu": 1_000_000})
    views = [
        SimpleNamespace(load=torch.full((64, 64, 3), index, dtype=torch.uint8).numpy, camera=random_camera(64, 64))
        for index in range(200)
    ]
    with threads(16):
        photos = Photos(views, FencedWorkspace(torch.device("cpu")))
        for step in range(500):
            clock = Clock(step, steps=500, views=len(views), seed=0)
            assert photos.next(clock, 1, BACKGROUND).data.max() == clock.view()
            assert sum(photo.data.nbytes for photo in photos._decoded.values()) < 1_250_000
