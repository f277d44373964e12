from dataclasses import replace

import numpy as np
import pytest
import torch

from impasto import ImpastoError, evaluate, load_capture
from impasto.metrics import Lpips
from impasto.model import Protocol
from impasto.primitives import Gaussian
from tests.runs import write_capture
from tests.scenes import random_scene


@pytest.fixture
def capture(tmp_path):
    return load_capture(write_capture(tmp_path, transparent=True), test_every=4)


@pytest.fixture
def model():
    """It has no splats, so its renders are its background."""
    empty = random_scene(Gaussian(), torch.device("cpu"), count=0).model()
    return replace(empty, background=(0.2, 0.4, 1.0), protocol=Protocol(1, 4))


def test_psnr_is_the_mean_over_views_of_photos_on_the_models_background(model, capture, caplog):
    scores = evaluate(model, capture)
    photos = [view.load() / 255 for view in capture.test]
    errors = [np.mean((photo[..., 3:] * (photo[..., :3] - model.background)) ** 2) for photo in photos]
    assert [score.name for score in scores.per_view] == ["images/00.png", "images/04.png", "images/08.png"]
    assert scores.psnr == pytest.approx(np.mean(-10 * np.log10(errors)), abs=1e-3)
    assert (scores.views, scores.trained_on, scores.lpips, caplog.text) == (3, 0, None, "")


@pytest.mark.parametrize(("split", "views"), [("train", 9), ("all", 12)])
def test_splits(model, capture, split, views):
    scores = evaluate(model, capture, split=split)
    assert (scores.views, scores.trained_on, scores.protocol.split) == (views, 9, split)


@pytest.mark.parametrize(
    ("protocol", "trained_on", "warning"),
    [
        (Protocol(1, 8), None, "trained on 1 of these 3"),
        (Protocol(1, 0), None, "trained on 3 of these 3"),
        (None, None, "does not record"),
        (Protocol(1, 4), ["images/00.png", "images/04.png"], "trained on 2 of these 3"),
        (Protocol(1, 4), ["elsewhere.png"], "Is this its capture?"),
    ],
)
def test_a_score_that_may_mislead_comes_with_a_warning(model, capture, caplog, protocol, trained_on, warning):
    evaluate(replace(model, protocol=protocol), capture, trained_on=trained_on)
    assert warning in caplog.text


def test_an_empty_split_is_refused(model, capture):
    with pytest.raises(ImpastoError, match="--split all"):
        evaluate(model, load_capture(capture.path, test_every=0))


def test_lpips_without_its_extra_is_left_out_with_a_warning(model, capture, caplog, monkeypatch):
    monkeypatch.setattr(Lpips, "is_installed", lambda: False)
    scores = evaluate(model, capture, lpips="standard")
    assert scores.lpips is scores.protocol.lpips is None
    assert "[lpips]" in caplog.text
