from dataclasses import replace
from pathlib import Path

import pytest

from impasto import load_model
from impasto.stream import viewpoints
from tests.runs import contents

MISTAKES = {
    "pack mcmc": "-o/--output",
    "pack nowhere -o old.imp": "nowhere does not exist",
    "pack mcmc -o mcmc/model.safetensors": "ends in .imp",
    "pack mcmc -o mcmc/run.json/a.imp": "a file is in the way",
    "pack mcmc -o old.imp --max-bytes lots": "--max-bytes",
    "pack mcmc -o old.imp --max-bytes 10": "--max-bytes",
    "pack mcmc -o old.imp --cameras nowhere": "nowhere does not exist",
    "pack mcmc/model.safetensors -o old.imp --downscale 2": "--cameras",
    "pack old.imp -o capture/../old.imp": "is the model itself",
    "pack old.imp -o new.imp": "old.imp is damaged",
}


@pytest.mark.parametrize(("line", "advice"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(impasto, line, advice):
    Path("old.imp").write_bytes(b"precious")
    before = contents(Path())
    out, err = impasto(line, status=1)
    assert not out and advice in err and len(err.splitlines()) <= 2
    assert contents(Path()) == before


def test_the_ladder_gives_what_eval_scores_for_each_prefix(facts):
    result = facts("pack fourier -o out/a.imp --ladder")
    data, ladder = Path("out/a.imp").read_bytes(), result["ladder"]
    assert result["bytes"] == ladder[-1]["bytes"] == len(data)
    assert result["primitives"] == ladder[-1]["primitives"] == len(load_model("fourier"))
    assert result["ladder_against"] == "held-out photos"
    assert ladder[-1]["psnr"] == pytest.approx(facts("eval fourier capture")["psnr"], abs=0.1)
    for rung in ladder[0], ladder[len(ladder) // 2]:
        Path("start.imp").write_bytes(data[: rung["bytes"]])
        assert facts("eval start.imp capture")["psnr"] == pytest.approx(rung["psnr"], abs=1e-3)


def test_a_prefix_is_a_model_for_every_command(impasto, facts):
    assert "PSNR against" in impasto("pack mcmc -o a.imp --max-bytes 4.5k --ladder").out
    data = Path("a.imp").read_bytes()
    assert len(data) <= 4500
    Path("start.imp").write_bytes(data[:-1])
    assert "start.imp is the start of a stream" in impasto("render start.imp --cameras capture -o frames").err
    assert list(Path("frames").rglob("*.png"))
    count = len(load_model("start.imp"))
    assert facts("export start.imp -o start.ply")["primitives"] == count
    assert facts("pack start.imp -o again.imp --cameras capture")["primitives"] == count


def test_cameras_are_guessed_for_a_model_that_has_none(impasto, monkeypatch):
    monkeypatch.setattr(viewpoints, "_GUESSED_SIDE", 48)
    replace(load_model("mcmc"), protocol=None).save("other.ply")
    out, err = impasto("pack other.ply -o a.imp --ladder")
    assert "--cameras" in err and "PSNR against the model's own pictures" in out
    assert len(load_model("a.imp")) == len(load_model("other.ply"))
