"""A trainer's state on disk."""

from pathlib import Path

from torch import Tensor
from torch.nn.functional import pad

from impasto.formats.container import Container

_CHECKPOINT = Container("checkpoint", version=3, remedy="Delete it, and --resume starts the run again from step 0.")


def write_checkpoint(state: dict[str, Tensor], path: Path) -> None:
    _CHECKPOINT.write(path, state)


def read_checkpoint(path: Path) -> dict[str, Tensor] | None:
    """The state, on the CPU, if there is one."""
    if not path.exists():
        return None
    state, header = _CHECKPOINT.read(path)
    if header["version"] == 1:  # it lacks the last tally
        state["tallies"] = pad(state["tallies"], (0, 0, 0, 1))
    return state
