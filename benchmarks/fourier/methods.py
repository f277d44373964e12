"""Fourier surfels beside Gaussian ones, and at each level of detail."""

import time
from dataclasses import replace
from statistics import fmean

import numpy as np

import impasto
from benchmarks.runs import Runs, Trained, print_heading, print_row, with_mean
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
    times = [_frame_seconds(run) for run in trained]
    for level in _LEVELS:
        losses = (score - run.score(frequencies=level) for score, run in zip(whole, trained, strict=True))
        print_row(str(level), *with_mean(losses), 1000 * fmean(seconds[level] for seconds in times))

    plain = [replace(run.model, primitive=replace(run.model.primitive, keep_area=False)) for run in trained]
    for name, models in ("without keeping the area", plain), ("in minimum phase", [_minimum_phase(r) for r in trained]):
        for level in 3, 1:
            arms = zip(whole, trained, models, strict=True)
            print_row(f"{level}, {name}", *with_mean(a - run.score(m, frequencies=level) for a, run, m in arms), "")


def _minimum_phase(run: Trained) -> impasto.Model:
    return run.model.with_fields(**fields_of(minimum_phase(terms_of(run.model.splats.fields())), cartesian=True))


def _frame_seconds(run: Trained) -> dict[int | str, float]:
    """The levels take turns on each view, so that a change in the machine's pace favours none."""
    times = np.zeros((_REPEATS, len(run.capture.test), len(_LEVELS)))
    for repeat, view, level in np.ndindex(times.shape):
        started = time.perf_counter()
        impasto.render(run.model, run.capture.test[view].camera, frequencies=_LEVELS[level])
        times[repeat, view, level] = time.perf_counter() - started
    return dict(zip(_LEVELS, times.min(axis=0).mean(axis=0), strict=True))
