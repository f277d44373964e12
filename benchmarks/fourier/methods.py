"""Fourier surfels beside Gaussian ones, and at each level of detail."""

import time
from dataclasses import replace
from statistics import fmean

import impasto
from benchmarks.fourier.runs import Runs, Trained, print_heading, print_row, with_mean
from impasto.primitives.series import fields_of, minimum_phase, terms_of

_LEVELS = 6, "auto", 5, 4, 3, 2, 1
_REPEATS = 5


def report(runs: Runs) -> None:
    print_heading(f"Methods: {runs.title}", "Method", *runs.names, "Mean PSNR", "Fewest splats", "Mean time")
    for method in "fourier", "2dgs", "2dgs-mcmc":
        trained = runs.of(method)
        fewest, seconds = min(len(run.model) for run in trained), fmean(run.seconds for run in trained)
        print_row(f"`{method}`", *with_mean(run.score() for run in trained), f"{fewest:,}", f"{seconds:.0f} s")

    trained = runs.of("fourier")
    whole = [run.score() for run in trained]
    print_heading("Levels of detail: dB lost", "`--frequencies`", *runs.names, "Mean", "ms a frame")
    for level in _LEVELS:
        losses = (score - run.score(frequencies=level) for score, run in zip(whole, trained, strict=True))
        print_row(str(level), *with_mean(losses), 1000 * fmean(_frame_seconds(run, level) for run in trained))

    plain = [replace(run.model, primitive=replace(run.model.primitive, keep_area=False)) for run in trained]
    for name, models in ("without keeping the area", plain), ("in minimum phase", [_minimum_phase(r) for r in trained]):
        for level in 3, 1:
            arms = zip(whole, trained, models, strict=True)
            print_row(f"{level}, {name}", *with_mean(a - run.score(m, frequencies=level) for a, run, m in arms), "")


def _minimum_phase(run: Trained) -> impasto.Model:
    return run.model.with_fields(**fields_of(minimum_phase(terms_of(run.model.splats.fields())), cartesian=True))


def _frame_seconds(run: Trained, level: int | str) -> float:
    times = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        for view in run.capture.test:
            impasto.render(run.model, view.camera, frequencies=level)
        times.append(time.perf_counter() - started)
    return min(times) / len(run.capture.test)
