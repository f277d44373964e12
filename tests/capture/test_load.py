import numpy as np
import pytest

from impasto.capture import load_capture
from impasto.errors import ImpastoError
from tests.capture.builders import HEIGHT, WIDTH, intrinsics, names, write_photo, write_row


def test_downscale_averages_areas(tmp_path):
    write_row(tmp_path)
    pixels = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    write_photo(tmp_path / "images" / "00.png", pixels)
    (view,) = load_capture(tmp_path, downscale=4).views
    assert intrinsics(view.camera) == (16, 12, 15, 15, 8, 6)
    np.testing.assert_allclose(view.load(), pixels.reshape(12, 4, 16, 4, 3).mean(axis=(1, 3)), atol=1)


def test_downscale_rounds_sizes_down(tmp_path):
    (view,) = load_capture(write_row(tmp_path), downscale=2.5).views
    assert view.load().shape == (19, 25, 3)
    assert intrinsics(view.camera) == pytest.approx((25, 19, 60 * 25 / 64, 60 * 19 / 48, 12.5, 9.5))


@pytest.mark.parametrize(("longest_side", "downscale"), [(100, 1), (64, 1), (63, 2), (32, 2), (21, 3), (20, 4)])
def test_longest_side_picks_the_smallest_whole_downscale(tmp_path, longest_side, downscale):
    assert load_capture(write_row(tmp_path), longest_side=longest_side).downscale == downscale


def test_reduced_images_scale_each_axis_by_its_measured_size(tmp_path):
    write_row(tmp_path)
    write_photo(tmp_path / "images_3" / "00.jpg", size=(22, 16))
    capture = load_capture(tmp_path, images="images_3")
    assert capture.warnings == ()
    assert intrinsics(capture.views[0].camera) == pytest.approx((22, 16, 60 * 22 / 64, 20, 11, 8))


@pytest.mark.parametrize(
    ("count", "test_every", "held_out"),
    [(17, 8, [0, 8, 16]), (17, 0, []), (11, None, []), (12, None, [0, 4, 8]), (160, None, range(0, 160, 20))],
)
def test_split(tmp_path, count, test_every, held_out):
    capture = load_capture(write_row(tmp_path, count), test_every=test_every)
    assert names(capture.test) == [capture.views[index].name for index in held_out]
    assert len(capture.train) + len(capture.test) == count
    assert names(load_capture(capture.path, test_every=capture.test_every).test) == names(capture.test)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"downscale": 0.5}, "--downscale"),
        ({"downscale": 50}, "leaves no pixels"),
        ({"test_every": -1}, "--test-every"),
        ({"images": "images_9"}, "images_9"),
    ],
)
def test_bad_options_are_explained(tmp_path, options, message):
    with pytest.raises(ImpastoError, match=message):
        load_capture(write_row(tmp_path), **options)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("poses_bounds.npy", "LLFF"),
        ("walk.MOV", "video"),
        ("a.jpg", "has photos, but neither"),
        ("notes.txt", "not a capture"),
    ],
)
def test_other_kinds_of_capture_are_refused_by_name(tmp_path, file, message):
    (tmp_path / file).touch()
    with pytest.raises(ImpastoError, match=message):
        load_capture(tmp_path)


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(ImpastoError, match="does not exist"):
        load_capture(tmp_path / "garden")


@pytest.mark.parametrize("mask", ["masks/00.png", "images/dynamic_mask_00.png"])
def test_masks_are_refused_and_not_ignored(tmp_path, mask):
    write_photo(tmp_path / mask)
    with pytest.raises(ImpastoError, match="masks"):
        load_capture(write_row(tmp_path))
