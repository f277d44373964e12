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

# As the command line does, before torch loads.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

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

_TURN = 50  # steps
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


def milliseconds_a_step(trainers: dict[int, Trainer], device: torch.device) -> list[dict[str, float]]:
    """Finish a run for each number of threads. They take turns, so that a machine's changing pace affects all alike."""
    totals, steps = {threads: Counter() for threads in trainers}, next(iter(trainers.values())).recipe.steps
    for done in range(0, steps, _TURN):
        for threads, trainer in trainers.items():
            torch.set_num_threads(threads)
            with timing_stages(device) as seconds:
                started = time.perf_counter()
                for _ in range(min(_TURN, steps - done)):
                    trainer.advance()
                whole = time.perf_counter() - started
            totals[threads].update({**seconds, "the rest": whole - seconds.total(), "step": whole})
    return [{name: 1000 * value / steps for name, value in total.items()} for total in totals.values()]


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

    def trainer(steps: int) -> Trainer:
        return Trainer(capture, make_recipe(arguments.method, capture, device, settings | {"steps": steps}), device)

    milliseconds_a_step({max(arguments.threads): trainer(100)}, device)  # loads the kernels
    columns = milliseconds_a_step({threads: trainer(arguments.steps) for threads in arguments.threads}, device)

    headings = [*(f"{threads} threads" for threads in arguments.threads), "speed-up"]
    table = Table("ms a step", *(Column(heading, justify="right") for heading in headings), box=None)
    for name in sorted(columns[0], key=lambda name: name in ("the rest", "step")):
        times = [column[name] for column in columns]
        table.add_row(name, *(f"{value:.2f}" for value in (*times, times[0] / times[-1])))
    Console().print(table)


if __name__ == "__main__":
    main()
