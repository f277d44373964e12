"""A capture and settings small enough to train on in a moment, whatever the recipes' defaults are."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from tests.capture.builders import frame, write_photo, write_transforms

WIDTH, HEIGHT, VIEWS = 48, 36, 12
STEPS, BUDGET = 30, 400
SETTINGS = {
    "steps": STEPS,
    "budget": BUDGET,
    "sh_degree": 1,  # each degree has its own kernels to compile
    "start.random_points": BUDGET // 4,
    "densifier.every": 5,
    "densifier.start": 0.1,
    "densifier.stop": 0.9,
}
PUBLISHED_METHODS = "fourier", "mcmc", "3dgs", "2dgs", "gof"
ATTACHED_AT = 12  # steps
_PATTERN = {
    "texture.planes": 1,
    "texture.side": 2,
    "texture.factored": True,  # so that both textures are drawn by the same kernels
    "texture.least_weight": 0,
    "texture.reach": 3,
    "texture.extends": False,
    "texturing.attached_from": ATTACHED_AT / STEPS,
    "texturing.decoder_rate": 0.01,
    "texturing.texel_rate": 0.02,
    "texturing.final_share": 1,
    "texturing.sparsity": 0.01,
}
TEXTURES = {"none": {}, "neural": _PATTERN | {"texture.grid": 4, "texture.width": 5}, "per-primitive": _PATTERN}


def flags_for(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


FLAGS = flags_for(SETTINGS)


def write_capture(folder: Path, *, transparent: bool = False) -> Path:
    """Photos images/00.png... of a wavy wall at z = -2, from a grid of cameras. It loads with no child process."""
    frames = [frame(f"images/{i:02}.png", (i % 4 / 4, i // 4 / 4, 0)) for i in range(VIEWS)]
    columns, rows = np.meshgrid(np.arange(WIDTH) + 0.5 - WIDTH / 2, np.arange(HEIGHT) + 0.5 - HEIGHT / 2)
    for each in frames:
        x, y = each["transform_matrix"][0][3] + columns / 20, each["transform_matrix"][1][3] - rows / 20
        channels = [np.sin(4 * x), np.sin(5 * y), np.sin(3 * (x + y)), *[np.sign(x - 0.3)] * transparent]
        write_photo(folder / each["file_path"], (127.5 + 127.5 * np.stack(channels, axis=2)).astype(np.uint8))
    write_transforms(folder, frames, fl_x=40, w=WIDTH, h=HEIGHT)
    return folder


def contents(folder: Path) -> dict[Path, bytes]:
    """Every file in a folder but its lock."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def ctrl_c_at(step: int, presses: int = 1):
    """An `on_progress`."""

    def on_progress(progress):
        for _ in range(presses * (progress.step == step)):
            signal.raise_signal(signal.SIGINT)

    return on_progress
