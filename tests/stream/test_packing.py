import math
import re
from dataclasses import replace
from itertools import accumulate

import pytest
import torch

from impasto import ImpastoError, load_model, pack
from impasto.model import Frame
from tests.formats.models import description
from tests.stream.samples import SAMPLES, chunk_models, fidelity, sample_model, sample_stream


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.imp"


@pytest.mark.parametrize("name", SAMPLES)
def test_the_whole_stream_is_small_and_draws_the_model(name, path):
    model = sample_model(name)
    path.write_bytes(sample_stream(name))
    loaded = load_model(path)
    assert (len(loaded), loaded.sh_degree) == (len(model), model.sh_degree)
    assert description(loaded)[1:] == description(model)[1:]
    assert loaded.primitive == (replace(model.primitive, cartesian=True) if name == "polar" else model.primitive)
    assert fidelity(loaded, model) > 35
    assert path.stat().st_size < 0.7 * 4 * model.splats.layout.size * len(model)


@pytest.mark.parametrize("name", SAMPLES)
def test_more_bytes_never_score_worse_on_other_views(name):
    model = sample_model(name)
    scores = [fidelity(prefix, model) for prefix in chunk_models(sample_stream(name)).values()]
    assert len(scores) > 1 and scores[-1] > scores[0] + 5
    assert all(score > best - 0.1 for score, best in zip(scores, accumulate(scores, max), strict=True))


def test_a_filter_is_baked_in_and_no_prefix_adds_one():
    for model in chunk_models(sample_stream("filtered")).values():
        assert (model.splats["log_filters"] < model.splats["log_scales"] - 5).all()


def test_splats_frequencies_and_bands_arrive_gradually():
    first, *_, last = chunk_models(sample_stream("cartesian")).values()
    assert len(first) < len(last)
    for name, highest in {"terms": 2, "sh_rest": 21}.items():
        assert not first.splats[name][:, -highest:].any() and last.splats[name][:, -highest:].any()


def test_saving_without_gradients_gives_the_same_bytes_and_leaves_the_model_alone(path):
    with torch.inference_mode():
        model = sample_model("surfel")
        model.save(path)
    assert path.read_bytes() == sample_stream("surfel")
    assert torch.equal(model.splats.blocks, sample_model("surfel").splats.blocks)


def test_a_limit_is_kept_and_beats_a_prefix_of_that_size(path):
    model, data = sample_model(), sample_stream()
    limit = len(data) // 2
    packed = pack(model, path, max_bytes=limit)
    assert 0.8 * limit < packed.bytes == path.stat().st_size <= limit
    limited = load_model(path)
    assert packed.primitives == len(limited)
    path.write_bytes(data[:limit])
    assert fidelity(limited, model) > fidelity(load_model(path), model)


def test_too_small_a_limit_keeps_the_old_file_and_names_the_least_that_works(path):
    model = sample_model(count=50)
    path.write_bytes(b"precious")
    with pytest.raises(ImpastoError, match="--max-bytes") as caught:
        pack(model, path, max_bytes=0)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"precious"
    least = int(re.findall(r"[\d,]+", str(caught.value))[-1].replace(",", ""))
    for limit in (least, least + 25):
        assert pack(model, path, max_bytes=limit).bytes <= limit
        assert len(load_model(path))


def test_a_huge_limit_stops_where_pictures_are_exact(path):
    packed = pack(sample_model(count=50), path, max_bytes=10**15)
    assert packed.fidelity > 57 and packed.bytes < 4000


@pytest.mark.parametrize("rows", [[0], [0, 1], [0] * 300], ids=["one", "two", "identical"])
def test_degenerate_models_with_one_camera(rows, path):
    model = sample_model(count=2)
    model = replace(model, splats=model.splats.take(torch.tensor(rows)), cameras=model.cameras[:1])
    assert pack(model, path).primitives == len(rows)
    assert fidelity(load_model(path), model) > 35


@pytest.mark.filterwarnings("error")
def test_broken_splats_are_left_out_and_extreme_ones_spoil_nothing(path):
    model = sample_model(count=50)
    fields = {name: field.clone() for name, field in model.splats.fields().items()}
    broken = [(name, math.nan) for name in fields] + [("means", math.inf), ("sh_dc", math.inf), ("quats", 0.0)]
    extreme = [("opacity_logits", math.inf), ("opacity_logits", -math.inf), ("log_scales", -math.inf)]
    extreme += [("log_scales", -1e30), ("sh_dc", -1e30), ("means", 1e30), ("quats", 1e15)]
    for row, (name, value) in enumerate(broken + extreme):
        fields[name][row] = value
    model = model.with_fields(**fields)
    assert pack(model, path).primitives == len(model) - len(broken)
    assert load_model(path).splats.blocks.isfinite().all() and fidelity(load_model(path), model) > 40


def test_a_far_and_huge_world_packs_as_well(path):
    model, frame = sample_model("surfel"), Frame((4e11, -3e12, 1e10), 1e9)
    own = [model.frame.own_camera(camera) for camera in model.cameras]
    cameras = [camera.moved_to(frame.origin + frame.scale * camera.position) for camera in own]
    pack(replace(model, frame=frame), path, cameras=cameras)
    loaded = load_model(path)
    assert loaded.frame == frame and fidelity(replace(loaded, frame=model.frame), model) > 40


@pytest.mark.parametrize(("logit", "message"), [(-20.0, "transparent"), (math.nan, "nothing to pack")])
def test_a_model_that_draws_nothing_is_refused(logit, message, path):
    with pytest.raises(ImpastoError, match=message):
        pack(sample_model(count=50).with_fields(opacity_logits=torch.full((50, 1), logit)), path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(("name", "value"), [("opacity_logits", math.inf), ("sh_dc", -2.0)], ids=["opaque", "black"])
def test_values_that_are_clamped_in_every_splat_are_kept(name, value, path):
    model = sample_model("surfel")
    model = model.with_fields(**{name: torch.full_like(model.splats[name], value)})
    pack(model, path)
    assert fidelity(load_model(path), model) > 40
