"""Runs that start from what another has learnt."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import impasto
from impasto import ImpastoError, load_model, render
from impasto.training.recipes import METHODS
from tests.runs import ATTACHED_AT, BUDGET, SETTINGS, STEPS, TEXTURES, contents, ctrl_c_at, write_capture

STOPPED_AT, MORE_STEPS = ATTACHED_AT + 5, 6
GAINS = {"appearance.enabled": True, "appearance.network": False}
# By name: the method, the texture, other settings, and the step at which Ctrl-C is pressed.
RUNS = {
    "finished": ("mcmc", "none", {}, None),
    "textured": ("mcmc", "neural", {}, None),
    "stopped": ("mcmc", "per-primitive", GAINS, STOPPED_AT),
    "stopped early": ("mcmc", "neural", {}, ATTACHED_AT - 2),
    "unsaved": ("mcmc", "none", {}, 0),
}
SOURCES = "finished", "textured", "stopped", "textured/model.safetensors", "finished.ply", "in memory"


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return impasto.load_capture(write_capture(tmp_path_factory.mktemp("capture")), test_every=6)


@pytest.fixture(scope="module")
def runs(capture, tmp_path_factory):
    """A folder with each of `RUNS`, and finished.ply. No test may change it."""
    folder = tmp_path_factory.mktemp("runs")
    for name, (method, texture, settings, stop) in RUNS.items():
        choices = {"method": method, "texture": texture, "settings": SETTINGS | TEXTURES[texture] | settings}
        if stop is None:
            impasto.train(capture, device="cpu", run=folder / name, **choices)
        else:
            stop_at(stop, capture, device="cpu", run=folder / name, **choices)
    load_model(folder / "finished").save(folder / "finished.ply")
    before = contents(folder)
    yield folder
    assert contents(folder) == before


def stop_at(step, capture, **choices):
    with pytest.raises(KeyboardInterrupt):
        impasto.train(capture, on_progress=ctrl_c_at(step), **choices)


def source_named(name, runs):
    return load_model(runs / "textured") if name == "in memory" else runs / name


def learnt(model):
    tensors = model.splats.fields() | dict(model.texture.tensors if model.texture else {})
    return {name: tensor.clone() for name, tensor in tensors.items()}


def carried_on(capture, source, **choices):
    """What had been learnt before the first step, the loss in that step, and the final model."""
    seen = []
    choices = {"steps": MORE_STEPS, "device": "cpu", "start_from": source} | choices
    model = impasto.train(capture, on_progress=lambda at: seen.append((learnt(at.model), at.loss)), **choices)
    return seen[0][0], seen[1][1], model


def recorded(run):
    return json.loads((run / "run.json").read_text())


@pytest.mark.parametrize("name", [name for name in SOURCES if name != "stopped"])
def test_a_run_starts_with_the_very_model_and_leaves_it_alone(name, capture, runs):
    source = source_named(name, runs)
    original = source if name == "in memory" else load_model(source)
    wanted = learnt(original)
    first, _, model = carried_on(capture, source)
    torch.testing.assert_close([first, learnt(original)], [wanted, wanted], rtol=0, atol=0)
    assert (model.primitive, model.frame, model.background) == (original.primitive, original.frame, original.background)
    assert (model.texture and model.texture.painter) == (original.texture and original.texture.painter)
    assert not any(torch.equal(part, wanted[name]) for name, part in learnt(model).items() if name != "box")


@pytest.mark.parametrize("method", METHODS)
def test_each_method_carries_on_from_its_own_model_file(method, capture, tmp_path):
    impasto.train(capture, method=method, device="cpu", settings=SETTINGS).save(path := tmp_path / "a.safetensors")
    first, _, _ = carried_on(capture, path, method=method, run=tmp_path / "run")
    torch.testing.assert_close(first, learnt(load_model(path)), rtol=0, atol=0)
    assert recorded(tmp_path / "run")["method"] == method


def test_a_stopped_run_hands_on_its_optimiser_and_the_rest_of_its_schedule(capture, runs, tmp_path):
    # With no rates, one step changes nothing that was learnt.
    settings = {"appearance.rate": 0, "texturing.texel_rate": 0}
    stop_at(1, capture, start_from=runs / "stopped", run=tmp_path, device="cpu", settings=settings)
    rest = {"steps": STEPS - STOPPED_AT, "begin": pytest.approx(STOPPED_AT / STEPS)}
    assert recorded(tmp_path)["settings"] == recorded(runs / "stopped")["settings"] | rest | settings

    then, now = (load_file(run / "checkpoint.safetensors") for run in (runs / "stopped", tmp_path))
    for name in "texture.colour.texels", "appearance.logarithms.value":
        assert then[name].any() and torch.equal(now[name], then[name])
    for name in "texture.updates", "appearance.logarithms.step":
        assert now[name] == then[name] + 1 > 1
    for name in "second_moments", "texture.colour.texels.moments":
        assert now[name].flatten().dot(then[name].flatten()) > 0.5 * then[name].square().sum() > 0


@pytest.mark.parametrize("texture", ["neural", "per-primitive"])
def test_a_texture_on_a_finished_run_changes_nothing_at_first(texture, capture, runs):
    _, bare_loss, _ = carried_on(capture, runs / "finished")
    _, loss, model = carried_on(capture, runs / "finished", texture=texture, settings=TEXTURES[texture])
    assert loss == pytest.approx(bare_loss, rel=1e-6)
    textured, bare = (render(each, capture.test[0].camera).rgb for each in (model, replace(model, texture=None)))
    assert (textured - bare).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("name", "texture"),
    [
        ("textured", "none"),
        ("textured", "per-primitive"),
        ("stopped", "none"),
        ("stopped", "neural"),
        ("in memory", "none"),
    ],
)
def test_another_texture_starts_afresh_on_the_same_splats(name, texture, capture, runs):
    kept, _, _ = carried_on(capture, source_named(name, runs))
    first, _, model = carried_on(capture, source_named(name, runs), texture=texture, settings=TEXTURES[texture])
    torch.testing.assert_close(first, {name: kept[name] for name in model.splats.layout.columns}, rtol=0, atol=0)
    assert (model.texture.painter.name if model.texture else "none") == texture


def test_what_nothing_was_learnt_for_may_change(capture, runs):
    assert carried_on(capture, runs / "stopped early", settings={"texture.grid": 3})[2].texture.painter.grid == 3
    first, _, _ = carried_on(capture, runs / "finished", settings=GAINS | {"appearance.network": True})
    torch.testing.assert_close(first, learnt(load_model(runs / "finished")), rtol=0, atol=0)


def test_gains_are_dropped_with_their_views(capture, runs, tmp_path):
    every_view = impasto.load_capture(capture.path, test_every=0)
    stop_at(1, every_view, start_from=runs / "stopped", run=tmp_path, device="cpu")
    assert len(load_file(tmp_path / "checkpoint.safetensors")["appearance.logarithms.value"]) == len(every_view.train)


@pytest.mark.parametrize("texture", [None, "neural"], ids=["same texture", "neural"])
@pytest.mark.parametrize("name", SOURCES)
def test_resuming_before_and_after_the_first_checkpoint_changes_no_bit(name, texture, capture, runs, tmp_path):
    source, broken = source_named(name, runs), tmp_path / "broken"
    choices = {"start_from": source, "steps": MORE_STEPS, "device": "cpu"}
    choices |= {"texture": texture, "settings": TEXTURES[texture]} if texture else {}
    impasto.train(capture, run=tmp_path / "whole", **choices)

    stop_at(0, capture, run=broken, **choices)
    assert not (broken / "checkpoint.safetensors").exists()
    if name == "in memory":
        with pytest.raises(ImpastoError, match="Pass its start_from model again"):
            impasto.train(capture, run=broken, resume=True)
    stop_at(2, capture, run=broken, resume=True, start_from=source if name == "in memory" else None)
    stop_at(3, capture, run=broken, resume=True, **choices)
    impasto.train(capture, run=broken, resume=True)
    for file in "run.json", "model.safetensors":
        assert (broken / file).read_bytes() == (tmp_path / "whole" / file).read_bytes()


def test_a_run_with_a_checkpoint_no_longer_needs_its_source(capture, runs, tmp_path):
    source = shutil.copytree(runs / "textured", tmp_path / "source")
    stop_at(1, capture, start_from=source, steps=MORE_STEPS, device="cpu", run=tmp_path / "run")
    shutil.rmtree(source)
    assert impasto.train(capture, run=tmp_path / "run", resume=True, start_from=source).texture


@pytest.mark.parametrize(("source", "stop"), [(None, 0), (None, 1), ("textured", 1)])
def test_resuming_refuses_another_source(source, stop, capture, runs, tmp_path):
    stop_at(stop, capture, start_from=source and runs / source, method="mcmc", settings=SETTINGS, run=tmp_path)
    with pytest.raises(ImpastoError, match=r"cannot resume with --from .*finished"):
        impasto.train(capture, run=tmp_path, resume=True, start_from=runs / "finished")


@pytest.mark.parametrize(
    ("name", "choices", "message"),
    [
        ("nowhere", {}, "nowhere does not exist"),
        ("unsaved", {}, "holds no model"),
        ("finished", {"method": "3dgs"}, "trained by mcmc, not 3dgs"),
        ("finished.ply", {"method": "gof"}, "gaussian splats.*mcmc or 3dgs"),
        ("finished", {"paper": True}, "paper False, which cannot change"),
        ("stopped", {"paper": True}, "paper False, which cannot change"),
        ("finished", {"budget": BUDGET // 8}, "more than the budget"),
        ("stopped", {"budget": BUDGET // 8}, "more than the budget"),
        ("finished.ply", {"settings": {"sh_degree": 2}}, "sh_degree 1, which cannot change"),
        ("finished", {"settings": {"primitive.antialias": True}}, "primitive.antialias False"),
        ("in memory", {"settings": {"texture.width": 6}}, "The model was trained with texture.width 5"),
        ("stopped", {"settings": {"texture.side": 3}}, "texture.side 2"),
        ("stopped", {"settings": {"plain_adam": True}}, "plain_adam False"),
        ("stopped", {"settings": {"appearance.network": True}}, "appearance.network False"),
    ],
    ids=str,
)
def test_what_cannot_be_carried_on_is_refused_before_anything_is_written(
    name, choices, message, capture, runs, tmp_path
):
    with pytest.raises(ImpastoError, match=message):
        impasto.train(capture, start_from=source_named(name, runs), run=tmp_path / "run", **{"steps": 1} | choices)
    assert not list(tmp_path.iterdir())


def test_an_empty_model_is_refused(capture, runs):
    model = load_model(runs / "finished")
    with pytest.raises(ImpastoError, match="no splats"):
        carried_on(capture, model.with_fields(**{name: field[:0] for name, field in model.splats.fields().items()}))


@pytest.mark.parametrize("name", ["finished", "stopped", "textured/model.safetensors", "in memory"])
def test_a_view_that_was_trained_on_cannot_be_held_out(name, capture, runs):
    with pytest.raises(ImpastoError, match=r"trained on images/04\.png, so it cannot be held out"):
        carried_on(impasto.load_capture(capture.path, test_every=4, downscale=2), source_named(name, runs))


@pytest.mark.parametrize("name", ["finished", "finished/model.safetensors"])
def test_a_run_cannot_replace_its_source(name, capture, runs):
    with pytest.raises(ImpastoError, match="holds what the run starts from"):
        carried_on(capture, runs / name, run=runs / "finished", overwrite=True)


def test_a_ply_knows_its_training_views_by_its_protocol(capture, runs):
    with pytest.raises(impasto.ImpastoError, match="cannot be held out"):
        carried_on(impasto.load_capture(capture.path, test_every=5), runs / "finished.ply")


def test_a_capture_in_another_world_is_refused(capture, runs):
    moved = tuple(replace(view, camera=view.camera.moved_to(10 * view.camera.position + 1)) for view in capture.train)
    with pytest.raises(impasto.ImpastoError, match="another world"):
        carried_on(replace(capture, train=moved, test=()), runs / "finished")


@pytest.mark.parametrize("grows", [False, True])
def test_a_finished_model_keeps_its_splats_unless_it_gets_a_larger_budget(grows, capture, runs, tmp_path):
    before = recorded(runs / "finished")["settings"]["budget"]
    settings = {"densifier.every": 2, "densifier.size_penalty": 0.5}
    model = impasto.train(
        capture, start_from=runs / "finished", steps=12, budget=before + 50 * grows, settings=settings, run=tmp_path
    )
    used = recorded(tmp_path)["settings"]
    assert len(model) == before + 50 * grows and used["densifier.size_penalty"] == 0.5
    assert (used["densifier.stop"] > 0, used["densifier.opacity_penalty"] > 0) == (grows, grows)
