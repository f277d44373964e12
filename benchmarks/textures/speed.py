"""The time of a step and of a frame with a trained texture, over that of the plain arm. The arms take turns."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from benchmarks.runs import Runs, Trained, print_heading, print_row
from impasto import render
from impasto.training.origin import Origin
from impasto.training.recipes import make_recipe
from impasto.training.trainer import Trainer

_TURNS, _IN_A_TURN = 4, 24  # a turn holds each kind of step


def report(runs: Runs, methods: Sequence[str], more: int) -> None:
    columns = "Method", "Capture", "Step, ms", "Textured", "Ratio", "Frame, ms", "Textured", "Ratio"
    print_heading(f"Speed: {runs.title}, {torch.get_num_threads()} threads", *columns)
    for method in methods:
        for name, base in zip(runs.names, runs.of(method), strict=True):
            arms, cells = [base.carried_on(texture, more) for texture in ("none", "neural")], []
            for work in (_stepper, _drawer):
                plain, textured = _milliseconds([work(arm) for arm in arms])
                cells += [f"{plain:.1f}", f"{textured:.1f}", f"{textured / plain:.1f}"]
            print_row(f"`{method}`", f"`{name}`", *cells)


def _stepper(arm: Trained) -> Callable[[int], object]:
    origin, device = Origin.of(arm.model), arm.model.device
    settings = origin.settings | {"steps": 10_000, "densifier.stop": 0}
    recipe = make_recipe(origin.method, arm.capture, device, settings, origin.texture)
    trainer = Trainer(arm.capture, recipe, device, origin.state(arm.capture, recipe))
    for ahead in range((_TURNS + 1) * _IN_A_TURN):  # decodes the photos beforehand
        trainer.photos.next(replace(trainer.clock, step=ahead), 1, recipe.background)
    return lambda _: trainer.advance()


def _drawer(arm: Trained) -> Callable[[int], object]:
    return lambda index: render(arm.model, arm.capture.test[index % len(arm.capture.test)].camera)


def _milliseconds(works: Sequence[Callable[[int], object]]) -> list[float]:
    def turn(work: Callable[[int], object]) -> float:
        started = time.perf_counter()
        for index in range(_IN_A_TURN):
            work(index)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter() - started

    _warm_up, *turns = ([turn(work) for work in works] for _ in range(_TURNS + 1))
    return [1000 * sum(seconds) / (_TURNS * _IN_A_TURN) for seconds in zip(*turns, strict=True)]
