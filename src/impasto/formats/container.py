"""Safetensors files that say what they hold, in which version, and whether they are intact."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.files import replacing

# The whole header is one entry, because safetensors writes several in a random order.
_HEADER_KEY = "impasto"


@dataclass(frozen=True)
class Container:
    """A kind of file. `version` is the one that is written, and the newest that can be read."""

    kind: str
    version: int
    remedy: str  # what to do about a damaged one

    def write(self, path: Path, tensors: Mapping[str, Tensor], **header: object) -> None:
        """The same contents always give the same bytes."""
        # Copied, because safetensors refuses tensors that share memory.
        copies = {
            name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        header |= {"kind": self.kind, "version": self.version, "crc32": _checksum(copies)}
        contents = safetensors.torch.save(copies, {_HEADER_KEY: json.dumps(header, sort_keys=True)})
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(contents)

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors, on the CPU, and the header."""
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {}).get(_HEADER_KEY, "{}"))
                if header.get("kind") != self.kind:
                    raise ImpastoError(f"{path} is a safetensors file, but not an impasto {self.kind}. {self.remedy}")
                check_version(path, header["version"], self.version)
                # Copied, so that they outlive the file's memory map.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118, not a dict
        except (SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise self.damaged(path, error) from error
        if header.get("crc32") != _checksum(tensors):
            raise self.damaged(path, "its checksum is wrong")
        return tensors, header

    def damaged(self, path: Path, reason: object) -> ImpastoError:
        return ImpastoError(f"{path} is damaged, or is not an impasto {self.kind} ({reason}).\n{self.remedy}")


def check_version(path: Path, found: int, newest_known: int) -> None:
    if found > newest_known:
        raise ImpastoError(
            f"{path} was written by a newer impasto: its format is version {found}, and this one reads up to "
            f"{newest_known}. Upgrade impasto."
        )


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        if tensors[name].numel():
            checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
