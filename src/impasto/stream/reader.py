"""From the bytes of a stream, or of a prefix of one, to a model.

A stream is a header and then pieces. A chunk is a run of pieces that count only once the last has arrived.
"""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from impasto.errors import ImpastoError
from impasto.formats.container import check_version
from impasto.formats.description import Description, number, whole_number
from impasto.model import Model
from impasto.raster.harmonics import MAX_DEGREE
from impasto.stream.columns import Columns
from impasto.stream.frames import OVERHEAD, framed, whole_frames
from impasto.stream.pieces import Piece

VERSION = 1
BASIS_DECIMALS = 2
PIECE_OVERHEAD = OVERHEAD + 1
_MORE, _LAST = b"\0", b"\1"  # before each piece: whether it ends its chunk
_MOST_PASSES = 8  # over the values, on average
_BASIS_SIZES = [(degree + 1) ** 2 for degree in range(MAX_DEGREE + 1)]


def assembled(description: Description, columns: Columns, chunks: Sequence[Sequence[bytes]]) -> bytes:
    """What `received` reads."""
    basis = [[round(part, BASIS_DECIMALS) for part in row[: j + 1]] for j, row in enumerate(columns.basis.tolist())]
    header = description.to_json() | {"version": VERSION, "basis": basis, "chunks": len(chunks)}
    payloads = [json.dumps(header, sort_keys=True, separators=(",", ":")).encode()]
    for *pieces, last in chunks:
        payloads += [*(_MORE + piece for piece in pieces), _LAST + last]
    return framed(payloads)


class Receiver:
    """The sum of the pieces so far."""

    def __init__(self, description: Description, columns: Columns) -> None:
        self._description, self._columns, self._passes_left = description, columns, 0
        self.splat_count = 0
        self.tiers: list[NDArray[np.float32]] = []

    def add(self, payload: bytes | memoryview) -> None:
        """Raises ValueError. A splat must have cost a byte, so a small file cannot ask for much memory or time."""
        size = self._columns.layout.size
        piece = Piece.from_bytes(payload, most_values=size * max(self.splat_count, len(payload)))
        if piece.tier == len(self.tiers) and piece.columns == self._columns.layers[0] and piece.rows <= len(payload):
            self.tiers.append(np.zeros((size, piece.rows), np.float32))
            self.splat_count += piece.rows
            self._passes_left += _MOST_PASSES * size * piece.rows
        self._passes_left -= piece.integers.size
        fits = piece.tier < len(self.tiers) and piece.rows == self.tiers[piece.tier].shape[1]
        if not fits or piece.columns.stop > size or self._passes_left < 0:
            raise ValueError("a piece does not fit those before it")
        self.tiers[piece.tier][piece.columns] += piece.amounts()

    def model(self) -> Model:
        return self._description.model(self._columns.fields(torch.from_numpy(np.concatenate(self.tiers, axis=1))))


def received(data: bytes, path: Path) -> Iterator[tuple[Receiver, int]]:
    """The one receiver after each whole chunk, and how many bytes it has had."""
    try:
        arriving = whole_frames(data)
        # The header comes first, as a newer version may frame the rest in another way.
        opened = next((_opened(header, path) for header, _ in arriving), None)
        frames = list(arriving)
        if any(payload[:1] not in (_MORE, _LAST) for payload, _ in frames):
            raise ValueError("a piece does not say whether it ends its chunk")
        ends = [index for index, (payload, _) in enumerate(frames) if payload[:1] == _LAST]
        if not opened or not ends:
            raise ImpastoError(f"{path} ends before its first chunk does, at {len(data):,} bytes. Fetch more of it.")
        receiver, expected = opened
        if len(ends) > expected or (len(ends) == expected and frames[ends[-1]][1] < len(data)):
            raise ValueError("there are bytes after its last chunk")
        for before, last in zip([-1, *ends], ends, strict=False):
            for payload, _ in frames[before + 1 : last + 1]:
                receiver.add(payload[1:])
            yield receiver, frames[last][1]
    except ValueError as error:
        raise ImpastoError(
            f"{path} is damaged, or is not an impasto stream ({error}).\nFetch it again, or pack the model again."
        ) from error
    if len(ends) < expected:
        message = "%s is the start of a stream: it holds %d of %d chunks."
        logging.getLogger("impasto").warning(message, path, len(ends), expected)


def read_stream(path: Path) -> Model:
    *_, (receiver, _) = received(path.read_bytes(), path)
    return receiver.model()


def _opened(header: memoryview, path: Path) -> tuple[Receiver, int]:
    """A receiver for the stream, and how many chunks the whole of it has."""
    try:
        entries = json.loads(bytes(header))
        check_version(path, whole_number(entries["version"], "version", least=1), VERSION)
        description, basis = Description.from_json(entries), _basis(entries["basis"])
        if lacking := description.primitive.details.keys() - description.primitive.layout.columns.keys():
            raise ValueError(f"its splats are in a form that has no {min(lacking)}")
        columns = Columns(description.primitive, math.isqrt(len(basis)) - 1, basis)
        return Receiver(description, columns), whole_number(entries["chunks"], "chunks", least=1)
    except (KeyError, RecursionError, TypeError) as error:
        raise ValueError(f"its header is wrong: {error!r}") from error


def _basis(rows: Sequence[Sequence[object]]) -> torch.Tensor:
    size = len(rows)
    if size not in _BASIS_SIZES or list(map(len, rows)) != list(range(1, size + 1)):
        raise ValueError(f"its basis is not a triangle of {' or '.join(map(str, _BASIS_SIZES))} rows")
    return torch.tensor([[number(part, "basis") for part in row] + [0.0] * (size - len(row)) for row in rows])
