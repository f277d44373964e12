"""How the planar densifiers divide surfels."""

import math
from dataclasses import replace

import pytest
import torch
from torch import Tensor

from impasto.primitives import FourierSurfel, GaussianSurfel, Primitive
from impasto.primitives.series import fields_of
from impasto.rendering import render
from impasto.training.densify.hydra import Hydra
from impasto.training.densify.planar import PlanarChain
from impasto.training.population import Population
from tests.reference.geometry import rotations
from tests.scenes import Dome, random_scene
from tests.training.test_densifiers import CLOCK, COUNT, ROWS, column, descendants, numbers, population_of, tally

PUBLISHED = {
    "growth": 3.0,  # so that the budget decides
    "min_opacity": 0.014,
    "clone_noise": 0.3,
    "clone_shrink": 1.0,
    "error_power": 0.0,
    "split_share": 1.0,
    "split_threshold": 4e-4,
    "rank_by_sum": False,
    "split_offset": 0.25,
    "split_squeeze": 1.0,
    "split_details": 1.0,
}
PLANAR, HYDRA = PlanarChain(**PUBLISHED), Hydra(**PUBLISHED, lobes=False, lobe_pixels=24.0)

every_surfel = pytest.mark.parametrize(
    ("primitive", "chain"),
    [(GaussianSurfel(), PLANAR), (FourierSurfel(), HYDRA), (Dome(), HYDRA)],
    ids=["gaussian", "cone", "dome"],
)
both_forms = pytest.mark.parametrize("primitive", [FourierSurfel(), Dome()], ids=["cone", "dome"])


def urgent(population: Population) -> Population:
    """All are candidates, the highest number first."""
    tally(population, views=torch.ones(COUNT), absolute_gradient=ROWS + 1)
    return population


def split_all(population: Population, primitive: Primitive, chain: PlanarChain) -> list[dict[str, Tensor]]:
    """The parents and each of their halves, in order of number."""

    def in_order() -> dict[str, Tensor]:
        return population.splats.take(numbers(population).argsort(stable=True)).fields()

    parents = in_order()
    chain.round(urgent(population), primitive, CLOCK, budget=2 * COUNT)
    assert descendants(population) == [2] * COUNT
    return [parents, *({name: field[half::2] for name, field in in_order().items()} for half in (0, 1))]


def own_offsets(parents: dict[str, Tensor], half: dict[str, Tensor]) -> Tensor:
    """Along the parents' axes."""
    return torch.einsum("nij,ni->nj", rotations(parents["quats"]), half["means"] - parents["means"])


def lobed(primitive: FourierSurfel, lobes: int, turns: Tensor | None = None) -> Population:
    """Surfels with equal lobes, one of which lies at the angle `turns` from the first axis."""
    terms = torch.zeros(COUNT, 6, dtype=torch.complex64)
    terms[:, 0], terms[:, lobes] = 0.1, 0.07 * torch.exp(-1j * lobes * (torch.zeros(1) if turns is None else turns))
    plain = dict.fromkeys(["log_aspects", "log_sigmas"], torch.zeros(COUNT, 1))
    return population_of(primitive, **fields_of(terms, cartesian=primitive.cartesian), **plain)


@every_surfel
def test_halves_lie_in_the_plane_on_both_sides_of_the_centre(primitive, chain):
    parents, *halves = split_all(population_of(primitive), primitive, chain)
    first, second = (own_offsets(parents, half) for half in halves)
    torch.testing.assert_close(first, -second, rtol=0, atol=1e-6)
    assert first[:, 2].abs().max() < 1e-6 and first.norm(dim=1).min() > 1e-3
    for name in parents.keys() & {"quats", "sh_rest", "log_sigmas", "log_aspects", "terms", "amplitudes", "phases"}:
        assert all(torch.equal(half[name], parents[name]) for half in halves)


def mass_gained(primitive: Primitive, chain: PlanarChain, opacity: float, **fields: Tensor) -> float:
    """By splitting one undilated surfel that faces the camera, as a share of what it drew."""
    placement = {"count": 1, "image_size": (201, 201), "depths": (1, 1), "sizes": (10, 10)}
    scene = random_scene(replace(primitive, dilation=0.0), torch.device("cpu"), **placement).with_fields(
        means=torch.tensor([[0.07, -0.06, 1.0]]),
        quats=torch.tensor([[0.9, 0.0, 0.0, 0.3]]),
        opacity_logits=torch.tensor([[opacity]]).logit(),
        **fields,
    )
    camera, population = (
        replace(scene.camera, cam_from_world=torch.eye(4).double().numpy()),
        Population.of(scene.model().splats),
    )
    population.tallies.fill("absolute_gradient", 1.0)
    chain.round(population, primitive, CLOCK, budget=2)
    assert len(population) == 2
    models = scene.model(), replace(scene.model(), splats=population.splats)
    before, after = (render(model, camera, outputs="alpha").alpha.sum().item() for model in models)
    return after / before - 1


@every_surfel
def test_halves_that_coincide_keep_the_mass(primitive, chain):
    # Fainter halves lose more of their tails to the cut-off, which takes 1/255 over its opacity from a Gaussian.
    assert -(1 / 255) / 0.9 * 1.5 < mass_gained(primitive, replace(chain, split_offset=0.0), opacity=0.9) < 1e-3


@pytest.mark.parametrize(("opacity", "sigma", "gain"), [(0.3, 1.0, 0.013), (0.9, 1.0, 0.073), (0.9, 0.1, 0.126)])
def test_the_published_halves_of_a_disc_gain_only_what_they_no_longer_hide(opacity, sigma, gain):
    """The gains are integrals of the windows on a fine grid."""
    disc = {
        "amplitudes": torch.eye(6)[:1],
        "log_aspects": torch.zeros(1, 1),
        "log_sigmas": torch.tensor([[sigma - 0.01]]).log(),
    }
    assert mass_gained(FourierSurfel(), HYDRA, opacity, **disc) == pytest.approx(gain, abs=0.002)


def test_a_gaussian_surfel_is_split_along_its_longer_axis():
    parents, half, _ = split_all(population_of(GaussianSurfel()), GaussianSurfel(), PLANAR)
    scales = parents["log_scales"].exp()
    wanted = 0.25 * scales * (scales == scales.amax(dim=1, keepdim=True))
    assert wanted.any(dim=0).all()
    torch.testing.assert_close(own_offsets(parents, half)[:, :2].abs(), wanted)


@both_forms
def test_a_fourier_surfel_is_split_towards_its_longest_radius(primitive):
    turns = ROWS * math.pi / COUNT
    parents, half, _ = split_all(lobed(primitive, 2, turns), primitive, HYDRA)
    x, y, _ = own_offsets(parents, half).T
    assert (torch.atan2(y, x) - turns).sin().abs().max() < 0.11  # it looks in 32 directions
    torch.testing.assert_close(x.hypot(y), torch.full((COUNT,), 0.25 * math.hypot(0.1, 0.07)), rtol=5e-3, atol=0)


@both_forms
def test_the_aspect_counts_towards_the_longest_radius(primitive):
    population = lobed(primitive, 4)
    population.splats.write("log_aspects", ROWS, column(torch.where(ROWS % 2 == 0, 0.5, -0.5)))
    parents, half, _ = split_all(population, primitive, HYDRA)
    lengths = own_offsets(parents, half).abs()
    assert torch.equal(
        lengths > 1e-5, torch.cat([parents["log_aspects"] > 0, parents["log_aspects"] < 0, column(ROWS) < 0], 1)
    )


@every_surfel
def test_squeezing_shortens_the_longer_axis_and_keeps_the_area(primitive, chain):
    plain, squeezed = (
        primitive.extents(split_all(population_of(primitive), primitive, replace(chain, split_squeeze=share))[1])[:, :2]
        for share in (1.0, 0.5)
    )
    torch.testing.assert_close(squeezed, plain * torch.where(plain > plain.flip(1), 0.5, 2.0))


def test_halves_inherit_a_share_of_the_ripples():
    parents, *halves = split_all(population_of(Dome()), Dome(), replace(HYDRA, split_details=0.25))
    assert all(torch.equal(half["terms"], 0.25 * parents["terms"]) for half in halves)


def split_numbers(population: Population, chain: PlanarChain, births: int) -> list[int]:
    """With no clone noise, only a split moves anything."""
    before = population.splats["means"][numbers(population).argsort()]
    replace(chain, clone_noise=0.0).round(population, Dome(), CLOCK, budget=COUNT + births)
    assert len(population) == COUNT + births
    return numbers(population)[(population.splats["means"] != before[numbers(population)]).any(dim=1)].unique().tolist()


@pytest.mark.parametrize(("rank_by_sum", "wanted"), [(True, [0, 1, 2]), (False, [7, 8, 9])])
def test_candidates_are_ranked_by_the_sum_or_by_the_mean(rank_by_sum, wanted):
    population, views = population_of(Dome()), torch.where(ROWS < 10, 2 ** (10 - ROWS.clamp(max=10)), 10**8)
    # The rest have the greatest sums, but their means are below the threshold.
    tally(population, views=views, absolute_gradient=views * torch.where(ROWS < 10, 1 + ROWS / 10, 3.9e-4))
    assert split_numbers(population, replace(HYDRA, rank_by_sum=rank_by_sum), births=3) == wanted
    assert not any(population.tallies[name].any() for name in ("views", "absolute_gradient"))


@pytest.mark.parametrize(("share", "splits"), [(0.0, 0), (0.5, 5), (1.0, 10)])
def test_splits_take_their_share_of_the_births_and_clones_the_rest(share, splits):
    population = urgent(population_of(Dome()))
    assert split_numbers(population, replace(HYDRA, split_share=share), births=10) == ROWS[COUNT - splits :].tolist()
    assert max(descendants(population)) == 2


def test_a_surfel_whose_halves_would_die_is_left_whole():
    population = urgent(population_of(Dome(), opacity_logits=column(torch.where(ROWS < 50, 0.5, 0.02)).logit()))
    assert split_numbers(population, HYDRA, births=2) == [48, 49]


@both_forms
@pytest.mark.parametrize("lobes", [False, True])
def test_only_wide_surfels_are_decomposed_and_only_if_asked(primitive, lobes):
    population = urgent(lobed(primitive, 3))
    tally(population, widest=torch.where(ROWS % 2 == 0, 25, 23))
    replace(HYDRA, lobes=lobes).round(population, primitive, CLOCK, budget=4 * COUNT)
    assert descendants(population) == [3 if lobes else 2, 2] * (COUNT // 2)
    assert not population.tallies["widest"].any()


@pytest.mark.parametrize("share", [0.5, 1.0])
@pytest.mark.parametrize("room", [0, 1, 2, 7, 20])
def test_lobes_fill_the_budget_and_never_exceed_it(share, room):
    population = urgent(lobed(Dome(), 3))
    tally(population, widest=100 * (ROWS % 3 > 0))
    replace(HYDRA, lobes=True, split_share=share).round(population, Dome(), CLOCK, budget=COUNT + room)
    assert len(population) == COUNT + room
    assert descendants(population)[-1] == 3 or share * room < 2
