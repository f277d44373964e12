"""A result depends on its inputs alone: not on the number of threads, nor on what was drawn before."""

import pytest
import torch

from impasto.primitives import PRIMITIVES
from impasto.workspace import Workspace
from tests.raster.agreement import assert_identical, run_kernels
from tests.raster.workspaces import draw_in
from tests.scenes import is_interpreted, on_threads, random_scene

pytestmark = pytest.mark.parametrize("kind", PRIMITIVES.values(), ids=PRIMITIVES)


def test_the_number_of_threads_changes_no_bit(kind):
    cpu = torch.device("cpu")
    scene = random_scene(kind(), cpu, count=3000, image_size=(167, 101), sizes=(0.5, 12.0))
    alone, *shared = on_threads(lambda: run_kernels(scene))
    for result in shared:
        assert_identical(result, alone, cpu)


def test_a_reused_workspace_changes_no_bit(kind, device, monkeypatch):
    shapes = [(60, (71, 37)), (9, (71, 37)), (0, (33, 65)), (400, (97, 70)), (30, (20, 9)), (60, (71, 37))]
    if is_interpreted(device):
        shapes = [(4, (17, 7)), (2, (17, 7)), (3, (9, 9))]
    scenes = [
        random_scene(kind(), device, count=count, image_size=size, seed=seed)
        for seed, (count, size) in enumerate(shapes)
    ]
    fresh = [run_kernels(scene) for scene in scenes]
    draw_in(Workspace(device), monkeypatch)
    for scene, wanted in zip(scenes, fresh, strict=True):
        assert_identical(run_kernels(scene), wanted, device)
