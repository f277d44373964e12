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
from impasto.training.origin import Origin, Source
from impasto.training.progress import Progress
from impasto.training.recipes import make_recipe
from impasto.training.record import Record, check_same_choices
from impasto.training.run import Run, check_outside
from impasto.training.settings import override
from impasto.training.signals import holding_signals
from impasto.training.trainer import Trainer

_DEFAULT_METHOD = "fourier"
_IN_MEMORY = "a model in memory"
_SMALLEST_SIDE = 8  # pixels; the first steps reduce the photos further
_SECONDS_BETWEEN_CHECKPOINTS = 30.0
_MOST_TIME_ON_CHECKPOINTS = 0.02  # of the run; a large model or a slow disk makes them rarer


def train(
    capture: Capture,
    *,
    method: str | None = None,
    texture: str | None = None,
    start_from: Source | None = None,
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
        method: "fourier" (the default), "mcmc", "3dgs", "2dgs", "2dgs-mcmc" or "gof".
        texture: "none" (the default), "neural" or "per-primitive".
        start_from: A model, a model file or a run's folder to carry on from. Its method and its texture are kept.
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
        method, texture, device = method or recorded.method, texture or recorded.texture, device or recorded.device
        # First, as settings depend on them.
        was_paper = recorded.settings.get("paper", False)
        check_same_choices(
            {"--method": recorded.method, "--texture": recorded.texture, "paper": was_paper},
            {"--method": method, "--texture": texture, "paper": paper or was_paper},
        )
        chosen = recorded.settings | chosen
        start_from = _source_on_resuming(recorded, start_from, folder.has_progress)

    origin = None if start_from is None else Origin.of(start_from)
    if origin:
        method, texture = method or origin.method, texture or origin.texture
        chosen = origin.settings_for(method, texture) | chosen
    device = choose_device(device)
    recipe = make_recipe(method or _DEFAULT_METHOD, capture, device, chosen, texture or "none")
    recipe = override(recipe, {**origin.settling(recipe), **chosen}) if origin else recipe
    first_state = origin.state(capture, recipe) if origin else None
    if folder is None:
        return _fit(Trainer(capture, recipe, device, first_state), on_progress, None)

    check_outside(capture, folder.folder)
    if origin and origin.path and folder.folder.resolve() in (origin.path, origin.path.parent):
        raise ImpastoError(f"{folder.folder} holds what the run starts from. Choose another folder.")
    record = Record.of(capture, recipe, device, str(origin.path or _IN_MEMORY) if origin else "")
    with folder.locked():
        folder.begin(record, resume=resume, overwrite=overwrite)
        if folder.model.exists():
            return load_model(folder.model).to(device)
        state = read_checkpoint(folder.checkpoint) or first_state
        return _fit(Trainer(capture, recipe, device, state), on_progress, folder)


def _source_on_resuming(record: Record, given: Source | None, has_progress: bool) -> Source | None:
    """Only a run that was stopped before it had saved anything needs one, and then it may have moved."""
    if given is not None and (has_progress or not record.origin):
        name = _IN_MEMORY if isinstance(given, Model) else str(Path(given).expanduser().resolve())
        check_same_choices({"--from": record.origin or "nothing"}, {"--from": name})
    if has_progress:
        return None
    if given is None and record.origin == _IN_MEMORY:
        raise ImpastoError("The run stopped before its first checkpoint. Pass its start_from model again.")
    return (record.origin or None) if given is None else given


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
