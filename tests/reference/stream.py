"""A player's decoder, written from docs/stream.md. Like a browser, it inflates whole pieces and allows no tail."""

import json
import struct
import zlib

import numpy as np

OWN_COLUMNS = {
    "gaussian": {"log_scales": 3},
    "ray-gaussian": {"log_scales": 3, "log_filters": 1},
    "surfel": {"log_scales": 2},
    "fourier": {"log_radii": 1, "log_aspects": 1, "log_sigmas": 1},
}
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


def decode(data):
    """The header, and the fields of the splats after the last whole chunk."""
    header, *pieces = payloads(data)
    header = json.loads(header)
    assert header["version"] == 1
    while pieces[-1][0] == 0:
        pieces.pop()

    name, harmonics = header["primitive"]["name"], len(header["basis"])
    sizes = {"position": 3, "rotation": 3, "opacity": 1, **OWN_COLUMNS[name], "first_colour": 3}
    sizes |= {"terms": 10} if name == "fourier" else {}
    sizes |= {"other_colours": 3 * (harmonics - 1)}
    tiers = []
    for piece in pieces:
        add(inflated(piece[1:]), tiers, sum(sizes.values()))
    parts = np.split(np.concatenate(tiers), np.cumsum(list(sizes.values()))[:-1], axis=1)
    return header, fields(dict(zip(sizes, parts, strict=True)), header["basis"])


def payloads(data):
    assert data[:8] == bytes.fromhex("89494D500D0A1A0A")
    found, at = [], 8
    while at + 12 <= len(data):
        length, checksum, head_checksum = struct.unpack_from("<III", data, at)
        assert head_checksum == zlib.crc32(data[at : at + 8])
        if at + 12 + length > len(data):
            break
        found.append(data[at + 12 : at + 12 + length])
        assert checksum == zlib.crc32(b"".join(found))
        at += 12 + length
    return found


def inflated(deflated):
    inflate = zlib.decompressobj(-15)
    piece = inflate.decompress(deflated)
    assert inflate.eof and not inflate.unused_data
    return piece


def add(piece, tiers, width):
    tier, rows, first, count = struct.unpack_from("<HIBB", piece)
    signs_at = 8 + 7 * count
    magnitudes_at = signs_at + (count * rows + 4) // 5
    signs = [(0, 1, -1)[piece[signs_at + i // 5] // 3 ** (i % 5) % 3] for i in range(count * rows)]
    escapes_at = magnitudes_at + np.count_nonzero(signs)
    magnitudes = list(piece[magnitudes_at:escapes_at])
    escaped = [i for i, magnitude in enumerate(magnitudes) if magnitude == 255]
    assert len(piece) == escapes_at + 4 * len(escaped)
    for e, i in enumerate(escaped):
        magnitudes[i] = sum(piece[escapes_at + b * len(escaped) + e] << 8 * b for b in range(4))
    unused = iter(magnitudes)
    numbers = np.reshape([sign and sign * (next(unused) + 1) for sign in signs], (count, rows))

    if tier == len(tiers):
        tiers.append(np.zeros((rows, width)))
    for c, column in enumerate(numbers):
        place, rung, running, offset = struct.unpack_from("<BBBi", piece, 8 + 7 * c)
        tiers[tier][:, first + place] += ((column.cumsum() if running else column) + offset) * 9 * 3 ** (-rung / 12)


def fields(columns, basis):
    rotation, opacity = columns.pop("rotation"), columns.pop("opacity").clip(0.0001, 0.9999)
    squared = (rotation**2).sum(1, keepdims=True)
    colours = np.hstack([columns.pop("first_colour"), columns.pop("other_colours")]).reshape(len(rotation), -1, 3)
    square = np.array([row + [0] * (len(basis) - len(row)) for row in basis])
    harmonics = np.einsum("njo,jk,oc->nkc", colours, square, OPPONENTS).reshape(len(rotation), -1)
    return {
        "means": np.sinh(columns.pop("position")),
        "quats": np.hstack([1 - squared, 2 * rotation]) / (1 + squared),
        "opacity_logits": np.log(opacity / (1 - opacity)),
        "sh_dc": harmonics[:, :3],
        "sh_rest": harmonics[:, 3:],
        **columns,
    }
