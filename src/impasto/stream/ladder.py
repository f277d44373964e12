"""What each length of a stream is worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from torch import Tensor

from impasto.camera import Camera
from impasto.metrics import psnr, to_bytes
from impasto.rendering import render
from impasto.stream.reader import received


@dataclass(frozen=True)
class Prefix:
    bytes: int
    primitives: int
    psnr: float


def ladder(path: Path, pictures: Sequence[tuple[Camera, Tensor]]) -> list[Prefix]:
    """The score at the end of each chunk, against pictures that are bytes [H, W, 3] on the device to draw on."""
    prefixes = []
    for receiver, end in received(path.read_bytes(), path):
        model = receiver.model().to(pictures[0][1].device)
        scores = (psnr(to_bytes(render(model, camera).rgb), picture) for camera, picture in pictures)
        prefixes.append(Prefix(end, len(model), fmean(scores)))
    return prefixes
