"""The learned lobe decomposition."""

import math

import numpy as np
import pytest
import torch

from impasto.camera import Camera
from impasto.model import Model
from impasto.primitives import FourierSurfel
from impasto.primitives.series import fields_of, terms_of
from impasto.rendering import render
from impasto.training.densify.base import select
from impasto.training.densify.lobes import decompose, decomposition
from impasto.training.densify.lobes.comparison import drawn_families, relative_errors
from impasto.training.densify.lobes.network import OUTPUTS, corrected_discs, pretrained
from impasto.training.densify.lobes.shapes import Shapes
from impasto.training.densify.lobes.valleys import find_lobes
from tools.pretrain_lobes import HELD_OUT_SEED, random_parents, strays

CPU = torch.device("cpu")
DISC = [1, 0, 0, 0, 0, 0]
LOBED = [
    [0.5, 0.05j, 0.4, 0.03, 0, 0.02j],
    [0.45, 0.1, -0.05j, 0.35j, 0.02, 0.03],
    [0.4, -0.1j, 0.08, 0.05 + 0.04j, -0.3, 0.05j],
]


def surfels(terms, sigma=1.0, opacity=0.7, aspect=1.0, quat=(1.0, 0.0, 0.0, 0.0), mean=(0.0, 0.0, 0.0)):
    terms = torch.as_tensor(terms, dtype=torch.complex64).view(-1, 6)
    shared = {
        "means": mean,
        "quats": quat,
        "opacity_logits": [math.log(opacity / (1 - opacity))],
        "log_aspects": [math.log(aspect)],
        "log_sigmas": [math.log(sigma - 0.01)],
    }
    return fields_of(terms, 0.0) | {name: torch.tensor(row).repeat(len(terms), 1) for name, row in shared.items()}


def lobes_of(terms):
    splats = surfels(terms)
    return find_lobes(Shapes.standard(terms_of(splats), splats["log_sigmas"], splats["opacity_logits"]))


def children_of(splats):
    lobes = decompose(splats)
    return select(splats, lobes.parents) | lobes.changes


def picture(splats, side=128, distance=3.0):
    cam_from_world = np.eye(4)
    cam_from_world[2, 3] = distance
    camera = Camera(side, side, side, side, side / 2, side / 2, cam_from_world)
    count = len(splats["means"])
    colours = {"sh_dc": torch.zeros(count, 3), "sh_rest": torch.zeros(count, 0)}
    return render(Model.from_fields(FourierSurfel(dilation=0.0), splats | colours), camera, outputs="alpha").alpha


def difference(splats, others):
    wanted = picture(splats)
    return ((picture(others) - wanted).norm() / wanted.norm()).item()


@pytest.mark.parametrize("count", [2, 3, 4])
def test_one_frequency_gives_that_many_equal_lobes(count):
    terms, phase = torch.tensor(DISC, dtype=torch.complex64), 0.7
    terms[count] = 0.6 * np.exp(1j * phase)
    lobes = lobes_of(terms)
    valleys = (math.pi - phase + math.tau * torch.arange(count)) / count
    torch.testing.assert_close(lobes.starts.flatten(), valleys, atol=2e-3, rtol=0)
    torch.testing.assert_close(lobes.areas.flatten(), torch.full((count,), 1 / count), atol=2e-3, rtol=0)
    turns = (lobes.centroids.flatten() / torch.polar(torch.ones(count), valleys)).angle()
    torch.testing.assert_close(turns, torch.full((count,), math.pi / count), atol=2e-3, rtol=0)


@pytest.mark.parametrize(("ripple", "count"), [(0.13, 0), (0.16, 3)])
def test_a_valley_must_be_a_quarter_deep(ripple, count):
    assert len(lobes_of([1, 0, 0, ripple, 0, 0]).parents) == count  # the depth is 2 ripple / (1 + ripple)


def test_only_the_four_deepest_valleys_cut():
    # The first frequency lifts the valley at pi the most.
    lobes = lobes_of([1, -0.1, 0, 0, 0, 0.6])
    torch.testing.assert_close(lobes.starts.flatten().rad2deg(), torch.tensor([36.0, 108, 252, 324]), atol=3, rtol=0)
    assert lobes.widths.sum().item() == pytest.approx(math.tau)


def test_only_lobed_surfels_have_children():
    one_valley, broken = [1, 0.8, 0, 0, 0, 0], [math.nan] * 6
    lobes = decompose(surfels([DISC, LOBED[1], one_valley, [0, 0, 0, 1, 0, 0], broken, LOBED[0]]))
    assert lobes.parents.tolist() == [1, 1, 1, 5, 5]
    assert all(field.isfinite().all() for field in lobes.changes.values())
    assert (lobes.changes["amplitudes"] > 0).all()


@pytest.mark.parametrize("terms", [[], [DISC]], ids=["empty", "disc"])
def test_no_children_still_have_every_field(terms):
    splats = surfels(terms)
    lobes = decompose(splats)
    assert lobes.parents.shape == (0,) and lobes.parents.dtype == torch.long
    changed = splats.keys() - {"quats", "log_aspects"}
    assert {name: field.shape for name, field in lobes.changes.items()} == {
        name: (0, splats[name].shape[1]) for name in changed
    }


@pytest.mark.parametrize("terms", LOBED)
@pytest.mark.parametrize(
    ("sigma", "opacity", "aspect"), [(1.0, 0.7, 1.0), (0.2, 0.3, 1.6), (4.0, 0.9999, 0.5), (1.0, 0.02, 1.0)]
)
def test_children_draw_what_the_parent_drew_from_an_oblique_view(terms, sigma, opacity, aspect):
    parent = surfels(terms, sigma, opacity, aspect, quat=(1.6, 0.7, -0.5, 0.6), mean=(0.1, -0.2, 0.3))
    children = children_of(parent)
    assert difference(parent, children) < 0.2
    assert 0.9 < picture(children).sum() / picture(parent).sum() < 1.1


def test_each_child_draws_its_own_lobe():
    children = children_of(surfels([1, 0, -0.8, 0, 0, 0], mean=(0.0, 0.0, 3.0)))  # lobes above and below
    alphas = [picture(select(children, [row])) for row in range(2)]
    shares_above = [(alpha[:64].sum() / alpha.sum()).item() for alpha in alphas]
    assert sorted(shares_above) == pytest.approx([0, 1], abs=0.05)


def test_children_follow_the_parents_scale_pose_and_aspect():
    plain = children_of(surfels(LOBED))
    # A third of a turn about the diagonal takes x to y, and y to z.
    moved = children_of(surfels(0.01 * torch.tensor(LOBED), aspect=2.0, quat=(1.0, 1.0, 1.0, 1.0), mean=(0.1, 0, 0.2)))
    offsets = (0.01 * plain["means"] * torch.tensor([2.0, 0.5, 1.0])).roll(1, 1)
    torch.testing.assert_close(moved["means"], offsets + torch.tensor([0.1, 0, 0.2]), atol=1e-6, rtol=0)
    torch.testing.assert_close(terms_of(moved) / 0.01, terms_of(plain), atol=1e-4, rtol=0)
    for name in ("opacity_logits", "log_sigmas"):
        torch.testing.assert_close(moved[name], plain[name], atol=1e-3, rtol=0)


@pytest.mark.parametrize("terms", LOBED)
def test_the_same_shape_in_other_numbers_has_the_same_children(terms):
    terms, spin = torch.tensor(terms), 1.0
    children = children_of(surfels(terms))
    spun = terms * torch.polar(torch.ones(6), 0.4 + spin * torch.arange(6))
    twins = [
        surfels(spun, quat=(math.cos(spin / 2), 0.0, 0.0, math.sin(spin / 2))),
        surfels(terms.conj().resolve_conj(), quat=(0.0, 1.0, 0.0, 0.0)),  # mirrored, and seen from behind
        surfels(terms.flip(0).conj().resolve_conj()),  # every root reflected
    ]
    for twin in twins:
        assert difference(children, children_of(twin)) < 0.01


def test_unfaithful_children_are_left_out(monkeypatch):
    def network(parents, lobes):
        learned = pretrained(CPU)(parents, lobes)
        return learned._replace(centres=learned.centres + 0.5 * (lobes.parents[:, None] == 1))

    monkeypatch.setattr(decomposition, "pretrained", lambda device: network)
    assert decompose(surfels(LOBED)).parents.unique().tolist() == [0, 2]


def test_families_do_not_bleed_into_other_cells():
    parents, lobes = random_parents(40, np.random.default_rng(2))
    children = corrected_discs(parents, lobes, torch.randn(len(lobes.parents), OUTPUTS, generator=torch.Generator()))
    kept = lobes.parents % 3 == 0
    _, drawn = drawn_families(parents, children.take(kept), lobes.parents[kept], 32)
    assert drawn.amax((1, 2)).nonzero().flatten().tolist() == lobes.parents[kept].unique().tolist()


def test_it_is_repeatable_and_leaves_no_trace():
    pretrained.cache_clear()
    splats, state = {name: field.requires_grad_() for name, field in surfels(LOBED).items()}, torch.get_rng_state()
    first, second = decompose(splats), decompose(splats)
    assert torch.equal(torch.get_rng_state(), state)
    for name, field in first.changes.items():
        assert torch.equal(field, second.changes[name]) and not field.requires_grad


def test_the_shipped_weights_on_held_out_parents():
    parents, lobes = random_parents(600, np.random.default_rng(HELD_OUT_SEED))
    learned = pretrained(CPU)(parents, lobes)
    analytic = corrected_discs(parents, lobes, torch.zeros(len(lobes.parents), OUTPUTS))
    assert relative_errors(parents, learned, lobes.parents, 64).mean() < 0.11
    assert relative_errors(parents, analytic, lobes.parents, 64).mean() > 0.35
    assert strays(learned, lobes).median() < 0.1
