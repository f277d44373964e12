"""Undistortion, against lens formulas written out here and SciPy's interpolation."""

from functools import partial

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from impasto.capture import load_capture
from impasto.capture.remap import remap
from tests.capture.builders import HEIGHT, WIDTH, write_colmap, write_photo, write_row

FX, FY, CX, CY = 60, 62, 30, 25


def brown(x, y, k1=0.0, k2=0.0, k3=0.0, p1=0.0, p2=0.0):
    r2 = x * x + y * y
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    return x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)


def fisheye(x, y, k1=0.0):
    radius = np.hypot(x, y)
    angle = np.arctan(radius)
    return np.array([x, y]) * angle * (1 + k1 * angle**2) / radius


def assert_undistorted(view, distort):
    """Where a photo is a pair of steep ramps, the value of a pixel tells where it was sampled."""
    width, height = view.photo.size
    columns, rows = np.meshgrid(np.arange(width), np.arange(height))
    write_photo(view.photo.path, np.stack([4 * columns, 4 * rows, 0 * rows], axis=-1).astype(np.uint8))
    camera = view.camera
    u, v = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    x, y = distort((u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy)
    expected = np.stack([(FX * x + CX) * width / WIDTH, (FY * y + CY) * height / HEIGHT], axis=-1) - 0.5
    np.testing.assert_allclose(view.load()[..., :2] / 4, expected.clip(0, (width - 1, height - 1)), atol=0.15)
    assert (expected > -1).all() and (expected < (width, height)).all()  # no blank border


@pytest.mark.parametrize(
    ("model", "coefficients", "distort"),
    [
        ("OPENCV", "-0.2 0.05 0.01 -0.02", partial(brown, k1=-0.2, k2=0.05, p1=0.01, p2=-0.02)),
        ("FISHEYE", "", fisheye),
    ],
)
def test_colmap_lenses(tmp_path, model, coefficients, distort):
    write_colmap(tmp_path, camera=f"{model} {WIDTH} {HEIGHT} {FX} {FY} {CX} {CY} {coefficients}")
    first, second = load_capture(tmp_path).views
    assert first.lens is second.lens
    assert_undistorted(first, distort)


@pytest.mark.parametrize(
    ("keys", "distort"),
    [
        ({"k1": 0.2, "k3": 0.3, "p2": 0.02}, partial(brown, k1=0.2, k3=0.3, p2=0.02)),
        ({"distortion_params": [0.1, 0.2, 0, 0, 0.02, 0]}, partial(brown, k1=0.1, k2=0.2, p1=0.02)),
        ({"is_fisheye": True, "k1": -0.1}, partial(fisheye, k1=-0.1)),
    ],
)
def test_transforms_lenses(tmp_path, keys, distort):
    assert_undistorted(load_capture(write_row(tmp_path, fl_y=FY, cx=CX, cy=CY, **keys)).views[0], distort)


def test_reduced_copies_are_undistorted_at_their_own_size(tmp_path):
    write_row(tmp_path, fl_y=FY, cx=CX, cy=CY, k1=0.3)
    write_photo(tmp_path / "images_2" / "00.png", size=(32, 24))
    assert_undistorted(load_capture(tmp_path, images="images_2").views[0], partial(brown, k1=0.3))


def test_the_warp_follows_a_strong_lens_on_a_large_photo(tmp_path):
    write_row(tmp_path, w=4000, h=3000, fl_x=2500, k1=-0.15, k2=0.03)
    lens = load_capture(tmp_path).views[0].lens
    u, v = np.random.default_rng(0).random((2, 5000))
    places = np.array([v, u]) * (len(lens.warp) - 1)
    found = [map_coordinates(lens.warp[..., axis], places, float, order=1) for axis in (0, 1)]
    camera = lens.pinhole
    x, y = brown((u * camera.width - camera.cx) / camera.fx, (v * camera.height - camera.cy) / camera.fy, -0.15, 0.03)
    np.testing.assert_allclose([4000 * found[0], 3000 * found[1]], [2500 * x + 2000, 2500 * y + 1500], atol=0.02)


def test_remap_is_bilinear_and_repeats_the_border():
    pixels = np.random.default_rng(0).integers(256, size=(9, 13, 4), dtype=np.uint8)
    warp = np.stack(np.meshgrid([-0.2, 1.2], [-0.2, 1.2]), axis=-1).astype(np.float32)
    result = remap(pixels.view(np.uint32)[..., 0], warp, 31, 17).view(np.uint8).reshape(17, 31, 4)
    rows, columns = ((np.arange(n) + 0.5) / n * 1.4 - 0.2 for n in (17, 31))
    places = np.meshgrid(rows * 9 - 0.5, columns * 13 - 0.5, range(4), indexing="ij")
    np.testing.assert_allclose(result, map_coordinates(pixels, places, float, order=1, mode="nearest"), atol=2)
