"""Training runs of one size on several captures, each made once."""

import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import impasto
from impasto import Capture, Model

_WARM_UP = {"steps": 100, "budget": 1000}  # reaches every kernel


class Trained(NamedTuple):
    capture: Capture
    model: Model
    seconds: float  # of `train`, which decodes the photos
    path: Path

    def score(self, model: Model | None = None, **options: object) -> float:
        return impasto.evaluate(model or self.model, self.capture, **options).psnr


class Runs:
    def __init__(self, paths: Sequence[Path], folder: Path, pixels: int, steps: int, budget: int) -> None:
        self.captures = [_reduced(path, pixels) for path in paths]
        self.names = [path.stem for path in paths]
        self.title = f"{pixels} pixels, {steps:,} steps, {budget:,} splats"
        self._folder, self._size = folder / f"{pixels}-{steps}-{budget}", {"steps": steps, "budget": budget}

    def of(self, method: str, settings: Mapping[str, object] | None = None) -> list[Trained]:
        """One for each capture."""
        settings, runs = dict(settings or {}), []
        label = hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:8]
        for name, capture in zip(self.names, self.captures, strict=True):
            path = self._folder / f"{name}-{method}-{label}.safetensors"
            timing = path.with_suffix(".seconds")
            if not timing.exists():
                if capture is self.captures[0] and not settings:  # ablations are not timed
                    impasto.train(capture, method=method, settings=settings, **_WARM_UP)
                started = time.perf_counter()
                model = impasto.train(capture, method=method, settings=settings, **self._size)
                seconds = time.perf_counter() - started
                model.save(path)
                timing.write_text(str(seconds))
            runs.append(Trained(capture, impasto.load_model(path), float(timing.read_text()), path))
        return runs


def print_heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: str | float) -> None:
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells), "|", flush=True)


def with_mean(values: Iterable[float]) -> list[float]:
    values = list(values)
    return [*values, sum(values) / len(values)]


def _reduced(path: Path, pixels: int) -> Capture:
    camera = impasto.load_capture(path).views[0].camera
    return impasto.load_capture(path, downscale=max(max(camera.width, camera.height) / pixels, 1), test_every=8)
