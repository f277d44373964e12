"""`train --from` and `--texture`, and the other commands on a textured run."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from impasto import load_model
from impasto.training.trainer import Trainer
from tests.runs import TEXTURES, flags_for

NEURAL = ["--texture", "neural", *flags_for(TEXTURES["neural"])]


def record_of(run):
    return json.loads(Path(run, "run.json").read_text())


@pytest.mark.parametrize("source", ["--from mcmc", "capture --from mcmc/model.safetensors", "capture --from a.ply"])
def test_a_run_takes_its_method_and_its_protocol_from_its_source(source, impasto, facts):
    impasto("export mcmc -o a.ply")
    assert facts(f"train {source} -o run --steps 3")["steps"] == 3
    then, now = record_of("mcmc"), record_of("run")
    assert all(now[key] == then[key] for key in ("method", "protocol", "train_views", "test_views"))
    assert now["settings"]["background"] == [1, 0, 0]
    assert Path(now["origin"]).samefile(source.split()[-1])


def test_a_run_that_dies_before_its_first_checkpoint_finds_its_source_again(impasto, monkeypatch):
    def interrupt(trainer):
        raise KeyboardInterrupt

    impasto("train --from mcmc -o whole --steps 4", *NEURAL)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "advance", interrupt)
        assert "-o broken --resume" in impasto("train --from mcmc -o broken --steps 4", *NEURAL, status=130).err
    monkeypatch.chdir("fourier")
    impasto("train -o ../broken --resume")
    assert Path("../broken/model.safetensors").read_bytes() == Path("../whole/model.safetensors").read_bytes()


def test_a_textured_run_is_scored_and_drawn_with_its_texture(impasto, facts):
    trained = facts("train --from mcmc -o run --steps 8", *NEURAL)
    replace(load_model("run"), texture=None).save("bare.safetensors")
    textured, bare = (facts(f"eval {model} capture")["psnr"] for model in ("run", "bare.safetensors"))
    assert textured == pytest.approx(trained["psnr"]) and textured != bare

    for model in "run", "bare.safetensors":
        impasto(f"render {model} --cameras capture -o frames/{model}")
    textured, bare = (Image.open(min(Path("frames", model).rglob("*.png"))) for model in ("run", "bare.safetensors"))
    assert textured.size == bare.size and textured.tobytes() != bare.tobytes()
    assert facts("mesh run -o mesh.ply")["faces"] > 0


@pytest.mark.parametrize("command", ["export {} -o a.ply", "pack {} -o a.imp"])
def test_a_texture_is_not_dropped_in_silence_and_the_remedy_works(command, impasto):
    impasto("train --from mcmc -o run --steps 2", *NEURAL)
    assert "--from RUN --texture none -o NEW" in impasto(command.format("run"), status=1).err
    assert not list(Path().glob("*a.*"))
    impasto("train --from run --texture none -o bare --steps 2")
    impasto("export bare -o a.ply")
