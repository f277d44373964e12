"""Training runs of one size on several captures, each made once."""

import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import impasto
from impasto import Capture, Model
from impasto.devices import choose_device

_WARM_UP = {"steps": 100, "budget": 1000}  # reaches every kernel


class Trained(NamedTuple):
    capture: Capture
    model: Model
    seconds: float  # of `train`, which decodes the photos
    path: Path

    def score(self, model: Model | None = None, **options: object) -> float:
        return impasto.evaluate(model or self.model, self.capture, **options).psnr

    def carried_on(self, texture: str, steps: int, settings: Mapping[str, object] | None = None) -> "Trained":
        """As `impasto train --from`."""
        path = self.path.with_stem(f"{self.path.stem}-{texture}-{steps}-{_label(settings or {})}")
        return _trained(self.capture, path, start_from=self.model, texture=texture, steps=steps, settings=settings)


class Runs:
    def __init__(self, paths: Sequence[Path], folder: Path, pixels: int, steps: int, budget: int) -> None:
        self.captures = [_reduced(path, pixels) for path in paths]
        self.names = [path.stem for path in paths]
        self.title = f"{pixels} pixels, {steps:,} steps, {budget:,} splats"
        self._folder, self._size = folder / f"{pixels}-{steps}-{budget}", {"steps": steps, "budget": budget}

    def of(self, method: str, settings: Mapping[str, object] | None = None) -> list[Trained]:
        """One for each capture."""
        settings, runs = dict(settings or {}), []
        for name, capture in zip(self.names, self.captures, strict=True):
            path = self._folder / f"{name}-{method}-{_label(settings)}.safetensors"
            if not path.exists() and capture is self.captures[0] and not settings:  # ablations are not timed
                impasto.train(capture, method=method, **_WARM_UP)
            runs.append(_trained(capture, path, method=method, settings=settings, **self._size))
        return runs


def _label(settings: Mapping[str, object]) -> str:
    return hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:8]


def _trained(capture: Capture, path: Path, **options: object) -> Trained:
    timing = path.with_suffix(".seconds")
    if not timing.exists():
        started = time.perf_counter()
        model = impasto.train(capture, **options)
        seconds = time.perf_counter() - started
        model.save(path)
        timing.write_text(str(seconds))
    return Trained(capture, impasto.load_model(path).to(choose_device()), float(timing.read_text()), path)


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
