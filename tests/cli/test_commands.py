import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from impasto import load_capture, load_model, render
from impasto.cli import demo
from impasto.demo import write_scene
from impasto.training.trainer import Trainer
from tests.capture.builders import frame, write_photo, write_transforms
from tests.runs import BUDGET, FLAGS, HEIGHT, STEPS, VIEWS, WIDTH, contents


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "impasto", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"torch", "numpy", "numba", "PIL"}
    assert "train" in process.stdout


@pytest.mark.parametrize("command", ["demo", "inspect", "train", "eval", "render", "export"])
def test_every_command_has_help(impasto, command):
    with pytest.raises(SystemExit, match="0"):
        impasto(f"{command} --help")


def test_the_process_delivers_its_output_and_status(impasto, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    good, bad = (
        subprocess.run([sys.executable, "-m", "impasto", "inspect", path, "--json"], capture_output=True)
        for path in ("capture", "nowhere")
    )
    assert (good.returncode, json.loads(good.stdout)["views"]) == (0, VIEWS)
    assert (bad.returncode, bad.stdout) == (1, b"")


def test_demo(impasto, facts, monkeypatch):
    monkeypatch.setattr(demo, "write_scene", lambda folder: write_scene(folder, views=12, width=40, height=30))
    impasto("demo -o show --method mistyped", status=1)
    result = facts("demo -o show", *FLAGS)
    assert result["psnr"] == pytest.approx(facts("eval show show/capture")["psnr"])
    assert Image.open(result["picture"]).size == (2 * 40, 3 * 30)
    before = contents(Path("show"))
    assert "--overwrite" in impasto("demo -o show", status=1).err
    assert contents(Path("show")) == before


def test_inspect(impasto, facts):
    report = facts("inspect capture")
    assert (report["format"], report["views"], report["points"]) == ("transforms", VIEWS, 0)
    assert f"Warning: {report['warnings'][-1]}" in impasto("inspect capture").out


def test_train_with_nothing_held_out(facts):
    result = facts("train capture -o run --test-every 0 --threads 1", *FLAGS)
    assert result["steps"] == STEPS and result["seconds"] > 0 and result["psnr"] is None
    assert result["primitives"] == len(load_model("run/model.safetensors")) <= BUDGET
    assert {path.name for path in contents(Path("run"))} == {"run.json", "model.safetensors", "comparison.png"}


def test_train_says_when_its_score_is_of_a_sample(impasto, monkeypatch):
    monkeypatch.setattr("impasto.cli.ending._MOST_SCORED", 2)
    assert "on 2 held-out views; `impasto eval` scores all 3" in impasto("train -o fourier --resume").out


def test_train_reduces_large_photos_and_says_so(impasto, monkeypatch):
    monkeypatch.setattr("impasto.cli.train._LONGEST_SIDE", {"cpu": 20, "cuda": 20})
    assert "reduced 3 times" in impasto("train capture -o run", *FLAGS).err
    assert load_model("run").protocol.downscale == 3


def test_ctrl_c_names_the_command_that_finishes_the_run(impasto, monkeypatch):
    line, advance = "train capture --method mcmc --downscale 2 --seed 3 --device cpu -o", Trainer.advance
    impasto(line, "unbroken", *FLAGS)

    def interrupted(trainer):
        if trainer.step == 11:
            signal.raise_signal(signal.SIGINT)
        advance(trainer)

    monkeypatch.setattr(Trainer, "advance", interrupted)
    advice = impasto(line, "my run", *FLAGS, status=130).err.rpartition("To carry on: impasto ")[2]
    assert "--resume" in impasto("eval 'my run' capture", status=1).err
    assert "resumed at step 12" in impasto(advice).err
    assert Path("my run/model.safetensors").read_bytes() == Path("unbroken/model.safetensors").read_bytes()


@pytest.mark.parametrize("model", ["mcmc", "mcmc/model.safetensors", "exported.ply"])
def test_eval_follows_the_protocol_of_training(facts, model):
    exported = facts("export mcmc -o exported.ply")
    assert exported["bytes"] == Path("exported.ply").stat().st_size
    scores = facts(f"eval {model} capture")
    assert scores.keys() >= {"psnr", "ssim", "lpips", "views", "protocol"}
    assert (scores["views"], scores["trained_on"]) == (2, 0)
    assert [scores["protocol"][key] for key in ("downscale", "test_every", "background")] == [2, 6, [1, 0, 0]]
    assert scores["psnr"] == pytest.approx(facts("train -o mcmc --resume")["psnr"], abs=0.01)


def test_eval_unless_told_otherwise(impasto, facts):
    line = "eval mcmc capture --downscale 1 --test-every 4 --background 0,0.5,1"
    protocol = facts(line)["protocol"]
    assert [protocol[key] for key in ("downscale", "test_every", "background")] == [1, 4, [0, 0.5, 1]]
    assert "trained on 2 of these 3" in impasto(line).err
    assert facts("eval fourier capture --frequencies 1")["psnr"] != facts("eval fourier capture")["psnr"]


def test_automatic_frequencies(facts):
    lowest, whole, auto = (facts(f"eval fourier capture --frequencies {level}")["psnr"] for level in (1, 6, "auto"))
    assert auto not in (lowest, whole) and auto == pytest.approx(whole, abs=0.5)
    images = []
    for level in 1, "auto":
        files = facts(f"render fourier --cameras capture -o level-{level} --frequencies {level}")["files"]
        images.append(np.asarray(Image.open(files[0])))
    assert not np.array_equal(*images)


def test_paper_is_recorded_and_gives_way_to_settings(impasto):
    impasto("train capture -o run --method mcmc --paper --set start.opacity=0.3", *FLAGS)
    settings = json.loads(Path("run/run.json").read_text())["settings"]
    assert [settings[key] for key in ("paper", "plain_adam", "start.opacity")] == [True, True, 0.3]


@pytest.mark.parametrize(("split", "frames"), [("test", 2), ("train", 10), ("all", 12)])
def test_render_splits(facts, split, frames):
    result = facts(f"render mcmc --cameras capture --split {split} -o frames")
    assert result["frames"] == len(list(Path("frames").iterdir())) == frames and result["fps"] > 0
    assert Image.open(result["files"][0]).size == (WIDTH // 2, HEIGHT // 2)


def test_render_writes_what_python_renders(impasto):
    impasto("render fourier --cameras capture -o frames --outputs rgb,alpha,depth,median_depth,normal --device cpu")
    outputs = ["rgb", "alpha", "depth", "median_depth", "normal"]
    drawn = render(load_model("fourier"), load_capture("capture").views[4].camera, outputs=outputs)
    normal = drawn.normal / drawn.normal.norm(dim=2, keepdim=True).clamp(min=1e-12)
    for folder, image in {".": drawn.rgb, "alpha": drawn.alpha, "normal": (normal + 1) / 2}.items():
        np.testing.assert_allclose(Image.open(f"frames/{folder}/04.png"), 255 * image.clamp(0, 1).numpy(), atol=0.51)
    for depth in "depth", "median_depth":
        np.testing.assert_array_equal(np.load(f"frames/{depth}/04.npy"), drawn.outputs[depth].numpy())
        assert Image.open(f"frames/{depth}/04.png").size == (WIDTH, HEIGHT)


def test_render_keeps_photos_with_one_stem_apart(impasto):
    names = "left/0.png", "right/0.png", "right/0.jpg", "right/1.png"
    for name in names:
        write_photo(Path("rig", name))
    write_transforms(Path("rig"), [frame(name) for name in names], fl_x=60)
    impasto("render mcmc --cameras rig --split all -o frames")
    assert {path.stem for path in Path("frames").iterdir()} == {"left_0", "right_0", "right_0_2", "1"}
