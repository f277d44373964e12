"""Settings, schedules, and that each method learns."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import impasto
from impasto.demo import write_scene
from impasto.errors import ImpastoError
from impasto.raster.project import NEAR
from impasto.training.clock import Clock
from impasto.training.recipes import METHODS, make_recipe
from impasto.training.start import frame_of
from tests.runs import PUBLISHED_METHODS

CPU = torch.device("cpu")
every_method = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    write_scene(folder, views=24, width=64, height=48)
    return impasto.load_capture(folder, test_every=8)


def score(capture, method="mcmc", steps=300):
    model = impasto.train(capture, method=method, steps=steps, budget=6000, device=CPU)
    return impasto.evaluate(model, capture).psnr


@every_method
def test_a_method_learns_views_that_it_never_saw(method, capture):
    assert score(capture, method) > max(score(capture, method, steps=1) + 5, 24)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_a_published_recipe_learns_too(method, capture):
    """Slowly, as its rates are for 30 000 steps."""
    settings = {"sh_degree": 0, "densifier.every": 30} | ({"densifier.reset_every": 0} if "dgs" in method else {})
    first, last = (
        impasto.train(capture, method=method, paper=True, steps=steps, budget=2000, device=CPU, settings=settings)
        for steps in (1, 150)
    )
    assert impasto.evaluate(last, capture).psnr > impasto.evaluate(first, capture).psnr + 2


@pytest.mark.parametrize(
    ("key", "on", "off"),
    [("margin", 0.5, 0), ("level_every", 3, 0), ("densifier.lobes", True, False), ("densifier.clone_noise", 0.3, 0)],
)
def test_an_ablation_changes_the_model(key, on, off, capture):
    # At this rate outlines grow lobes within a few steps.
    settings = {"steps": 24, "budget": 400, "sh_degree": 1, "rates.terms": 0.15, "densifier.every": 6}
    settings |= {
        f"densifier.{name}": value for name, value in {"lobe_pixels": 0, "split_share": 0.5, "growth": 0.2}.items()
    }
    with_it, without = (impasto.train(capture, device=CPU, settings=settings | {key: value}) for value in (on, off))
    assert not torch.equal(with_it.splats["means"], without.splats["means"])


@pytest.mark.parametrize("rows", [[], [0, 1, 2, 3], [5] * 2000], ids=["none", "few", "all alike"])
def test_a_capture_with_no_useful_points_learns_too(rows, capture):
    assert score(replace(capture, points=capture.points[rows], point_colours=capture.point_colours[rows])) > 22


def test_copies_of_points_change_nothing(capture):
    copied = replace(capture, points=capture.points.repeat(4, 0), point_colours=capture.point_colours.repeat(4, 0))
    assert score(copied, steps=20) == pytest.approx(score(capture, steps=20), abs=0.2)


def moved_by(view, offset):
    return replace(view, camera=view.camera.moved_to(view.camera.position + offset))


def test_misplaced_cameras_leave_the_frame_alone(capture):
    views = (*capture.train[:12], *(moved_by(view, 1000) for view in capture.train[12:14]))
    assert frame_of(replace(capture, train=views)).scale == pytest.approx(frame_of(capture).scale, rel=0.3)


def test_a_long_walk_keeps_what_it_passes_beyond_the_near_plane(capture):
    offsets = np.arange(300)[:, None] * [3.0, 0, 0]
    views, points = (
        tuple(moved_by(capture.train[0], offset) for offset in offsets),
        capture.points[:20] + offsets[:, None],
    )
    nearest = np.linalg.norm(capture.points - views[0].camera.position, axis=1).min()
    assert NEAR * frame_of(replace(capture, train=views, points=points.reshape(-1, 3))).scale < nearest / 2


def test_cameras_on_a_tripod_have_a_frame(capture):
    views = tuple(moved_by(view, 7 - view.camera.position) for view in capture.train)
    assert frame_of(replace(capture, train=views, points=capture.points[:0])).scale == 1


def test_the_units_and_the_origin_of_the_world_do_not_matter(capture):
    def moved(points):
        return 1000 * points + 1e7

    def seen_from_afar(views):
        return tuple(replace(view, camera=view.camera.moved_to(moved(view.camera.position))) for view in views)

    far = replace(
        capture, train=seen_from_afar(capture.train), test=seen_from_afar(capture.test), points=moved(capture.points)
    )
    assert score(far) == pytest.approx(score(capture), abs=0.5)


@every_method
def test_recorded_settings_make_the_same_recipe(method, capture):
    recipe = make_recipe(method, capture, CPU, {"steps": "1234", "primitive.antialias": "True", "background": "1,0,.5"})
    assert (recipe.steps, recipe.primitive.antialias, recipe.background) == (1234, True, (1, 0, 0.5))
    assert make_recipe(method, capture, CPU, recipe.settings()) == recipe


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rates.mean": 1}, r"no setting 'rates\.mean'.*rates\.means"),
        ({"steps": "1.5"}, "whole number"),
        ({"steps": 0}, "steps must be between"),
        ({"rates.means": "nan"}, "a number"),
        ({"primitive.antialias": "maybe"}, "true or false"),
        ({"background": "1,1"}, "3 numbers"),
        ({"densifier.stop": 15000}, "share of the run"),
        ({"densifier.every": 0}, "between 1 and"),
        ({"start.size": 0}, "start.size must be between"),
        ({"losses.ssim": 2}, "between 0 and 1"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message, capture):
    with pytest.raises(ImpastoError, match=message):
        make_recipe("mcmc", capture, CPU, settings)


@every_method
def test_shorter_runs_take_longer_strides(method, capture):
    short, long = (make_recipe(method, capture, CPU, {"steps": steps}).rates for steps in (1000, 30_000))
    assert short.means > long.means and short.sh_dc > long.sh_dc
    assert long == type(long)(means_decay=long.means_decay, opacity_logits=long.opacity_logits)  # surfels' differ
    assert short.opacity_logits > long.opacity_logits


@pytest.mark.parametrize("steps", [100, 30_000])
def test_a_run_of_any_length_passes_through_every_stage(steps, capture):
    recipe = make_recipe("fourier", capture, CPU, {"steps": steps, "first_reduction": 3, "level_every": 0})
    clocks = [Clock(step, steps, views=20, seed=0) for step in range(steps)]

    def stages(of):
        return list(dict.fromkeys(map(of, clocks)))

    assert stages(lambda clock: recipe.sh_degree_at(clock.progress)) == [0, 1, 2, 3]
    assert stages(lambda clock: recipe.reduction_at(clock.progress)) == [3, 2, 1]
    assert stages(lambda clock: recipe.primitive_at(clock).frequencies) == [1, 6]
    for name in "terms", "amplitudes", "phases":
        assert stages(lambda clock, name=name: recipe.rates_at(clock.progress)[name] > 0) == [False, True]
    assert stages(lambda clock: recipe.primitive_at(clock).margin) == [0, recipe.margin]
    assert stages(lambda clock: recipe.losses.geometry_weights(clock)[0] > 0) == [False, True]
    shares = [recipe.share_done(step) for step in range(0, steps + 1, steps // 100)]
    assert (shares[0], shares[-1]) == (0, 1) and (np.diff(shares) > 0).all()


def test_some_late_steps_draw_a_lower_level(capture):
    recipe = make_recipe(
        "fourier", capture, CPU, {"steps": 400, "unfreeze_at": 0, "level_every": 5, "levels_from": 0.5}
    )
    levels = {step: recipe.primitive_at(Clock(step, 400, views=20, seed=0)).frequencies for step in range(400)}
    assert [step for step, level in levels.items() if level < 6] == list(range(204, 400, 5))
    assert len(set(levels.values())) > 2


def test_no_step_reaches_outside_without_a_margin(capture):
    recipe = make_recipe("fourier", capture, CPU, {"steps": 100, "margin": 0})
    assert not any(recipe.primitive_at(Clock(step, 100, views=20, seed=0)).margin for step in range(100))


def test_each_epoch_shows_every_view_once_in_a_new_order():
    views = [Clock(step, 100, views=10, seed=3).view() for step in range(20)]
    assert sorted(views[:10]) == sorted(views[10:]) == list(range(10))
    assert views[:10] != views[10:]
