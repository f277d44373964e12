"""Run folders that earlier versions stopped midway, on the photos in `capture`, still resume."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import impasto

HERE = Path(__file__).parent
STOPPED_AT, STEPS = 9, 16


def resumed(version: int, folder: Path, **choices) -> impasto.Model:
    shutil.copytree(HERE / f"version_{version}" / "run", folder, dirs_exist_ok=True)
    steps = []
    capture = impasto.load_capture(HERE / "capture")
    model = impasto.train(capture, run=folder, resume=True, on_progress=lambda at: steps.append(at.step), **choices)
    assert steps == list(range(STOPPED_AT, STEPS + 1))
    return model


def test_a_run_of_version_1_ends_as_it_did_then(tmp_path):
    model, then = resumed(1, tmp_path), impasto.load_model(HERE / "version_1" / "run_finished.safetensors")
    assert model.primitive == then.primitive
    # Not bit for bit, because processors round some functions differently.
    torch.testing.assert_close(model.splats.fields(), then.splats.fields(), rtol=0, atol=1e-3)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_keeps_its_settings(version, tmp_path):
    resumed(version, tmp_path)
    then, now = (json.loads((run / "run.json").read_text()) for run in (HERE / f"version_{version}" / "run", tmp_path))
    assert {key: now["settings"][key] for key in then["settings"]} == then["settings"]


def test_a_run_of_version_1_cannot_take_up_newer_ways(tmp_path):
    with pytest.raises(impasto.ImpastoError, match="started with paper False"):
        resumed(1, tmp_path, paper=True)
    with pytest.raises(impasto.ImpastoError, match=r"started with primitive\.dome False"):
        resumed(1, tmp_path, settings={"primitive.dome": True})
