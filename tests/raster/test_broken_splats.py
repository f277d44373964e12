"""Splats that training or a damaged file may produce must spoil neither the image, nor gradients, nor memory."""

import math
from collections.abc import Iterable

import pytest
import torch

from tests.raster.agreement import Result, assert_identical, run_kernels
from tests.raster.workspaces import FencedWorkspace, draw_in
from tests.scenes import KINDS, VARIANTS, Scene, for_kinds, is_interpreted, random_scene

ALL = KINDS | VARIANTS
every_kind = for_kinds(ALL, interpreted=["gaussian", "fourier"])


@pytest.fixture(autouse=True)
def fences(monkeypatch, device):
    """Each render gets exactly the memory that it asks for, and must stay inside it."""
    workspace = FencedWorkspace(device)
    draw_in(workspace, monkeypatch)
    yield
    assert workspace.breached() == []


def in_plain_view(healthy: Scene, count: int) -> Scene:
    """Splats in front of the healthy ones."""
    return random_scene(healthy.primitive, healthy.device, count=count, places=(0.2, 0.8), depths=(0.5, 0.9))


def spoiled(healthy: Scene, names: Iterable[str], value: float) -> Scene:
    """One splat for each column of the named fields, with `value` in that column."""
    columns = [(name, column) for name in names for column in range(healthy.fields[name].shape[1])]
    splats = in_plain_view(healthy, len(columns))
    for row, (name, column) in enumerate(columns):
        splats.fields[name][row, column] = value
    return splats


def resized(splats: Scene, factors: list[float]) -> Scene:
    return splats.with_fields(**splats.primitive.scaled(splats.fields, torch.tensor(factors)[:, None]))


def assert_ignored(broken: Scene, healthy: Scene) -> None:
    outputs, gradients = run_kernels(broken.joined(healthy))
    of_healthy = {name: gradient[len(broken) :] for name, gradient in gradients.items()}
    assert_identical(Result(outputs, of_healthy), run_kernels(healthy), healthy.device)
    assert not any(gradient[: len(broken)].any() for gradient in gradients.values())


def assert_harmless(scene: Scene) -> None:
    outputs, gradients = run_kernels(scene)
    assert [name for name, values in (outputs | gradients).items() if not values.isfinite().all()] == []
    assert outputs["alpha"].min() >= 0 and outputs["alpha"].max() <= 1


@for_kinds(ALL, interpreted=KINDS)
def test_a_nan_in_any_column_culls_its_splat(kind, device):
    healthy = random_scene(kind(), device)
    assert_ignored(spoiled(healthy, healthy.fields, math.nan), healthy)


@every_kind
def test_splats_with_no_place_direction_or_colour_are_culled(kind, device):
    healthy = random_scene(kind(), device)
    broken = spoiled(healthy, ["means", "quats", "sh_dc"], math.inf).joined(
        spoiled(healthy, ["means", "quats", "opacity_logits"], -math.inf),
        spoiled(healthy, ["means"], 1e30),
        in_plain_view(healthy, 1).with_fields(quats=torch.zeros(1, 4)),
        in_plain_view(healthy, 1).with_fields(means=torch.from_numpy(healthy.camera.position).float()[None]),
        random_scene(kind(), device, count=3, depths=(-2, -0.01), sizes=(50, 500)),
        # Undilated, a surfel of 1e30 overflows nothing, and is drawn as the wall that it is.
        resized(in_plain_view(healthy, 2), [1e30 if healthy.primitive.dilation else math.inf, math.inf]),
    )
    assert_ignored(broken, healthy)


@pytest.mark.parametrize("options", [{"dilation": 0.0}, {"dilation": 0.4, "antialias": True}], ids=str)
@for_kinds({name: kind for name, kind in KINDS.items() if name != "low-pass surfel"})  # whose filter draws them
def test_splats_of_no_size_draw_nothing_unless_dilated_at_full_strength(kind, options, device):
    healthy = random_scene(kind(**options), device)
    assert_ignored(resized(in_plain_view(healthy, 5), [0.0, 1e-30, 1e-20, 1e-10, 1e-5]), healthy)


@every_kind
def test_splats_of_every_size_are_harmless(kind, device):
    healthy = random_scene(kind(), device)
    factors = [10.0**power for power in range(-36, 37, 9 if is_interpreted(device) else 1)]
    for part in (factors[: len(factors) // 2], factors[len(factors) // 2 :]):  # giants would hide the specks
        splats = resized(in_plain_view(healthy, len(part)), part)
        assert_harmless(healthy.joined(splats.with_fields(opacity_logits=torch.full((len(part), 1), -2.0))))


@every_kind
def test_an_extreme_in_any_column_is_harmless(kind, device):
    healthy = random_scene(kind(), device, count=2, image_size=(15, 7) if is_interpreted(device) else None)
    for value in [math.inf] if is_interpreted(device) else [math.inf, -math.inf, 1e30, -1e30, 1e12, 40.0, -40.0, 0.0]:
        assert_harmless(healthy.joined(spoiled(healthy, healthy.fields, value)))
