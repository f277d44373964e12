"""From the options that commands share to what they name. torch is imported late, as `train` relies on."""

from argparse import Namespace
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import impasto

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
    """The capture is loaded as it was for training, unless the options say otherwise."""
    model = impasto.load_model(arguments.model).to(set_up_hardware(arguments.device, arguments.threads))
    protocol = asdict(model.protocol) if model.protocol else _BENCHMARK_SPLIT
    capture = impasto.load_capture(arguments.capture, **protocol | given_protocol(arguments))
    return replace(model, background=arguments.background or model.background), capture
