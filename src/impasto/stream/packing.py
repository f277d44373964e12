"""`pack`: from a model to the best stream of some size."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch

from impasto.camera import Camera
from impasto.errors import ImpastoError
from impasto.files import replacing
from impasto.formats.description import check_untextured
from impasto.metrics import decibels
from impasto.model import Model
from impasto.stream.judge import Judge
from impasto.stream.packer import Packer
from impasto.stream.source import Source, streamable
from impasto.stream.viewpoints import guessed_cameras

SUFFIX = ".imp"


@dataclass(frozen=True)
class Packed:
    """`dataclasses.asdict` gives JSON."""

    bytes: int
    primitives: int
    fidelity: float  # the PSNR of the stream's pictures against the model's


def pack(
    model: Model, path: str | PathLike[str], *, cameras: Sequence[Camera] = (), max_bytes: int | None = None
) -> Packed:
    """Write a progressive stream, of which any prefix that holds the first chunk is a model.

    Args:
        path: A name that ends in `.imp`.
        cameras: The views that it should serve best; by default those that the model was trained on.
        max_bytes: Write the best stream of at most this size, which may leave splats out. By default it has every
            splat, and ends at a fidelity of 50 dB or at about 30 bytes a splat, whichever comes first.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != SUFFIX or path.is_dir():
        raise ImpastoError(f"{path} is not the name of a stream. Name a file that ends in {SUFFIX}.")
    check_untextured(model, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with torch.inference_mode(False), torch.enable_grad(), replacing(path) as temporary:
        temporary.touch()  # so that a folder that cannot be written is found before the wait
        model, cameras = streamable(model), cameras or model.cameras
        if not cameras:
            message = "The model does not record its cameras, so they are guessed. --cameras gives a better stream."
            logging.getLogger("impasto").warning(message)
        judge = Judge(model, cameras or guessed_cameras(model))
        packer = Packer(judge, Source.of(judge))
        stream = packer.whole() if max_bytes is None else packer.within(max_bytes)
        temporary.write_bytes(stream.data)
    return Packed(len(stream.data), stream.primitives, decibels(stream.error))
