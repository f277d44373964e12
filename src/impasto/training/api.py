"""`train`: from a capture to a model, through a folder that survives any interruption."""

import math
import time
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path

import torch

from impasto.capture import Capture
from impasto.devices import choose_device
from impasto.errors import ImpastoError
from impasto.formats import load_model
from impasto.model import Model
from impasto.raster.drawing import Colour
from impasto.training.checkpoint import read_checkpoint
from impasto.training.progress import Progress
from impasto.training.recipes import make_recipe
from impasto.training.record import Record, check_same_choices
from impasto.training.run import Run, check_outside
from impasto.training.signals import holding_signals
from impasto.training.trainer import Trainer

_DEFAULT_METHOD = "fourier"
_SMALLEST_SIDE = 8  # pixels; the first steps reduce the photos further
_SECONDS_BETWEEN_CHECKPOINTS = 30.0
_MOST_TIME_ON_CHECKPOINTS = 0.02  # of the run; a large model or a slow disk makes them rarer


def train(
    capture: Capture,
    *,
    method: str | None = None,
    paper: bool = False,
    steps: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: torch.device | str | None = None,
    background: Colour | None = None,
    settings: Mapping[str, object] | None = None,
    run: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> Model:
    """Fit splats to a capture's training views. What is left out takes its default, or the resumed run's value.

    Args:
        method: "fourier" (the default), "mcmc", "3dgs", "2dgs" or "2dgs-mcmc".
        paper: Follow the published recipe, without our improvements.
        steps: The length of the run. Schedules stretch to fit it.
        budget: The most splats to use.
        seed: 0 by default.
        device: "cpu" or "cuda"; by default a GPU if there is one.
        background: What shows through empty pixels, from 0 to 1.
        settings: Any of the method's other settings, by dotted name.
        run: A folder for the settings, checkpoints and model. Ctrl-C checkpoints before it raises.
        resume: Carry on with the run in that folder, or start it if there is none.
        overwrite: Replace the run in that folder.
        on_progress: Called before the first step, and after every step.
    """
    if resume and overwrite:
        raise ImpastoError("--resume carries on with a run and --overwrite replaces it. Choose one.")
    if run is None and (resume or overwrite):
        raise ImpastoError("resume and overwrite need a folder: pass run=...")
    _check_trainable(capture)
    chosen = _merged(settings or {}, steps=steps, budget=budget, seed=seed, background=background, paper=paper or None)
    folder = None if run is None else Run(Path(run).expanduser())
    if resume and folder and (recorded := folder.read_record()):
        method, device, chosen = method or recorded.method, device or recorded.device, recorded.settings | chosen
        # First, as settings depend on them.
        was_paper = recorded.settings.get("paper", False)
        check_same_choices(
            {"--method": recorded.method, "paper": was_paper}, {"--method": method, "paper": paper or was_paper}
        )

    device = choose_device(device)
    recipe = make_recipe(method or _DEFAULT_METHOD, capture, device, chosen)
    if folder is None:
        return _fit(Trainer(capture, recipe, device), on_progress, None)

    check_outside(capture, folder.folder)
    record = Record.of(capture, recipe, device)
    with folder.locked():
        folder.begin(record, resume=resume, overwrite=overwrite)
        if folder.model.exists():
            return load_model(folder.model).to(device)
        return _fit(Trainer(capture, recipe, device, read_checkpoint(folder.checkpoint)), on_progress, folder)


def _check_trainable(capture: Capture) -> None:
    if not capture.train:
        raise ImpastoError(f"{capture.path} has no views left to train on. Hold out fewer with --test-every.")
    for view in capture.train:
        if min(view.camera.width, view.camera.height) < _SMALLEST_SIDE:
            raise ImpastoError(
                f"{view.name} is loaded at {view.camera.width} x {view.camera.height}, but training needs "
                f"{_SMALLEST_SIDE} pixels a side. Use a smaller --downscale."
            )


def _merged(settings: Mapping[str, object], **named: object) -> dict[str, object]:
    given = {name: value for name, value in named.items() if value is not None}
    if twice := given.keys() & settings.keys():
        raise ImpastoError(f"{min(twice)} is given both by itself and as a setting. Give it once.")
    return {**settings, **given}


def _fit(trainer: Trainer, on_progress: Callable[[Progress], None] | None, run: Run | None) -> Model:
    """Train in stretches that each end with a save. Ctrl-C cuts a stretch short, and is raised after the save."""
    progress, report, steps = Progress(trainer), on_progress or (lambda _: None), trainer.recipe.steps
    stretch = _SECONDS_BETWEEN_CHECKPOINTS if run else math.inf
    report(progress)
    while trainer.step < steps:
        with holding_signals() as stopping:
            deadline = time.monotonic() + stretch
            while trainer.step < steps:
                trainer.advance()
                progress.note_step()
                report(progress)
                if stopping or time.monotonic() >= deadline:
                    break
            if run:
                started = time.monotonic()
                run.save(trainer)
                stretch = max(_SECONDS_BETWEEN_CHECKPOINTS, (time.monotonic() - started) / _MOST_TIME_ON_CHECKPOINTS)
    return trainer.model
