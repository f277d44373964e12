"""A run that is stopped, however and whenever, resumes to the very bytes of one that was not."""

import json
import signal
import subprocess
import sys

import pytest

import impasto
from impasto.training.recipes import METHODS
from tests.runs import (
    ATTACHED_AT,
    BUDGET,
    PUBLISHED_METHODS,
    SETTINGS,
    STEPS,
    TEXTURES,
    ctrl_c_at,
    threads,
    write_capture,
)

_ADAPTIVE = {"densifier.threshold": 1e-6, "densifier.min_opacity": 0.005, "densifier.reset_every": 20}
_OWN_SETTINGS = {
    "3dgs": _ADAPTIVE,
    "2dgs": _ADAPTIVE,
    "gof": _ADAPTIVE | {"appearance.enabled": True, "appearance.network": False},
    "fourier": {"densifier.lobe_pixels": 1},
}
_RECIPES = [*METHODS, *(f"{method} --paper" for method in PUBLISHED_METHODS)]
_RECIPES += ["gof neural", "mcmc per-primitive"]

# Checkpoints after every step, and dies with its 18th file written but not yet in place.
_KILLED_RUN = """
import itertools, json, math, os, signal, sys
import impasto
from impasto.training import api

api._SECONDS_BETWEEN_CHECKPOINTS, api._MOST_TIME_ON_CHECKPOINTS = 0, math.inf
files = itertools.count(1)
os.fsync = lambda _: next(files) == 18 and os.kill(os.getpid(), signal.SIGKILL)
impasto.train(impasto.load_capture(sys.argv[1]), run=sys.argv[2], **json.loads(sys.argv[3]))
"""


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return impasto.load_capture(write_capture(tmp_path_factory.mktemp("capture")))


@pytest.fixture(scope="module", params=_RECIPES)
def choices(request):
    method, *flags = request.param.split()
    texture = next((flag for flag in flags if flag in TEXTURES), "none")
    settings = SETTINGS | {"start.budget_share": 0.25} | _OWN_SETTINGS.get(method, {}) | TEXTURES[texture]
    return {"method": method, "texture": texture, "paper": "--paper" in flags, "device": "cpu", "settings": settings}


@pytest.fixture(scope="module")
def unbroken(capture, choices, tmp_path_factory):
    run, counts = tmp_path_factory.mktemp("unbroken"), []
    with threads(2):
        impasto.train(capture, run=run, on_progress=lambda progress: counts.append(len(progress.model)), **choices)
    assert len(set(counts)) > 2, "the run must densify more than once to prove anything"
    assert max(counts) <= BUDGET
    return (run / "model.safetensors").read_bytes()


def resumed_from(capture, run):
    steps = []
    impasto.train(capture, run=run, resume=True, on_progress=lambda progress: steps.append(progress.step))
    return steps[0] if steps else None


def test_ctrl_c_before_on_and_after_rounds_with_changing_threads(capture, choices, unbroken, tmp_path):
    for index, step in enumerate([0, 1, 9, 10, 11, ATTACHED_AT, ATTACHED_AT + 1, 18, 20, STEPS - 1]):
        with threads(1 + index % 3), pytest.raises(KeyboardInterrupt):
            impasto.train(capture, run=tmp_path, resume=True, on_progress=ctrl_c_at(step), **choices)
    assert resumed_from(capture, tmp_path) == STEPS - 1
    assert (tmp_path / "model.safetensors").read_bytes() == unbroken
    assert not (tmp_path / "checkpoint.safetensors").exists()


@pytest.mark.parametrize(("step", "presses", "resumes_from"), [(12, 2, 0), (STEPS, 1, None)])
def test_ctrl_c_twice_or_in_the_last_step(capture, choices, unbroken, tmp_path, step, presses, resumes_from):
    with pytest.raises(KeyboardInterrupt):
        impasto.train(capture, run=tmp_path, on_progress=ctrl_c_at(step, presses), **choices)
    assert resumed_from(capture, tmp_path) == resumes_from
    assert (tmp_path / "model.safetensors").read_bytes() == unbroken


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
@pytest.mark.parametrize("choices", ["fourier", "mcmc", "3dgs"], indirect=True)  # each takes a new process
def test_kill_9_while_a_checkpoint_is_being_written(capture, choices, unbroken, tmp_path):
    killed = subprocess.run([sys.executable, "-c", _KILLED_RUN, capture.path, tmp_path, json.dumps(choices)])
    assert killed.returncode == -signal.SIGKILL
    assert list(tmp_path.glob(".*.partial"))
    with threads(3):
        assert resumed_from(capture, tmp_path) == 16
    assert (tmp_path / "model.safetensors").read_bytes() == unbroken
    assert not list(tmp_path.glob(".*.partial"))
