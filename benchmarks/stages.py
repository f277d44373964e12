"""The time of each stage of a training step, on one thread and on all of them.

It times whole runs, so growth, densification and the decoding of photos all count.

    python -m benchmarks.stages bonsai --method mcmc --downscale 2 --steps 1000
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # as the command line does, before torch loads

import torch
from rich.console import Console
from rich.table import Column, Table

from impasto import load_capture
from impasto.devices import choose_device
from impasto.lanes import Program
from impasto.raster import binning_cpu, binning_gpu
from impasto.training.densify.base import Densifier
from impasto.training.photos import Photos
from impasto.training.recipes import make_recipe
from impasto.training.trainer import Trainer

_STAGES = [
    (Photos, "next", "photos"),
    (binning_cpu.Binning, "__init__", "binning"),
    (binning_gpu.Binning, "__init__", "binning"),
    (Densifier, "after_step", "densify"),
    (Program, "__call__", None),  # each under its own name, unless it is part of a stage above
]


@contextmanager
def timing_stages(device: torch.device) -> Iterator[Counter[str]]:
    """Seconds by stage."""
    seconds, running = Counter(), []

    def timed(function: Callable, name: str | None) -> Callable:
        def wrapper(owner, *arguments, **choices):
            if running:
                return function(owner, *arguments, **choices)
            running.append(time.perf_counter())
            result = function(owner, *arguments, **choices)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            seconds[name or owner._function.__name__.strip("_")] += time.perf_counter() - running.pop()
            return result

        return wrapper

    with ExitStack() as stack:
        for owner, attribute, name in _STAGES:
            stack.enter_context(patch.object(owner, attribute, timed(getattr(owner, attribute), name)))
        yield seconds


def milliseconds_a_step(trainer: Trainer, device: torch.device) -> dict[str, float]:
    with timing_stages(device) as seconds:
        started = time.perf_counter()
        while trainer.step < trainer.recipe.steps:
            trainer.advance()
        whole = time.perf_counter() - started
    stages = {**seconds, "the rest": whole - seconds.total(), "step": whole}
    return {name: 1000 * value / trainer.step for name, value in stages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--method", default="fourier")
    parser.add_argument("--downscale", type=float, default=1)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, torch.get_num_threads()}))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    device = choose_device(arguments.device)
    capture = load_capture(arguments.capture, downscale=arguments.downscale, test_every=8)
    settings = dict(setting.split("=", 1) for setting in arguments.set)

    def run(steps: int) -> dict[str, float]:
        recipe = make_recipe(arguments.method, capture, device, settings | {"steps": steps})
        return milliseconds_a_step(Trainer(capture, recipe, device), device)

    run(60)  # loads the kernels
    columns = []
    for threads in arguments.threads:
        torch.set_num_threads(threads)
        columns.append(run(arguments.steps))

    headings = [*(f"{threads} threads" for threads in arguments.threads), "speed-up"]
    table = Table("ms a step", *(Column(heading, justify="right") for heading in headings), box=None)
    for name in columns[0]:
        times = [column[name] for column in columns]
        table.add_row(name, *(f"{value:.2f}" for value in (*times, times[0] / times[-1])))
    Console().print(table)


if __name__ == "__main__":
    main()
