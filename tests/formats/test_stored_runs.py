"""Run folders that earlier versions stopped midway, on the photos in `capture`, still resume."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import impasto
from tests.runs import ctrl_c_at

HERE = Path(__file__).parent
STOPPED_AT, STEPS = 9, 16
VERSIONS = 1, 2, 3


def resumed(version: int, folder: Path, **choices) -> impasto.Model:
    shutil.copytree(HERE / f"version_{version}" / "run", folder, dirs_exist_ok=True)
    steps = []
    capture = impasto.load_capture(HERE / "capture")
    model = impasto.train(capture, run=folder, resume=True, on_progress=lambda at: steps.append(at.step), **choices)
    assert steps == list(range(STOPPED_AT, STEPS + 1))
    return model


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_run_ends_as_it_did_then(version, tmp_path):
    model = resumed(version, tmp_path)
    then = impasto.load_model(HERE / f"version_{version}" / "run_finished.safetensors")
    assert model.primitive == then.primitive
    assert (model.texture and model.texture.painter) == (then.texture and then.texture.painter)
    # Not bit for bit, because processors round some functions differently.
    torch.testing.assert_close(model.splats.fields(), then.splats.fields(), rtol=0, atol=1e-3)
    if version >= 3:
        torch.testing.assert_close(model.texture.tensors, then.texture.tensors, rtol=0, atol=1e-3)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_run_keeps_its_settings(version, tmp_path):
    resumed(version, tmp_path)
    then, now = (json.loads((run / "run.json").read_text()) for run in (HERE / f"version_{version}" / "run", tmp_path))
    assert {key: now["settings"][key] for key in then["settings"]} == then["settings"]


def test_a_run_of_version_1_cannot_take_up_newer_ways(tmp_path):
    with pytest.raises(impasto.ImpastoError, match="started with paper False"):
        resumed(1, tmp_path, paper=True)
    with pytest.raises(impasto.ImpastoError, match=r"started with primitive\.dome False"):
        resumed(1, tmp_path, settings={"primitive.dome": True})


@pytest.mark.parametrize("method", ["3dgs", "2dgs", "mcmc", "2dgs-mcmc"])
def test_runs_of_version_2_keep_the_ways_that_they_had_no_settings_for(method, tmp_path):
    then = {
        "begin": 0,
        "appearance.enabled": False,
        "losses.median_depth": False,
        "losses.distortion_moves_weights": True,
    }
    then |= {"densifier.min_views": 0, "densifier.min_weight": 0} if method != "2dgs-mcmc" else {}
    then |= {"densifier.clone_noise": 0} if "mcmc" not in method else {}
    capture, path = impasto.load_capture(HERE / "capture"), tmp_path / "run.json"
    with pytest.raises(KeyboardInterrupt):
        impasto.train(capture, method=method, budget=8, run=tmp_path, on_progress=ctrl_c_at(0))
    record = json.loads(path.read_text())
    del record["texture"], record["origin"]
    settings = {key: value for key, value in record["settings"].items() if key not in then}
    path.write_text(json.dumps(record | {"version": 2, "settings": settings}))

    with pytest.raises(KeyboardInterrupt):
        impasto.train(capture, run=tmp_path, resume=True, on_progress=ctrl_c_at(0))
    assert json.loads(path.read_text())["settings"].items() >= then.items()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_new_run_can_start_from_a_stored_one(version):
    model = impasto.train(
        impasto.load_capture(HERE / "capture"), start_from=HERE / f"version_{version}" / "run", device="cpu"
    )
    then = impasto.load_model(HERE / f"version_{version}" / "run_finished.safetensors")
    assert (model.primitive, model.frame, bool(model.texture)) == (then.primitive, then.frame, bool(then.texture))
