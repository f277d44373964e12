"""Training's progress: a bar in a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch

from impasto.cli.messages import duration, say
from impasto.errors import ImpastoError
from impasto.training.progress import Progress

_SECONDS_BETWEEN_BARS, _SECONDS_BETWEEN_LINES = 0.25, 10.0


@contextmanager
def showing_progress(device: torch.device, opening: str) -> Iterator[Callable[[Progress], None]]:
    """Yield a callback for `train`. It says nothing until the run is accepted, so that a refusal stands alone."""
    with ExitStack() as stack:
        in_terminal = sys.stderr.isatty()
        show = stack.enter_context(_bar()) if in_terminal else _line
        interval, due = _SECONDS_BETWEEN_BARS if in_terminal else _SECONDS_BETWEEN_LINES, 0.0

        def on_progress(progress: Progress) -> None:
            nonlocal due
            taken = progress.step - progress.first_step
            if taken == 0:
                say(f"{opening}\n{_plan(progress, device)}")
            elif taken == 1:
                show(progress)
            elif progress.seconds_left is not None and time.monotonic() >= due:
                show(progress)
                due = time.monotonic() + interval

        try:
            yield on_progress
        except (MemoryError, RuntimeError) as error:
            # On the CPU torch has no class for it.
            if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(error):
                raise
            raise ImpastoError("Out of memory. Train with a smaller --budget or a larger --downscale.") from error


def _plan(progress: Progress, device: torch.device) -> str:
    recipe, threads = progress.recipe, torch.get_num_threads()
    place = f"the CPU (--threads {threads})" if device.type == "cpu" else torch.cuda.get_device_name(device)
    resumed = f", resumed at step {progress.step:,}" if progress.step else ""
    method = f"{recipe.method} with a {recipe.texture.name} texture" if recipe.texture else recipe.method
    return f"Training  {method} on {place}: {recipe.steps:,} steps, at most {recipe.budget:,} splats{resumed}"


def _status(progress: Progress) -> str:
    left = "" if progress.seconds_left is None else f", {duration(progress.seconds_left)} left"
    steps, splats = progress.recipe.steps, len(progress.model)
    return f"Step {progress.step:,} of {steps:,}: loss {progress.loss:.4f}, {splats:,} splats{left}"


def _line(progress: Progress) -> None:
    say(_status(progress))


@contextmanager
def _bar() -> Iterator[Callable[[Progress], None]]:
    from rich.console import Console  # slow to import, and of no use in a log
    from rich.progress import BarColumn
    from rich.progress import Progress as Bars

    console = Console(stderr=True, highlight=False, soft_wrap=True)
    with Bars(BarColumn(16), "{task.description}", console=console, auto_refresh=False, transient=True) as bars:
        bar = bars.add_task("", total=1, visible=False)
        yield lambda progress: bars.update(
            bar, completed=progress.share_done, description=_status(progress), visible=True, refresh=True
        )
