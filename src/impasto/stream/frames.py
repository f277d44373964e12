"""The outer layer of a stream: payloads with lengths and checksums, so that a cut can be told from damage."""

import struct
import zlib
from collections.abc import Iterable, Iterator

MAGIC = b"\x89IMP\r\n\x1a\n"  # as in PNG, a transfer that mangles text mangles this
_HEAD = struct.Struct("<II")  # the payload's length, and the checksum of all payloads so far
OVERHEAD = _HEAD.size + 4  # the head has a checksum too, or a damaged length would pass for a cut


def framed(payloads: Iterable[bytes]) -> bytes:
    parts, checksum = [MAGIC], 0
    for payload in payloads:
        checksum = zlib.crc32(payload, checksum)
        parts += [_head(len(payload), checksum), payload]
    return b"".join(parts)


def whole_frames(data: bytes) -> Iterator[tuple[memoryview, int]]:
    """Each payload that arrived whole, and the offset of its end. Raises ValueError at damage."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise ValueError("it does not start as one")
    view, start, checksum = memoryview(data), len(MAGIC), 0
    while start + OVERHEAD <= len(data):
        length, expected = _HEAD.unpack_from(data, start)
        end = start + OVERHEAD + length
        if view[start : start + OVERHEAD] != _head(length, expected):
            raise ValueError(f"the checksum at byte {start:,} is wrong")
        if end > len(data):
            return
        payload = view[start + OVERHEAD : end]
        checksum = zlib.crc32(payload, checksum)
        if checksum != expected:
            raise ValueError(f"the checksum of bytes {start:,} to {end:,} is wrong")
        yield payload, end
        start = end


def _head(length: int, checksum: int) -> bytes:
    head = _HEAD.pack(length, checksum)
    return head + zlib.crc32(head).to_bytes(4, "little")
