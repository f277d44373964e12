import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from impasto import ImpastoError, load_model, render
from impasto.model import Frame, Protocol
from impasto.primitives import FourierSurfel
from impasto.stream.frames import framed
from impasto.stream.pieces import Piece
from tests.formats.models import description
from tests.reference import stream as reference
from tests.stream.samples import SAMPLES, chunk_models, sample_model, sample_stream

STORED = Path(__file__).parents[1] / "formats" / "version_2" / "stream.imp"


@pytest.fixture
def load(tmp_path):
    def loaded(data):
        (tmp_path / "model.imp").write_bytes(data)
        return load_model(tmp_path / "model.imp")

    return loaded


@pytest.mark.parametrize("name", ["gaussian", "cartesian"])
def test_any_cut_gives_the_model_of_its_last_whole_chunk(name, load):
    data, camera = sample_stream(name), sample_model(name).cameras[0]
    models = chunk_models(data)
    first, chance = min(models), random.Random(0)
    for cut in [*range(24), first - 1, *chance.sample(range(first), 10)]:
        with pytest.raises(ImpastoError, match=r"model\.imp ends before its first chunk.*Fetch more"):
            load(data[:cut])
    for cut in [*range(first, first + 15), len(data) - 1, len(data), *chance.sample(range(first, len(data)), 30)]:
        model = load(data[:cut])
        assert torch.equal(model.splats.blocks, models[max(end for end in models if end <= cut)].splats.blocks)
        assert render(model, camera).rgb.isfinite().all()


def test_only_a_prefix_is_warned_of(load, caplog):
    load(sample_stream())
    assert not caplog.text
    load(sample_stream()[:-1])
    assert "is the start of a stream" in caplog.text


def test_damage_to_any_byte_is_reported(load):
    data, chance = sample_stream("surfel"), random.Random(0)
    for place in range(len(data)):
        damaged = bytearray(data)
        damaged[place] ^= chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        with pytest.raises(ImpastoError, match=r"model\.imp is damaged"):
            load(damaged)


def test_lost_swapped_and_added_parts_are_reported(load):
    data = sample_stream()
    a, b, c, *_ = chunk_models(data)
    lost, swapped = data[:a] + data[b:], data[:a] + data[b:c] + data[a:b] + data[c:]
    for damaged in (lost, swapped, data + b"\n", data + data, b"<html>Not found</html>"):
        with pytest.raises(ImpastoError, match=r"model\.imp is damaged"):
            load(damaged)


def test_a_newer_version_is_refused_with_advice_whatever_follows_its_header(load):
    with pytest.raises(ImpastoError, match=r"model\.imp was written by a newer impasto.*Upgrade"):
        load(framed([json.dumps({"version": 2}).encode()]) + b"framed in some other way")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_decoder_written_from_the_manual_agrees(name, load):
    data = sample_stream(name)
    first = min(chunk_models(data))
    for cut in (first, (first + len(data)) // 2, len(data)):
        (header, fields), model = reference.decode(data[:cut]), load(data[:cut])
        assert header["chunks"] == len(chunk_models(data)) and fields.keys() == model.splats.fields().keys()
        for field, values in fields.items():
            np.testing.assert_allclose(model.splats[field], values, atol=2e-3 if field == "opacity_logits" else 2e-5)


@pytest.mark.parametrize("largest", [0, 1, 255, 256, 257, 2**28])
@pytest.mark.parametrize("rows", [1, 7, 3000])
def test_pieces_survive_both_decoders_whether_padded_or_escaped(largest, rows):
    integers = np.random.default_rng(0).integers(-largest, largest + 1, (3, rows), dtype=np.int32)
    integers[1].sort()  # so that it is sent as differences
    piece = Piece(0, 0, np.array([0, 24, 255], np.uint8), integers)
    payload = piece.to_bytes(opens_tier=True)
    assert len(payload) >= rows
    np.testing.assert_array_equal(Piece.from_bytes(payload, integers.size).integers, integers)
    reference.add(reference.inflated(payload), tiers := [], width=3)
    np.testing.assert_allclose(tiers[0].T, piece.amounts(), rtol=1e-6)


def test_a_stored_stream_opens_to_known_values(load):
    model = load_model(STORED)
    primitive = FourierSurfel(cartesian=True, dome=True, dilation=0.15)
    assert description(model) == (primitive, Frame((40, -25, 3), 7.5), (0.25, 0.5, 1), Protocol(2, 8, "images_2"))
    first_splat = {
        "means": [0.8192, -0.4426, 2.286],
        "quats": [0.4861, 0.1257, 0.7145, 0.4873],
        "opacity_logits": [0.428],
        "log_radii": [-1.1229],
        "log_aspects": [-0.5199],
        "log_sigmas": [1.3704],
        "terms": [0.2435, 0.2669, -0.0844, 0.9341, -0.7312, 0.0, 0.7778, 0.3247, 0.0, -0.1602],
        "sh_dc": [1.6805, 0.6961, -2.6948],
        "sh_rest": [0.0281, 0.2948, -0.3935, 0.1247, 0.0527, 0.0876, 0.0168, -0.6329, -0.3177],
    }
    for name, field in model.splats.fields().items():
        assert field[0].tolist() == pytest.approx(first_splat[name], abs=1e-4)
    assert len(model) == len(load(STORED.read_bytes()[:608])) == 4
