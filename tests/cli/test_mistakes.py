"""A mistake gets one or two lines that name the file or flag, and changes nothing."""

from pathlib import Path

import pytest

from tests.runs import contents

MISTAKES = {
    "": "--help",
    "inspect nowhere": "nowhere does not exist",
    "inspect capture --downscale 0.5": "--downscale",
    "train capture": "-o/--output",
    "train -o run": "CAPTURE",
    "train nowhere -o run": "nowhere does not exist",
    "train -o run --resume": "no run to resume",
    "train capture -o mcmc": "--overwrite",
    "train capture -o mcmc --resume --overwrite": "Choose one",
    "train capture -o mcmc/run.json": "is a file",
    "train capture -o mcmc/run.json/run": "a file is in the way",
    "train capture -o run --method 4dgs": "fourier",
    "train capture -o run --steps 0": "steps",
    "train capture -o run --set budgt=3": "budget",
    "train capture -o run --set budget": "KEY=VALUE",
    "train capture -o run --background nocolour": "--background",
    "train capture -o run --threads 0": "--threads",
    "train capture -o run --device cuda:99": "--device",
    "train capture -o run --downscale 30": "--downscale",
    "train capture -o run --test-every 1": "--test-every",
    "train capture -o run --texture oil": "neural",
    "train capture -o run --texture neural --set texture.side=1": "texture.side",
    "train -o mcmc --resume --texture neural": "started with --texture none",
    "train -o mcmc --resume --from fourier": "cannot resume with --from",
    "train -o run --from nowhere": "nowhere does not exist",
    "train -o run --from capture": "holds no model.safetensors",
    "train -o run --from mcmc/model.safetensors": "CAPTURE",
    "train -o run --from mcmc --method gof": "Leave out --method",
    "train -o run --from mcmc --budget 3": "more than the budget",
    "train -o run --from mcmc --test-every 5": "cannot be held out",
    "train -o mcmc --from mcmc --overwrite": "holds what the run starts from",
    "eval capture mcmc": "holds no model.safetensors",
    "eval mcmc capture --frequencies 3": "Only a Fourier model",
    "eval mcmc capture --frequencies auto": "Only a Fourier model",
    "eval fourier capture --frequencies some": "or auto",
    "train -o mcmc --resume --paper": "started with paper False",
    "train capture -o run --method 2dgs-mcmc --paper": "in no paper",
    "eval fourier capture --frequencies 7": "between 1 and 6",
    "render mcmc --cameras capture -o capture/images": "inside the capture",
    "render mcmc --cameras capture -o mcmc/run.json": "a file is in the way",
    "render mcmc --cameras capture -o frames --outputs colour": "--outputs",
    "export fourier -o a.ply": "--method mcmc",
    "export mcmc -o a.spz": "standard .ply",
    "export mcmc -o fourier": "is a folder",
}


@pytest.mark.parametrize(("line", "named"), MISTAKES.items(), ids=list(MISTAKES))
def test_mistake(impasto, line, named):
    before = contents(Path())
    out, err = impasto(line, status=1)
    error = err[err.index("Error: ") :]
    assert not out and named in error and len(error.splitlines()) <= 2
    assert contents(Path()) == before


def test_a_photo_that_is_cut_short_is_named(impasto):
    photo = Path("capture/images/01.png")
    photo.write_bytes(photo.read_bytes()[:200])
    assert "01.png cannot be read" in impasto("train capture -o run --steps 12 --budget 50", status=1).err
