"""Streams that are wrong under checksums that are right. Each must load and draw, or be refused by name."""

import json
import math
import random
import struct
import tracemalloc
import zlib
from collections import Counter
from functools import reduce
from operator import getitem

import pytest

from impasto import ImpastoError, load_model, render
from impasto.stream.frames import framed
from tests.reference.stream import inflated, payloads
from tests.stream.samples import sample_model, sample_stream

MISSING = object()
WRONG_TYPES = ["", "1", "a\nb" * 999, [], [[]], {}, {"a": 1}, math.nan, math.inf, 10**400]
ODD_VALUES = [*WRONG_TYPES, MISSING, None, True, False, 0, -1, 3, 2.5, 1e-320, 1e99, 1e308]
MOST_MEMORY = 4e6


def deflated(data):
    return zlib.compress(data, wbits=-15)


@pytest.fixture
def attempt(tmp_path):
    """The model, or None if it is refused."""

    def loaded(parts):
        (path := tmp_path / "model.imp").write_bytes(framed(parts))
        tracemalloc.start()
        try:
            return load_model(path)
        except ImpastoError as error:
            assert str(path) in str(error) and str(error).count("\n") < 2 and len(str(error)) < len(str(path)) + 300
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < MOST_MEMORY

    return loaded


def places_in(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else {0, len(value) - 1}:
            yield (*place, key)
            yield from places_in(value[key], (*place, key))


def with_entry(header, place, value):
    entries = json.loads(header)
    holder = reduce(getitem, place[:-1], entries)
    if value is MISSING:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return json.dumps(entries).encode()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # absurd frames overflow float32
def test_odd_values_anywhere_in_the_header(attempt):
    header, *pieces = payloads(sample_stream("polar"))
    pieces = pieces[: [piece[0] for piece in pieces].index(1) + 1]
    camera, usual = sample_model("polar").cameras[0], attempt([header, *pieces]).primitive
    other_primitives = {}
    for place in places_in(json.loads(header)):
        for value in ODD_VALUES:
            model = attempt([with_entry(header, place, value), *pieces])
            if model and value in WRONG_TYPES:
                assert place == ("protocol", "images") and isinstance(value, str), (place, value)
            if model and model.primitive == usual:
                assert render(model, camera).rgb.shape == (camera.height, camera.width, 3)
            elif model:
                other_primitives[model.primitive] = model
    for model in random.Random(0).sample(list(other_primitives.values()), 2):  # each has kernels to compile
        render(model, camera)


@pytest.mark.parametrize("header", [b"", b"null", b"[1]", b'"version"', b"\xff\xfe\xfd", b"[" * 50_000, b"1" * 9999])
def test_headers_that_are_not_objects(attempt, header):
    assert not attempt([header, *payloads(sample_stream("surfel"))[1:]])


def mutated(data, chance):
    data, place = bytearray(data), chance.randrange(min(len(data), chance.choice([8, 100, len(data)])))
    match chance.randrange(6):
        case 0:
            del data[place:]
        case 1:
            data[place:place] = chance.randbytes(chance.randrange(1, 9))
        case 2:
            data[place : place + 4] = chance.choice([b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff" * 4, bytes(4)])
        case _:
            data[place] = chance.randrange(256)
    return bytes(data)


@pytest.mark.parametrize("name", ["gaussian", "cartesian"])
def test_mutated_pieces(attempt, name):
    header, *original = payloads(sample_stream(name))
    camera, chance, outcomes = sample_model(name).cameras[0], random.Random(0), Counter()
    for _ in range(150):
        pieces = original[:8]
        index = chance.randrange(len(pieces))
        match chance.randrange(8):
            case 0:
                pieces[index] = mutated(pieces[index], chance)
            case 1:
                pieces.insert(index, chance.choice(original))
            case 2:
                pieces.insert(chance.randrange(len(pieces)), pieces.pop(index))
            case _:
                pieces[index] = pieces[index][:1] + deflated(mutated(inflated(pieces[index][1:]), chance))
        if model := attempt([header, *pieces]):
            assert render(model, camera).rgb.shape == (camera.height, camera.width, 3)
        outcomes[bool(model)] += 1
    assert min(outcomes[True], outcomes[False]) > 20


def zeros(tier, rows, columns, tail=b""):
    table = b"".join(struct.pack("<BBBi", place, 0, 0, 0) for place in range(columns))
    return b"\1" + deflated(
        struct.pack("<HIBB", tier, rows, 0, columns) + table + bytes(-(-rows * columns // 5)) + tail
    )


def test_a_small_file_cannot_ask_for_much(attempt):
    header = with_entry(payloads(sample_stream())[0], ("chunks",), 10**6)
    base = zeros(0, 10, 13)
    assert len(attempt([header, base, base])) == 10
    assert not attempt([header, zeros(0, 65_536, 13)])  # splats that cost no bytes
    assert not attempt([header, zeros(0, 65_536, 255)])
    assert not attempt([header, base, zeros(0, 65_536, 255)])
    assert not attempt([header, zeros(0, 10, 13, tail=bytes(20_000_000))])
    assert not attempt([header, *[base] * 100])  # endless passes


def test_what_a_browser_would_refuse_is_refused(attempt):
    header, base = payloads(sample_stream())[0], zeros(0, 10, 13)
    assert attempt([header, base])
    assert not attempt([header, base + b"\0"]) and not attempt([header, base[:-1]])
