"""The fused end of a step, against autograd through the reference and plain Adam."""

import math
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import Tensor

from impasto.canvas import Canvas
from impasto.lanes.target import CPU, on_cpu_tensors
from impasto.primitives import FourierSurfel, Gaussian, GaussianSurfel, RayGaussian
from impasto.raster.drawing import Drawing
from impasto.raster.spec import Spec
from impasto.table import Table
from impasto.training.densify.adaptive import Adaptive
from impasto.training.densify.base import Densifier
from impasto.training.densify.mcmc import MarkovChain
from impasto.training.densify.opacity_fields import AdaptiveByRank
from impasto.training.densify.planar import PlanarChain
from impasto.training.population import TALLIES, Population
from impasto.training.update import update
from impasto.workspace import Workspace
from tests import reference
from tests.raster.agreement import BACKGROUND, assert_norms_close, leaves, nudged, random_pulls, without_borderline
from tests.raster.test_bounds import bounds_of
from tests.reference.geometry import rotations
from tests.scenes import Dome, Scene, for_kinds, is_interpreted, on_threads, random_scene

State = dict[str, dict[str, Tensor]]  # the fields of each of a population's tables

# Heavy enough to show beside the gradient of the image.
PENALTIES = {"opacity_penalty": 30.0, "size_penalty": 700.0, "angle_penalty": 900.0}
WANDERING = MarkovChain(noise=1e3, min_opacity=0.005, **dict.fromkeys(PENALTIES, 0.0))


def rates_for(scene: Scene) -> dict[str, float]:
    return {name: 0.1 + 0.02 * index for index, name in enumerate(scene.fields)}


def fresh_state(scene: Scene, plain_adam: bool = False) -> State:
    zeros = {name: torch.zeros_like(field) for name, field in scene.fields.items() if plain_adam or name != "sh_rest"}
    tallies = {name: torch.zeros(len(scene), size) for name, size in TALLIES.sizes}
    return {"splats": scene.fields, "first_moments": zeros, "second_moments": zeros, "tallies": tallies}


def seasoned_state(scene: Scene, plain_adam: bool = False) -> State:
    """As if each splat had been through its own number of steps."""
    generator, state = torch.Generator().manual_seed(3), fresh_state(scene, plain_adam)
    draws = {
        "first_moments": lambda shape: 0.1 * torch.randn(shape, generator=generator),
        "second_moments": lambda shape: 0.01 + 0.01 * torch.rand(shape, generator=generator),
        "tallies": lambda shape: torch.randint(1, 40, shape, generator=generator).float(),
    }
    return state | {
        table: {name: draw(field.shape) for name, field in state[table].items()} for table, draw in draws.items()
    }


def updated(
    scene: Scene, state: State, densifier: Densifier, pull: Tensor, sh_degree: int = 1, noise_key: int = 0
) -> State:
    population = Population(**{table: Table.of(fields).to(scene.device) for table, fields in state.items()})
    spec = Spec(scene.primitive, population.splats.layout, sh_degree, probes=densifier.probes)
    drawing = Drawing(population.splats, scene.camera, BACKGROUND, spec, Workspace(scene.device))
    plain_adam = "sh_rest" in state["first_moments"]
    rows = drawing.record_gradients(Canvas.of(pull.to(scene.device))).rows
    update(population, drawing, rows, rates_for(scene), densifier, noise_key, plain_adam)
    return {name: table.to("cpu").fields() for name, table in population.tables().items()}


def rows_of(state: State, rows: slice) -> State:
    return {table: {name: field[rows] for name, field in fields.items()} for table, fields in state.items()}


def changes(after: State, before: State) -> dict[str, dict[str, Tensor]]:
    return {table: {name: field - before[table][name] for name, field in after[table].items()} for table in after}


def expected_changes(scene: Scene, before: State, densifier: Densifier, pull: Tensor, population: int) -> State:
    """Of splats that are all in view, and are some of a larger population."""
    fields, camera = leaves(scene.fields, torch.float64), scene.camera
    slides = torch.zeros(len(scene), camera.height, camera.width, 2, dtype=torch.float64, requires_grad=True)
    expected = reference.render(scene.primitive, fields, camera, BACKGROUND, slides)
    penalty = 0.0
    if isinstance(densifier, MarkovChain | PlanarChain):
        if "log_scales" in fields:
            sizes = fields["log_scales"].exp().mean(dim=1)
        else:
            sizes = (fields["log_radii"].exp() * fields["log_aspects"].cosh()).flatten()
        distances = (fields["means"].detach() - torch.from_numpy(camera.position)).norm(dim=1)
        terms = {"opacity": fields["opacity_logits"].sigmoid(), "size": sizes, "angle": sizes / distances}
        penalty = sum(PENALTIES[f"{name}_penalty"] * term.sum() for name, term in terms.items())
    ((expected.outputs["rgb"] * pull).sum() + penalty / population).backward()

    wanted: State = {"splats": {}, "first_moments": {}, "second_moments": {}}
    rates, step = rates_for(scene), before["tallies"]["updates"].double() + 1
    for name in before["first_moments"]:
        old = before["first_moments"][name].double(), before["second_moments"][name].double()
        gradient = torch.zeros_like(old[0]) if name == "log_filters" else fields[name].grad
        move, first, second = reference.adam(gradient, *old, step)
        wanted["splats"][name] = rates[name] * move
        wanted["first_moments"][name], wanted["second_moments"][name] = first - old[0], second - old[1]
    borrowed = (before["second_moments"]["sh_dc"] + wanted["second_moments"]["sh_dc"]).repeat(1, 3)
    wanted["splats"]["sh_rest"] = rates["sh_rest"] * reference.rms_move(fields["sh_rest"].grad, borrowed, step)

    shares, weights = slides.grad * torch.tensor([camera.width, camera.height]) / 2, expected.weights.flatten(1)
    tallies = dict.fromkeys(TALLIES.columns, torch.zeros(len(scene)))
    tallies |= dict.fromkeys(["updates", "views"], torch.ones(len(scene)))
    tallies["gradient"] = shares.sum((1, 2)).norm(dim=1)
    widths = bounds_of(scene)["ellipse"][:, 2:4].amax(dim=1)
    tallies["widest"] = (widths - before["tallies"]["widest"][:, 0]).clamp(min=0)
    if densifier.probes.absolute_gradient:
        tallies["absolute_gradient"] = (
            shares.abs().sum((1, 2)).norm(1 if isinstance(densifier, AdaptiveByRank) else 2, dim=1)
        )
    if densifier.probes.strong_weight is not None:
        tallies["views_drawn"] = weights.any(dim=1)
        tallies["strong_pixels"] = (weights > densifier.probes.strong_weight).sum(dim=1)
    return wanted | {"tallies": {name: tally.double()[:, None] for name, tally in tallies.items()}}


@pytest.mark.parametrize(
    ("primitive", "densifier"),
    [
        (Gaussian(), Adaptive(absolute_gradient=True)),
        (Gaussian(), MarkovChain(noise=0.0, **PENALTIES)),
        (FourierSurfel(margin=0.5), PlanarChain(**PENALTIES)),
        (Dome(), PlanarChain(**PENALTIES)),
        (GaussianSurfel(), PlanarChain(**PENALTIES)),
        (RayGaussian(), AdaptiveByRank(absolute_gradient=True, min_views=2, min_weight=0.05)),
    ],
    ids=["adaptive", "mcmc", "cone", "dome", "gaussian surfel", "by rank"],
)
def test_splats_in_view_take_a_step_of_adam_and_the_rest_are_untouched(primitive, densifier, device):
    seen = random_scene(primitive, device, places=(0.1, 0.9))
    damaged = seen.take(slice(1)).with_fields(opacity_logits=torch.tensor([[math.nan]]))
    behind, beside = (random_scene(primitive, device, **where) for where in ({"depths": (-3, -1)}, {"places": (5, 6)}))
    scene = seen.joined(damaged, behind, beside)
    pull = without_borderline(random_pulls(seen, ["rgb"]), reference.render(primitive, seen.fields, seen.camera))["rgb"]
    before = seasoned_state(scene)
    after = updated(scene, before, densifier, pull)

    unseen = slice(len(seen), None)
    torch.testing.assert_close(rows_of(after, unseen), rows_of(before, unseen), rtol=0, atol=0, equal_nan=True)
    before, after = (rows_of(state, slice(len(seen))) for state in (before, after))
    wanted, if_nudged = (expected_changes(each, before, densifier, pull, len(scene)) for each in (seen, nudged(seen)))
    for table, actual in changes(after, before).items():
        assert_norms_close(actual, wanted[table], if_nudged[table])


def test_a_first_step_is_as_long_as_the_rate_and_spares_bands_not_yet_in_use(device):
    scene = random_scene(Gaussian(), device, places=(0.1, 0.9), sh_degree=2)
    after = updated(scene, fresh_state(scene), Adaptive(), random_pulls(scene)["rgb"], sh_degree=1)
    rates = rates_for(scene)
    for name, first in after["first_moments"].items():
        wanted = -rates[name] * first.sign()
        # The bias correction 1 - 0.999 keeps only four digits of float32.
        torch.testing.assert_close(after["splats"][name] - scene.fields[name], wanted, rtol=5e-4, atol=0)
    moves = (after["splats"]["sh_rest"] - scene.fields["sh_rest"]).view(len(scene), -1, 3)
    band_lengths = rates["sh_rest"] * after["first_moments"]["sh_dc"].sign().abs()
    torch.testing.assert_close(moves[:, :3].square().mean(dim=1).sqrt(), band_lengths, rtol=5e-4, atol=0)
    assert not moves[:, 3:].any()


@for_kinds({"gaussian": Gaussian, "fourier": partial(FourierSurfel, margin=0.5)}, interpreted=["gaussian"])
def test_plain_adam_is_torchs_even_for_splats_out_of_view(kind, device):
    primitive = kind()
    seen = random_scene(primitive, device, places=(0.1, 0.9))
    # So many that whole tasks see nothing.
    scene = seen.joined(random_scene(primitive, device, count=200, depths=(-3, -1)))
    pull = without_borderline(random_pulls(seen, ["rgb"]), reference.render(primitive, seen.fields, seen.camera))["rgb"]
    before = seasoned_state(scene, plain_adam=True)
    before["tallies"]["updates"].fill_(4)
    densifier = PlanarChain(opacity_penalty=30.0, size_penalty=0.0, angle_penalty=0.0)
    after = updated(scene, before, densifier, pull)

    fields, rates = leaves(scene.fields, torch.float64), rates_for(scene)
    image = reference.render(primitive, fields, scene.camera, BACKGROUND).outputs["rgb"]
    ((image * pull).sum() + 30.0 * fields["opacity_logits"].sigmoid().mean()).backward()
    adam = torch.optim.Adam([{"params": field, "lr": rates[name]} for name, field in fields.items()], eps=1e-15)
    moments = {"first_moments": "exp_avg", "second_moments": "exp_avg_sq"}
    for name, field in fields.items():
        adam.state[field] = {key: before[table][name].double() for table, key in moments.items()}
        adam.state[field]["step"] = torch.tensor(4.0)
    adam.step()
    wanted = {table: {name: adam.state[field][key] for name, field in fields.items()} for table, key in moments.items()}
    wanted["splats"] = {name: field.detach() for name, field in fields.items()}

    for rows in slice(len(seen)), slice(len(seen), None):
        for table, change in rows_of(changes(wanted, before), rows).items():
            assert_norms_close(rows_of(changes(after, before), rows)[table], change)
    tallies = changes(after, before)["tallies"]
    assert tallies.pop("updates").eq(1).all()
    assert not any(tally[len(seen) :].any() for tally in tallies.values())


def faint_scene(device: torch.device, count: int) -> Scene:
    """Opacities from 0.004 to 0.03, over which the noise fades out."""
    return random_scene(Gaussian(), device, count=count, places=(0.1, 0.9), opacity_logits=(-5.5, -3.5))


def drift(scene: Scene, noise_key: int) -> Tensor:
    """How far the means move when nothing pulls at them."""
    pull = torch.zeros(scene.camera.height, scene.camera.width, 3)
    after = updated(scene, fresh_state(scene), WANDERING, pull, noise_key=noise_key)["splats"]
    assert [name for name, field in after.items() if not torch.equal(field, scene.fields[name])] == ["means"]
    return after["means"] - scene.fields["means"]


def test_position_noise_is_the_covariance_times_independent_normal_draws():
    scene = faint_scene(torch.device("cpu"), 4000)
    fields = scene.in_world()
    axes = rotations(fields["quats"])
    covariances = axes @ torch.diag_embed(fields["log_scales"].exp() ** 2) @ axes.mT
    gain = (
        WANDERING.noise * rates_for(scene)["means"] * torch.sigmoid(100 * (0.005 - fields["opacity_logits"].sigmoid()))
    )
    draws = torch.cat([torch.linalg.solve(covariances, drift(scene, key) / gain) for key in (1, 2)], dim=1)

    # Each bound is over four standard errors. Rows are paired to show that neighbours draw independently.
    assert draws.mean(dim=0).abs().max() < 0.07
    assert (draws.reshape(-1, 12).T.cov() - torch.eye(12)).abs().max() < 0.13
    assert draws.pow(4).mean().item() == pytest.approx(3, abs=0.3)


def test_position_noise_is_the_same_on_every_target(device):
    scene = faint_scene(device, 3 if is_interpreted(device) else 100)
    with on_cpu_tensors(CPU):
        wanted = drift(replace(scene, device=torch.device("cpu")), noise_key=7)
    assert_norms_close({"means": drift(scene, noise_key=7)}, {"means": wanted})


def test_the_number_of_threads_changes_no_bit():
    scene = random_scene(Gaussian(), torch.device("cpu"), count=3000, opacity_logits=(-5.5, 1))
    state, pull = seasoned_state(scene), random_pulls(scene)["rgb"]
    alone, *shared = on_threads(lambda: updated(scene, state, WANDERING, pull))
    torch.testing.assert_close(shared, [alone, alone], rtol=0, atol=0)
