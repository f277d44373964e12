"""A trainer's state on disk."""

from pathlib import Path

from torch import Tensor

from impasto.formats.container import Container

_CHECKPOINT = Container("checkpoint", version=1, remedy="Delete it, and --resume starts the run again from step 0.")


def write_checkpoint(state: dict[str, Tensor], path: Path) -> None:
    _CHECKPOINT.write(path, state)


def read_checkpoint(path: Path) -> dict[str, Tensor] | None:
    """The state, on the CPU, if there is one."""
    return _CHECKPOINT.read(path)[0] if path.exists() else None
