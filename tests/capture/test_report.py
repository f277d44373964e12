import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from impasto.capture import load_capture
from impasto.capture.report import describe
from tests.capture.builders import write_row

WALL = np.stack([np.linspace(0, 15, 200), np.zeros(200), np.full(200, -5)], axis=1)  # before a row of cameras


@pytest.fixture
def capture(tmp_path):
    return replace(load_capture(write_row(tmp_path, 16), test_every=8), points=WALL)


def moved(views, position):
    return tuple(replace(view, camera=view.camera.moved_to(np.array(position))) for view in views)


def test_a_sound_capture(capture):
    assert json.loads(json.dumps(asdict(describe(capture)))) == {
        "format": "transforms",
        "views": 16,
        "train_views": 14,
        "test_views": 2,
        "points": 200,
        "sizes": {"64 x 48": 16},
        "lenses": {"PINHOLE": 16},
        "has_alpha": False,
        "masks": None,
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"points": WALL[:0]}, "no points"),
        (lambda c: {"points": WALL[:5]}, "too few points"),
        (lambda c: {"points": -WALL}, "16 of 16 cameras see none"),
        (lambda c: {"train": c.train[:3]}, "too few views"),
        (lambda c: {"test": moved(c.test[:1], [0, 0, 500])}, "misplaced: images/00.png"),
        (lambda c: {"train": moved(c.train, [1, 0, 0]), "test": ()}, "one place"),
        (lambda c: {"warnings": ("From loading.",)}, "From loading"),
    ],
)
def test_each_fault_gives_one_warning(capture, change, message):
    (warning,) = describe(replace(capture, **change(capture))).warnings
    assert message in warning
