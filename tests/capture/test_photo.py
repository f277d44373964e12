from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image

from impasto.capture import View, load_capture
from impasto.errors import ImpastoError
from tests.capture.builders import HEIGHT, WIDTH, write_photo, write_row

NOISE = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)


@pytest.fixture
def photo(tmp_path):
    """The only photo of the capture in `tmp_path`."""
    write_row(tmp_path)
    return tmp_path / "images" / "00.png"


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "I;16"])
def test_opaque_photos_of_any_mode_give_rgb(tmp_path, photo, mode):
    grey = Image.new("L", (WIDTH, HEIGHT), 100)
    (Image.new(mode, grey.size, 100 * 257) if mode == "I;16" else grey.convert(mode)).save(photo)
    capture = load_capture(tmp_path)
    assert not capture.has_alpha
    np.testing.assert_array_equal(capture.views[0].load(), np.full((HEIGHT, WIDTH, 3), 100, np.uint8), strict=True)


@pytest.mark.parametrize("k1", [0, 0.1])
def test_colour_under_zero_alpha_never_shows(tmp_path, k1):
    write_row(tmp_path, k1=k1)
    stripes = np.tile(np.array([[255, 0, 0, 255], [0, 255, 0, 0]], np.uint8), (HEIGHT, WIDTH // 2, 1))
    write_photo(tmp_path / "images" / "00.png", stripes)
    capture = load_capture(tmp_path, downscale=2)
    pixels = capture.views[0].load()
    assert capture.has_alpha
    assert (pixels[..., :3] == (255, 0, 0)).all()
    alpha = pixels[..., 3]
    assert alpha.mean() == pytest.approx(128, abs=5)
    np.testing.assert_array_equal(capture.views[0].rgb((0, 0, 1)), np.stack([alpha, 0 * alpha, 255 - alpha], axis=-1))


@pytest.mark.parametrize("stored", [NOISE, np.rot90(NOISE)], ids=["fits as stored", "fits when turned"])
def test_exif_turn_is_applied_only_to_fit_the_camera(tmp_path, photo, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    write_photo(photo, stored, exif=exif)
    np.testing.assert_array_equal(load_capture(tmp_path).views[0].load(), NOISE)


def test_a_photo_of_another_shape_is_refused(tmp_path, photo):
    write_photo(photo, np.rot90(NOISE))
    with pytest.raises(ImpastoError, match=r"00\.png is 48 x 64"):
        load_capture(tmp_path)


def test_a_broken_photo_is_named(tmp_path, photo):
    write_photo(photo, NOISE)
    photo.write_bytes(photo.read_bytes()[:500])
    with pytest.raises(ImpastoError, match=r"00\.png cannot be read"):
        load_capture(tmp_path).views[0].load()


def test_threads_load_the_same_pixels(tmp_path, photo):
    write_row(tmp_path, k1=0.1)
    write_photo(photo, NOISE)
    (view,) = load_capture(tmp_path).views
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(pixels, view.load()) for pixels in pool.map(View.load, [view] * 8))
