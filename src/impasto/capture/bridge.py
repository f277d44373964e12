"""Calls to pycolmap, each made in a child process (see `worker`).

pycolmap must never be imported here: it bundles an OpenMP that clashes with torch's on a Mac and a zlib that
clashes with Pillow's, and a corrupt model can crash it.
"""

import io
import json
import subprocess
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from impasto.camera import Camera
from impasto.capture.lens import Calibration, Lens
from impasto.capture.points import Points
from impasto.errors import ImpastoError


@dataclass(frozen=True, eq=False)
class ColmapModel:
    """The registered images of a model, in step across the three lists, and its points."""

    names: list[str]
    lenses: list[Lens]
    cams_from_world: list[NDArray[np.float64]]  # each [4, 4]
    points: Points


def read_model(folder: Path, source: Path) -> ColmapModel:
    """Read the model in `folder`, which is the user's `source` or a tidied copy of it."""
    arrays = _run("model", str(folder), source)
    lenses = _lenses(arrays)
    return ColmapModel(
        names=arrays["names"].tolist(),
        lenses=[lenses[index] for index in arrays["lens_indices"]],
        cams_from_world=[np.vstack([pose, [0, 0, 0, 1]]) for pose in arrays["poses"]],
        points=Points(arrays["positions"], arrays["colours"]),
    )


def solve_lenses(calibrations: list[Calibration], source: Path) -> list[Lens]:
    """The lens for each of the calibrations that were read from `source`."""
    if all(calibration.model == "PINHOLE" for calibration in calibrations):  # not worth starting a process
        return [Lens(c, _pinhole(c.width, c.height, *c.parameters), None) for c in calibrations]
    return _lenses(_run("lenses", [astuple(calibration) for calibration in calibrations], source))


def _lenses(arrays: dict[str, NDArray[Any]]) -> list[Lens]:
    return [
        Lens(Calibration(model, width, height, tuple(parameters)), _pinhole(*pinhole), arrays.get(f"warp{index}"))
        for index, ((model, width, height, parameters), pinhole) in enumerate(json.loads(arrays["lenses"].item()))
    ]


def _pinhole(width: int, height: int, *fx_fy_cx_cy: float) -> Camera:
    fx, fy, cx, cy = fx_fy_cx_cy
    return Camera(width, height, fx, fy, cx, cy, np.eye(4))


def _run(job: str, argument: object, source: Path) -> dict[str, NDArray[Any]]:
    # -P keeps the working directory, which may be a downloaded capture, off the child's import path.
    command = [sys.executable, "-P", "-m", "impasto.capture.worker", job]
    child = subprocess.run(command, input=json.dumps(argument).encode(), capture_output=True, check=False)
    if child.returncode:
        complaints = child.stderr.decode(errors="replace").splitlines()
        reason = complaints[-1].rstrip(".") if child.returncode == 1 and complaints else "it crashed COLMAP's reader"
        raise ImpastoError(f"{source} cannot be used: {reason}.\nCopy it again, or solve or export the cameras anew.")
    return dict(np.load(io.BytesIO(child.stdout)))
