"""The learned lobe decomposition."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from impasto.camera import Camera
from impasto.model import Model
from impasto.primitives import FourierSurfel
from impasto.primitives.series import fields_of, terms_of
from impasto.rendering import render
from impasto.training.densify.base import select
from impasto.training.densify.hydra import Hydra
from impasto.training.densify.lobes import decompose, decomposition
from impasto.training.densify.lobes.comparison import drawn_families, relative_errors
from impasto.training.densify.lobes.network import OUTPUTS, corrected_discs, pretrained
from impasto.training.densify.lobes.shapes import Shapes, compass
from impasto.training.densify.lobes.valleys import find_lobes
from tools.pretrain_lobes import HELD_OUT_SEED, random_parents, strays

CPU = torch.device("cpu")
DISC = [1, 0, 0, 0, 0, 0]
LOBED = [
    [0.5, 0.05j, 0.4, 0.03, 0, 0.02j],
    [0.45, 0.1, -0.05j, 0.35j, 0.02, 0.03],
    [0.4, -0.1j, 0.08, 0.05 + 0.04j, -0.3, 0.05j],
]


@pytest.fixture(params=[False, True], ids=["cone", "dome"])
def dome(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["polar", "cartesian"])
def primitive(request, dome):
    return FourierSurfel(dilation=0.0, cartesian=request.param, dome=dome)


def surfels(primitive, terms, sigma=1.0, opacity=0.7, aspect=1.0, quat=(1.0, 0.0, 0.0, 0.0), mean=(0.0, 0.0, 0.0)):
    terms = torch.as_tensor(terms, dtype=torch.complex64).view(-1, 6)
    shared = {
        "means": mean,
        "quats": quat,
        "opacity_logits": [math.log(opacity / (1 - opacity))],
        "log_aspects": [math.log(aspect)],
        "log_sigmas": [math.log(sigma - 0.01)],
    }
    outlines = fields_of(terms, cartesian=primitive.cartesian)
    return outlines | {name: torch.tensor(row).repeat(len(terms), 1) for name, row in shared.items()}


def lobes_of(terms):
    terms = torch.as_tensor(terms, dtype=torch.complex64)[None]
    return find_lobes(Shapes.standard(terms, torch.zeros(1, 1), torch.zeros(1, 1)))


def children_of(primitive, splats):
    lobes = decompose(splats, primitive.dome)
    return select(splats, lobes.parents) | lobes.changes


def picture(primitive, splats, side=128, distance=3.0):
    cam_from_world = np.eye(4)
    cam_from_world[2, 3] = distance
    camera = Camera(side, side, side, side, side / 2, side / 2, cam_from_world)
    count = len(splats["means"])
    colours = {"sh_dc": torch.zeros(count, 3), "sh_rest": torch.zeros(count, 0)}
    return render(Model.from_fields(primitive, splats | colours), camera, outputs="alpha").alpha


def difference(primitive, splats, others):
    wanted = picture(primitive, splats)
    return ((picture(primitive, others) - wanted).norm() / wanted.norm()).item()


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


@pytest.mark.parametrize("sigma", [0.2, 1.5, 4.0])
def test_the_centroid_is_that_of_what_is_drawn(dome, sigma):
    primitive = FourierSurfel(dilation=0.0, dome=dome)
    splats, directions = surfels(primitive, [0.7, 0.4 + 0.2j, 0.1, 0, 0, 0], sigma, opacity=0.99), compass(64, CPU)
    shapes = Shapes(torch.zeros(1, 1), terms_of(splats), splats["log_sigmas"], splats["opacity_logits"], dome)
    alpha, across = picture(primitive, splats).view(128, 128), (torch.arange(128) - 63.5) * 3 / 128
    drawn = (alpha * (across + 1j * across[:, None])).sum() / alpha.sum()
    assert shapes.centroids(directions, shapes.radii(directions)).item() == pytest.approx(drawn.item(), rel=0.02)


@pytest.mark.parametrize("sigma", [0.2, 4.0, 8.0])
def test_a_disc_just_fills_its_cell(dome, sigma):
    discs = Shapes.standard(torch.tensor([DISC]) + 0j, torch.tensor([[sigma]]).log(), torch.zeros(1, 1), dome)
    wanted, _ = drawn_families(discs, discs, torch.tensor([0]), 64)
    assert (wanted > 0).float().mean().item() == pytest.approx(math.pi / 4, abs=0.01)


def test_only_lobed_surfels_have_children(primitive):
    one_valley, broken = [1, 0.8, 0, 0, 0, 0], [math.nan] * 6
    spun_disc = [1e-3 if primitive.cartesian else 0, 0, 0, 1, 0, 0]
    lobes = decompose(surfels(primitive, [DISC, LOBED[1], one_valley, spun_disc, broken, LOBED[0]]), primitive.dome)
    assert lobes.parents.tolist() == [1, 1, 1, 5, 5]
    assert all(field.isfinite().all() for field in lobes.changes.values())
    assert primitive.cartesian or (lobes.changes["amplitudes"] > 0).all()


@pytest.mark.parametrize("terms", [[], [DISC]], ids=["empty", "disc"])
def test_no_children_still_have_every_field(primitive, terms):
    splats = surfels(primitive, terms)
    lobes = decompose(splats, primitive.dome)
    assert lobes.parents.shape == (0,) and lobes.parents.dtype == torch.long
    changed = splats.keys() - {"quats", "log_aspects"}
    assert {name: field.shape for name, field in lobes.changes.items()} == {
        name: (0, splats[name].shape[1]) for name in changed
    }


@pytest.mark.parametrize("terms", LOBED)
@pytest.mark.parametrize(
    ("sigma", "opacity", "aspect"), [(2.0, 0.7, 1.0), (0.2, 0.3, 1.6), (4.0, 0.9999, 0.5), (1.0, 0.02, 1.0)]
)
def test_children_draw_what_the_parent_drew_from_an_oblique_view(primitive, terms, sigma, opacity, aspect):
    parent = surfels(primitive, terms, sigma, opacity, aspect, quat=(1.6, 0.7, -0.5, 0.6), mean=(0.1, -0.2, 0.3))
    children = children_of(primitive, parent)
    assert difference(primitive, parent, children) < 0.2
    assert 0.9 < picture(primitive, children).sum() / picture(primitive, parent).sum() < 1.1


def test_each_child_draws_its_own_lobe(primitive):
    children = children_of(
        primitive, surfels(primitive, [1, 0, -0.8, 0, 0, 0], mean=(0.0, 0.0, 3.0))
    )  # lobes above and below
    alphas = [picture(primitive, select(children, [row])) for row in range(2)]
    shares_above = [(alpha[:64].sum() / alpha.sum()).item() for alpha in alphas]
    assert sorted(shares_above) == pytest.approx([0, 1], abs=0.05)


def test_children_follow_the_parents_scale_pose_and_aspect(primitive):
    plain = children_of(primitive, surfels(primitive, LOBED))
    # A third of a turn about the diagonal takes x to y, and y to z.
    moved = children_of(
        primitive,
        surfels(primitive, 0.01 * torch.tensor(LOBED), aspect=2.0, quat=(1.0, 1.0, 1.0, 1.0), mean=(0.1, 0, 0.2)),
    )
    offsets = (0.01 * plain["means"] * torch.tensor([2.0, 0.5, 1.0])).roll(1, 1)
    torch.testing.assert_close(moved["means"], offsets + torch.tensor([0.1, 0, 0.2]), atol=1e-6, rtol=0)
    torch.testing.assert_close(terms_of(moved) / 0.01, terms_of(plain), atol=1e-4, rtol=0)
    for name in ("opacity_logits", "log_sigmas"):
        torch.testing.assert_close(moved[name], plain[name], atol=1e-3, rtol=0)


@pytest.mark.parametrize("terms", LOBED)
def test_the_same_shape_in_other_numbers_has_the_same_children(primitive, terms):
    terms, spin = torch.tensor(terms), 1.0
    children = children_of(primitive, surfels(primitive, terms))
    spun = terms * torch.polar(torch.ones(6), 0.4 + spin * torch.arange(6))
    twins = [
        surfels(primitive, spun, quat=(math.cos(spin / 2), 0.0, 0.0, math.sin(spin / 2))),
        surfels(primitive, terms.conj().resolve_conj(), quat=(0.0, 1.0, 0.0, 0.0)),  # mirrored, and seen from behind
        surfels(primitive, terms.flip(0).conj().resolve_conj()),  # every root reflected
    ]
    for twin in twins:
        assert difference(primitive, children, children_of(primitive, twin)) < 0.01


def test_unfaithful_children_are_left_out(primitive, monkeypatch):
    def network(parents, lobes):
        learned = pretrained(CPU, primitive.dome)(parents, lobes)
        return learned._replace(centres=learned.centres + 0.5 * (lobes.parents[:, None] == 1))

    monkeypatch.setattr(decomposition, "pretrained", lambda device, dome: network)
    assert decompose(surfels(primitive, LOBED), primitive.dome).parents.unique().tolist() == [0, 2]


def test_families_do_not_bleed_into_other_cells(dome):
    parents, lobes = random_parents(40, np.random.default_rng(2), dome)
    children = corrected_discs(parents, lobes, torch.randn(len(lobes.parents), OUTPUTS, generator=torch.Generator()))
    kept = lobes.parents % 3 == 0
    _, drawn = drawn_families(parents, children.take(kept), lobes.parents[kept], 32)
    assert drawn.amax((1, 2)).nonzero().flatten().tolist() == lobes.parents[kept].unique().tolist()


def test_it_is_repeatable_and_leaves_no_trace(primitive):
    pretrained.cache_clear()
    splats = {name: field.requires_grad_() for name, field in surfels(primitive, LOBED).items()}
    state = torch.get_rng_state()
    first, second = decompose(splats, primitive.dome), decompose(splats, primitive.dome)
    assert torch.equal(torch.get_rng_state(), state)
    for name, field in first.changes.items():
        assert torch.equal(field, second.changes[name]) and not field.requires_grad


def test_hydra_decomposes_with_the_primitives_window(primitive):
    splats, population = surfels(primitive, LOBED), SimpleNamespace(tallies={"widest": torch.full((3, 1), 100.0)})
    lobes, halves = Hydra(lobes=True).divided(population, splats, primitive, torch.arange(3), births=10)
    torch.testing.assert_close(lobes, decompose(splats, primitive.dome))
    assert not len(halves.parents)


def test_the_shipped_weights_on_held_out_parents(dome):
    parents, lobes = random_parents(600, np.random.default_rng(HELD_OUT_SEED), dome)
    learned = pretrained(CPU, dome)(parents, lobes)
    analytic = corrected_discs(parents, lobes, torch.zeros(len(lobes.parents), OUTPUTS))
    assert relative_errors(parents, learned, lobes.parents, 64).mean() < 0.11
    assert relative_errors(parents, analytic, lobes.parents, 64).mean() > 0.35
    assert strays(learned, lobes).median() < 0.1
