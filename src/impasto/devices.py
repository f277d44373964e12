"""Choosing where to compute."""

import logging
import re

import torch

from impasto.errors import ImpastoError
from impasto.lanes.gpu import check_ready


def choose_device(wanted: torch.device | str | None = None) -> torch.device:
    """The device that was asked for, checked. Otherwise a GPU if there is one that works, or else the CPU."""
    if wanted is not None:
        return _checked(str(wanted))
    if torch.cuda.is_available():
        try:
            return _checked("cuda")
        except ImpastoError as error:
            logging.getLogger("impasto").warning("Using the CPU, although there is a GPU. %s", error)
    return torch.device("cpu")


def _checked(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise ImpastoError(f"--device is '{name}', but must be cpu, cuda or cuda:N.")
    if int(match[1] or 0) >= (count := torch.cuda.device_count()):
        raise ImpastoError(
            f"--device is {name}, but PyTorch {torch.__version__} finds {count} CUDA GPUs.\n"
            "Use --device cpu, or check the driver and that PyTorch is a CUDA build."
        )
    check_ready()
    return torch.device("cuda", int(match[1] or torch.cuda.current_device()))  # each thread has its own current one
