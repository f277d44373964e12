"""Who dies and who is born, on populations made for the purpose."""

from dataclasses import replace

import pytest
import torch
from torch import Tensor

from impasto.primitives import FourierSurfel, Gaussian, GaussianSurfel, Primitive, RayGaussian
from impasto.rendering import render
from impasto.textures import PerPrimitive
from impasto.training.clock import Clock
from impasto.training.densify.adaptive import Adaptive
from impasto.training.densify.hydra import Hydra
from impasto.training.densify.mcmc import MarkovChain
from impasto.training.densify.opacity_fields import AdaptiveByRank
from impasto.training.densify.planar import PlanarChain
from impasto.training.population import Children, Population
from impasto.training.texturing import TextureFit
from tests.reference.geometry import rotations
from tests.scenes import Dome, random_scene

COUNT = 60
ROWS = torch.arange(COUNT)
CLOCK = Clock(step=600, steps=1000, views=20, seed=0)  # fully grown, and between epochs
CHAIN = {"min_opacity": 0.014, "grown_by": 0.5, "error_power": 1.0, "clone_noise": 0.5}

every_chain = pytest.mark.parametrize(
    ("primitive", "chain"),
    [
        (Gaussian(), MarkovChain(**CHAIN)),
        (GaussianSurfel(), PlanarChain(**CHAIN)),
        (FourierSurfel(), Hydra(**CHAIN, split_share=0.0)),
        (Dome(), Hydra(**CHAIN)),
    ],
    ids=["mcmc", "planar", "hydra without splits", "hydra"],
)


def population_of(primitive: Primitive, **fields: Tensor) -> Population:
    """Each splat's red is its number, which its descendants inherit."""
    scene = random_scene(primitive, torch.device("cpu"), count=COUNT, opacity_logits=(0, 2))
    return Population.of(scene.with_fields(sh_dc=column(ROWS).expand(-1, 3), **fields).model().splats)


def column(values: Tensor) -> Tensor:
    return values.float()[:, None]


def numbers(population: Population) -> Tensor:
    return population.splats["sh_dc"][:, 0].long()


def descendants(population: Population) -> list[int]:
    return numbers(population).bincount(minlength=COUNT).tolist()


def tally(population: Population, **by_number: Tensor) -> None:
    for name, values in by_number.items():
        population.tallies.write(name, torch.arange(len(population)), column(values)[numbers(population)])


def test_survivors_keep_their_state_and_children_start_afresh():
    population = population_of(Gaussian())
    tally(population, views=ROWS + 1)
    population.first_moments.write("sh_dc", ROWS, population.splats["sh_dc"] + 1)
    population.renew(ROWS[10:], Children(ROWS[5:15], {"opacity_logits": torch.full((10, 1), -9.0)}))

    is_child = population.splats["opacity_logits"][:, 0] == -9
    assert (len(population), is_child.sum()) == (COUNT, 10)
    for state in population.tallies["views"], population.first_moments["sh_dc"]:
        assert torch.equal(state[:, 0].long(), (numbers(population) + 1) * ~is_child)


@every_chain
def test_a_chain_gives_the_places_of_the_faint_to_the_living(primitive, chain):
    population = population_of(primitive, opacity_logits=column(torch.where(ROWS < 10, -8, 1)))
    chain.round(population, primitive, CLOCK, budget=COUNT + 5)
    assert len(population) == COUNT + 5
    assert descendants(population)[:10] == [0] * 10
    assert min(descendants(population)[10:]) == 1


@every_chain
def test_a_chain_prefers_parents_where_the_images_are_wrong(primitive, chain):
    population = population_of(primitive)
    tally(population, absolute_gradient=ROWS < 10)
    chain.round(population, primitive, CLOCK, budget=COUNT + 8)
    assert descendants(population)[10:] == [1] * (COUNT - 10)
    assert not population.tallies["absolute_gradient"].any()


@every_chain
def test_unscattered_copies_draw_nearly_what_their_parents_drew(primitive, chain):
    scene = random_scene(primitive, torch.device("cpu"), count=COUNT, sizes=(2, 5), opacity_logits=(-2, 0))
    population = Population.of(scene.model().splats)
    replace(chain, clone_noise=0.0, clone_shrink=1.0).round(population, primitive, CLOCK, budget=2 * COUNT)
    before, after = (
        render(model, scene.camera).rgb for model in (scene.model(), replace(scene.model(), splats=population.splats))
    )
    assert len(population) == 2 * COUNT
    assert (after - before).norm() < 0.05 * before.norm()


@every_chain
def test_a_chain_grows_steadily_and_reaches_its_budget_on_time(primitive, chain):
    population, counts = population_of(primitive), []
    for step in range(100, 700, 100):
        replace(chain, every=100, grown_by=0.5).round(population, primitive, replace(CLOCK, step=step), budget=200)
        counts.append(len(population))
    assert counts == pytest.approx([COUNT * (200 / COUNT) ** min(n / 5, 1) for n in range(1, 7)], abs=1)


@every_chain
def test_growth_adds_a_share_in_each_round_up_to_the_budget(primitive, chain):
    population, counts = population_of(primitive, opacity_logits=column(torch.where(ROWS < 10, -8, 3))), []
    for _ in range(4):
        replace(chain, growth=0.25).round(population, primitive, CLOCK, budget=130)
        counts.append(len(population))
    assert counts == [75, 93, 116, 130]


@pytest.mark.parametrize(
    ("primitive", "densifier"),
    [(Gaussian(), MarkovChain()), (FourierSurfel(), PlanarChain()), (Dome(), Hydra()), (Gaussian(), Adaptive())],
)
def test_a_round_never_leaves_nothing(primitive, densifier):
    population = population_of(primitive, opacity_logits=torch.full((COUNT, 1), -20.0))
    densifier.round(population, primitive, CLOCK, budget=COUNT)
    assert len(population) == COUNT


def test_surfels_die_after_a_whole_epoch_of_being_weak_or_seen_once():
    population, chain = population_of(FourierSurfel()), PlanarChain(**CHAIN, every=CLOCK.views, stop=1.0, min_views=2)
    for epoch, deaths in ((30, 0), (31, 20)):  # none was on trial in the first
        tally(population, strong_pixels=ROWS >= 10, views_drawn=torch.where((ROWS >= 10) & (ROWS < 20), 1, 2))
        chain.after_step(population, FourierSurfel(), replace(CLOCK, step=epoch * CLOCK.views), budget=COUNT)
        assert [count == 0 for count in descendants(population)] == (deaths > ROWS).tolist()


def test_surfel_parents_are_drawn_by_opacity_and_by_sharpness_in_turn():
    opaque = ROWS < COUNT // 2
    fields = {"opacity_logits": column(torch.where(opaque, 5, -3)), "log_sigmas": column(torch.where(opaque, 2, -4))}
    births_to_the_opaque = []
    for step in (600, 700):
        population = population_of(FourierSurfel(), **fields)
        Hydra(**CHAIN, every=100).round(population, FourierSurfel(), replace(CLOCK, step=step), budget=COUNT + 10)
        births_to_the_opaque.append(sum(descendants(population)[: COUNT // 2]) - COUNT // 2)
    assert births_to_the_opaque[0] >= 8 and births_to_the_opaque[1] <= 2


def test_clone_noise_moves_one_child_within_the_plane():
    quats = torch.tensor([1.0, 1, 0, 0]).expand(COUNT, 4)  # the normal is along y
    population = population_of(FourierSurfel(), quats=quats)
    parents = population.splats["means"][numbers(population).argsort()]
    PlanarChain(**CHAIN).round(population, FourierSurfel(), CLOCK, budget=2 * COUNT)
    moves = population.splats["means"] - parents[numbers(population)]
    assert moves.any(dim=1).sum() == COUNT
    assert moves[:, 1].abs().max() < 1e-6


def adaptive_population(kind: type[Gaussian] = Gaussian) -> Population:
    """The even ones are large."""
    population = population_of(kind(), log_scales=column(torch.where(ROWS % 2 == 0, -3, -7)).expand(-1, 3))
    tally(population, views=torch.full((COUNT,), 2))
    return population


def test_adaptive_control_clones_the_small_and_splits_the_large():
    population, densifier = adaptive_population(), Adaptive(absolute_gradient=False)
    tally(population, gradient=densifier.threshold * torch.where(ROWS < 10, 2.1, 1.9))
    densifier.round(population, Gaussian(), CLOCK, budget=1000)
    assert descendants(population) == [2] * 10 + [1] * (COUNT - 10)
    born = numbers(population)
    wanted = torch.where(born % 2 == 0, -3.0, -7.0).exp() / torch.where((born % 2 == 0) & (born < 10), 1.6, 1)
    torch.testing.assert_close(population.splats["log_scales"].exp(), column(wanted).expand(-1, 3))


def test_the_absolute_gradient_splits_but_does_not_clone():
    population, densifier = adaptive_population(), Adaptive(absolute_gradient=True)
    tally(population, absolute_gradient=torch.ones(COUNT))
    densifier.round(population, Gaussian(), CLOCK, budget=1000)
    assert descendants(population) == [2, 1] * (COUNT // 2)


def test_adaptive_control_spends_a_tight_budget_on_the_most_urgent():
    population = adaptive_population()
    tally(population, gradient=ROWS + 1, absolute_gradient=ROWS + 1)
    Adaptive(absolute_gradient=False).round(population, Gaussian(), CLOCK, budget=COUNT + 4)
    assert descendants(population) == [1] * (COUNT - 4) + [2] * 4


@pytest.mark.parametrize(("step", "resets"), [(299, False), (300, True), (600, False)])
def test_opacities_are_reset_on_schedule_while_densifying(step, resets):
    population = adaptive_population()
    Adaptive(reset_every=300, stop=0.5).after_step(population, Gaussian(), replace(CLOCK, step=step), budget=COUNT)
    assert (population.splats["opacity_logits"].sigmoid().max() <= 0.0101) == resets


def test_a_reset_caps_the_opacity_that_is_drawn_through_the_filter():
    population = population_of(RayGaussian(), log_scales=torch.zeros(COUNT, 3), log_filters=column(ROWS / 15 - 2))
    before, shares = population.splats["opacity_logits"].sigmoid(), (1 + column(ROWS / 15 - 2).exp() ** 2) ** -1.5
    AdaptiveByRank(every=7, reset_every=CLOCK.step, stop=1.0).after_step(population, RayGaussian(), CLOCK, COUNT)
    assert 0 < (before * shares < 0.01).sum() < COUNT
    torch.testing.assert_close(
        population.splats["opacity_logits"].sigmoid() * shares, (before * shares).clamp(max=0.01)
    )


@pytest.mark.parametrize(
    ("passing", "chosen"),
    [([], []), ([3, 4, 5], [3, 4, 5, 57, 58, 59]), ([4, 59], [4, 58, 59])],
    ids=["none", "others", "some of the same"],
)
def test_as_many_as_pass_the_threshold_are_also_chosen_by_their_absolute_gradient(passing, chosen):
    population, densifier = adaptive_population(RayGaussian), AdaptiveByRank(threshold=1.0, absolute_gradient=True)
    gradients = torch.full((COUNT,), 1.9).index_fill(0, torch.tensor(passing, dtype=torch.int64), 2.1)
    tally(population, gradient=gradients, absolute_gradient=ROWS + 3)
    densifier.round(population, RayGaussian(), CLOCK, budget=1000)
    assert descendants(population) == [1 + (number in chosen) for number in range(COUNT)]


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_a_clone_is_drawn_from_its_parents_gaussian_and_the_parent_stays(noise):
    log_scales = torch.tensor([-2.0, -3, -5]).expand(COUNT, 3)
    population = population_of(Gaussian(), log_scales=log_scales)
    parents = {name: field.clone() for name, field in population.geometry().items()}
    tally(population, views=torch.ones(COUNT), gradient=torch.ones(COUNT), updates=torch.ones(COUNT))
    Adaptive(absolute_gradient=False, split_size=1.0, clone_noise=noise).round(population, Gaussian(), CLOCK, 1000)

    born, is_clone = numbers(population), population.tallies["updates"][:, 0] == 0
    moves = (population.splats["means"] - parents["means"][born]).double()
    draws = torch.einsum("nij,ni->nj", rotations(parents["quats"][born].double()), moves) / log_scales[born].exp()
    assert is_clone.sum() == COUNT and not moves[~is_clone].any()
    assert draws[is_clone].std(dim=0).tolist() == pytest.approx([noise] * 3, rel=0.25)


@pytest.mark.parametrize(("min_views", "views", "deaths"), [(0, 20, 0), (2, 20, 20), (2, 9, 10)])
@pytest.mark.parametrize("densifier", [Adaptive(reset_every=0), MarkovChain(**CHAIN)], ids=["adaptive", "mcmc"])
def test_gaussians_may_stand_the_same_trial_which_is_milder_with_few_views(densifier, min_views, views, deaths):
    population = adaptive_population()
    densifier = replace(densifier, every=views, stop=1.0, min_views=min_views, min_weight=0.0)
    for epoch, dead in ((30, 0), (31, deaths)):
        tally(population, strong_pixels=ROWS >= 10, views_drawn=(ROWS // 10).clamp(max=2))
        densifier.after_step(population, Gaussian(), replace(CLOCK, step=epoch * views, views=views), budget=COUNT)
        assert [count == 0 for count in descendants(population)] == (dead > ROWS).tolist()


@pytest.mark.parametrize(
    ("primitive", "densifier"),
    [
        (Gaussian(), Adaptive(split_size=0.07)),
        (RayGaussian(), AdaptiveByRank(split_size=0.07)),
        (Gaussian(), MarkovChain(**CHAIN)),
        (GaussianSurfel(), PlanarChain(**CHAIN)),
        (Dome(), Hydra(**CHAIN)),
    ],
    ids=["adaptive", "by rank", "mcmc", "planar", "hydra"],
)
def test_texels_follow_their_splats_and_only_survivors_keep_their_moments(primitive, densifier):
    population = population_of(primitive, opacity_logits=column(torch.where(ROWS < 10, -8, 1)))
    tally(
        population, views=torch.ones(COUNT), updates=torch.ones(COUNT), gradient=ROWS > 40, absolute_gradient=ROWS > 40
    )
    painter, generator = PerPrimitive(planes=1, side=3), torch.Generator().manual_seed(0)
    state = {name: torch.rand(shape, generator=generator) for name, shape in painter.shapes(COUNT).items()}
    state |= {f"{name}.moments": torch.stack([texels + 1, texels + 2]) for name, texels in state.items()}
    fit = TextureFit(painter, state, torch.device("cpu"), plain_adam=False)
    population.follower = fit.follow
    densifier.round(population, primitive, CLOCK, budget=COUNT + 5)

    born, survives = numbers(population), population.tallies["updates"] > 0
    assert born.min() == 10 and not torch.equal(born, born.sort().values) and 0 < survives.sum() < len(born)
    for name, texels in fit.texture.tensors.items():
        assert torch.equal(texels, state[name][born])
        assert torch.equal(fit.state()[f"{name}.moments"], state[f"{name}.moments"][:, born] * survives)
