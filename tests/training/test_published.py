"""`paper=True` gives the numbers of the papers and their reference code, whatever our own defaults are."""

import pytest
import torch

import impasto
from impasto.errors import ImpastoError
from impasto.training.clock import Clock
from impasto.training.recipes import make_recipe
from impasto.training.trainer import Trainer
from tests.runs import PUBLISHED_METHODS, write_capture

CPU = torch.device("cpu")
ALL = {
    "steps": 30_000,
    "plain_adam": True,
    "sh_degree": 3,
    "sh_every": 1000 / 30_000,
    "first_reduction": 1,
    "primitive.antialias": False,
    "losses.ssim": 0.2,
    "losses.distortion": 0,
    "losses.geometry_every": 1,
    "rates.quats": 1e-3,
    "rates.sh_dc": 2.5e-3,
    "rates.sh_rest": 1.25e-4,
}
GAUSSIANS = {"primitive.dilation": 0.3, "losses.normal": 0, "rates.opacity_logits": 0.05, "rates.log_scales": 5e-3}
ADAPTIVE = {
    "start.opacity": 0.1,
    "start.size": 1,
    "densifier.every": 100,
    "densifier.stop": 15_000 / 30_000,
    "densifier.threshold": 2e-4,
    "densifier.absolute_gradient": False,
    "densifier.split_size": 0.01,
    "densifier.min_opacity": 0.005,
    "densifier.max_size": 0.1,
    "densifier.reset_every": 3000,
    "densifier.clone_noise": 0,
    "densifier.min_views": 0,
    "densifier.min_weight": 0,
}
RELOCATING = {
    "densifier.stop": 25_000 / 30_000,
    "densifier.angle_penalty": 0,
    "densifier.clone_shrink": 1,
    "densifier.error_power": 0,
}
WANTED = {
    "3dgs": GAUSSIANS | ADAPTIVE,
    "2dgs": {
        **GAUSSIANS,
        **ADAPTIVE,
        "primitive.dilation": 0,
        "primitive.low_pass": True,
        "densifier.min_opacity": 0.05,
        "losses.normal": 0.05,
        "losses.geometry_from": 7000 / 30_000,
    },
    "gof": {
        **GAUSSIANS,
        **ADAPTIVE,
        "primitive.dilation": 0,
        "filter_variance": 0.2,
        "densifier.absolute_gradient": True,
        "densifier.clone_noise": 1,
        "densifier.min_opacity": 0.05,
        "losses.normal": 0.05,
        "losses.median_depth": True,
        # 100 on a mapped depth of about 1 - 0.2 / z, where cameras are 4 units from the subject and ours are 1.
        "losses.distortion": pytest.approx(100 * (0.2 / 4) ** 2),
        "losses.distortion_moves_weights": False,
        "losses.geometry_from": 15_000 / 30_000,
        "appearance.rate": 1e-3,
    },
    # Its noise and its penalty on size are published in world units, which ours are not.
    "mcmc": {
        **GAUSSIANS,
        **RELOCATING,
        "start.opacity": 0.5,
        "start.size": 0.1,
        "densifier.every": 100,
        "densifier.growth": 0.05,
        "densifier.min_opacity": 0.005,
        "densifier.opacity_penalty": 0.01,
        "densifier.min_views": 0,
        "densifier.min_weight": 0,
        "densifier.clone_noise": 0,
    },
    "fourier": {
        **RELOCATING,
        **{f"primitive.{name}": False for name in ("cartesian", "dome", "keep_area", "outside_feeds_radius")},
        "primitive.dilation": 0,
        "unfreeze_at": 600 / 30_000,
        "margin": 0.5,
        "margin_every": 1,
        "level_every": 0,
        "start.opacity": 0.28,
        "losses.normal": 1e-4,
        "losses.geometry_from": 5000 / 30_000,
        "rates.opacity_logits": 0.014,
        "rates.log_radii": 5e-3,
        "rates.log_aspects": 0,
        "rates.log_sigmas": 8e-4,
        "rates.amplitudes": 5e-3,
        "rates.phases": 1e-2,
        "densifier.every": 500,
        "densifier.growth": 0.3,
        "densifier.min_opacity": 0.014,
        "densifier.min_weight": 0.022,
        "densifier.min_views": 2,
        "densifier.opacity_penalty": 0.0055,
        "densifier.size_penalty": 0,
        "densifier.clone_noise": 0.3,
        "densifier.split_share": 0.5,
        "densifier.split_threshold": 4e-4,
        "densifier.rank_by_sum": False,
        "densifier.split_offset": 0.25,
        "densifier.split_squeeze": 1,
        "densifier.lobes": True,
        "densifier.lobe_pixels": 24,
    },
}
every_paper = pytest.mark.parametrize("method", PUBLISHED_METHODS)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return impasto.load_capture(write_capture(tmp_path_factory.mktemp("capture")))


def published(method, capture, settings=None):
    return make_recipe(method, capture, CPU, {"paper": True, **(settings or {})})


@every_paper
def test_the_settings_are_the_papers(method, capture):
    settings, wanted = published(method, capture).settings(), ALL | WANTED[method]
    assert {key: settings[key] for key in wanted} == wanted


@every_paper
def test_only_the_rate_of_the_means_falls(method, capture):
    first, last = (published(method, capture).rates_at(progress) for progress in (0, 1))
    assert (first.pop("means"), last.pop("means")) == pytest.approx((1.6e-4, 1.6e-6))
    assert all(last[name] == rate for name, rate in first.items() if rate)


@pytest.mark.parametrize(
    ("method", "first"), [("3dgs", 600), ("2dgs", 600), ("gof", 600), ("mcmc", 600), ("fourier", 1000)]
)
def test_the_step_of_the_first_round(method, first, capture, monkeypatch):
    densifier, rounds = published(method, capture).densifier, []
    monkeypatch.setattr(
        type(densifier), "round", lambda self, population, primitive, clock, _: rounds.append(clock.step)
    )
    for step in range(1, first + 1):
        densifier.after_step(None, None, Clock(step, 30_000, views=10**6, seed=0), budget=1)
    assert rounds == [first]


def test_a_fourier_surfel_starts_with_twice_the_distance_to_its_neighbours(capture):
    splats = Trainer(capture, published("fourier", capture, {"budget": 200}), CPU).model.splats
    nearest = torch.cdist(splats["means"], splats["means"]).sort().values[:, 1:4]
    spacing = nearest.square().mean(dim=1, keepdim=True).sqrt().clamp(max=1)  # none starts larger than the scene
    torch.testing.assert_close(splats["log_radii"].exp(), 2 * spacing, rtol=5e-3, atol=0)


def test_periods_shrink_with_the_run(capture):
    assert published("mcmc", capture, {"steps": 3000}).densifier.every == 10
    assert published("fourier", capture, {"steps": 10}).densifier.every == 1


@pytest.mark.parametrize(("steps", "reset_every"), [(2000, 500), (7200, 700), (30_000, 3000)])
def test_opacities_have_a_whole_round_to_recover_from_a_reset(steps, reset_every, capture):
    densifier = published("2dgs", capture, {"steps": steps}).densifier
    assert (densifier.every, densifier.reset_every) == (100, reset_every)


@every_paper
def test_settings_override_the_paper_and_change_nothing_else(method, capture):
    changes = {"plain_adam": False, "rates.quats": 0.5, "densifier.every": 7}
    recipe = published(method, capture, changes)
    assert recipe.settings() == published(method, capture).settings() | changes
    assert make_recipe(method, capture, CPU, recipe.settings()) == recipe


def test_the_texture_is_the_papers(capture):
    settings = make_recipe("gof", capture, CPU, {"paper": True}, "neural").settings()
    pattern = {"planes": 3, "factored": True, "alpha": True, "reach": 3, "extends": False, "least_opacity": 0.05}
    network = {"grid": 192, "width": 128, "depth": 2, "view": True, "contracted": False, "least_weight": 0}
    training = {
        "attached_from": 5000 / 30_000,
        "decoder_rate": 1e-3,
        "texel_rate": 1e-3,
        "final_share": 1,
        "sparsity": 0.01,
    }
    wanted = {f"texture.{name}": value for name, value in (pattern | network).items()}
    wanted |= {f"texturing.{name}": value for name, value in training.items()}
    assert {key: settings[key] for key in wanted} == wanted


def test_a_method_of_our_own_has_no_paper(capture):
    with pytest.raises(ImpastoError, match="2dgs-mcmc is in no paper"):
        published("2dgs-mcmc", capture)
