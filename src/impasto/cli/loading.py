"""From the options that commands share to what they name. torch is imported late, as `train` relies on."""

from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import impasto
from impasto.errors import ImpastoError

if TYPE_CHECKING:
    import torch

_BENCHMARK_SPLIT = {"test_every": 8}  # the best guess for another tool's model


def given_protocol(arguments: Namespace) -> dict[str, Any]:
    """The arguments of `load_capture` that the user has set."""
    names = "downscale", "test_every", "images"
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def set_up_hardware(device: str | None, threads: int | None) -> "torch.device":
    import torch

    from impasto.devices import choose_device

    if threads:
        torch.set_num_threads(threads)
    return choose_device(device)


def model_and_capture(arguments: Namespace) -> "tuple[impasto.Model, impasto.Capture]":
    model = named_model(arguments)
    return model, capture_of(model, arguments.capture, arguments)


def named_model(arguments: Namespace) -> "impasto.Model":
    model = impasto.load_model(arguments.model).to(set_up_hardware(arguments.device, arguments.threads))
    return replace(model, background=arguments.background or model.background)


def capture_of(model: "impasto.Model", path: Path, arguments: Namespace) -> "impasto.Capture":
    """Loaded as it was for training, unless the options say otherwise."""
    protocol = asdict(model.protocol) if model.protocol else _BENCHMARK_SPLIT
    return impasto.load_capture(path, **protocol | given_protocol(arguments))


def check_not_the_model(arguments: Namespace) -> None:
    """Writing a model may lose some of it, so it never replaces its own source."""
    if arguments.output.exists() and arguments.model.exists() and arguments.output.samefile(arguments.model):
        raise ImpastoError(f"{arguments.output} is the model itself, which would be replaced. Choose another name.")
