import shutil

import numpy as np
import pytest

from impasto.capture import load_capture
from impasto.capture.report import describe
from impasto.errors import ImpastoError
from tests.capture.builders import HEIGHT, PINHOLE, WIDTH, intrinsics, names, write_colmap, write_photo, write_row
from tests.capture.scans import (
    CENTRE,
    PICTURE,
    POSITIONS,
    ROTATIONS,
    projections,
    silhouette,
    write_npz_scan,
    write_projections,
)

OBJECT = silhouette() > 0
DTU_LENS = "PINHOLE 1554 1162 2892.3 2883.2 777 581"


@pytest.mark.parametrize("scaled", [True, False])
def test_cameras_are_recovered_whatever_the_scale_and_sign_of_a_matrix(tmp_path, scaled):
    capture = load_capture(write_npz_scan(tmp_path, scaled=scaled, world_mat_1=-0.01 * projections()[1]))
    assert (capture.format, capture.warnings, describe(capture).masks) == ("dtu", (), "files")
    for view, rotation, position in zip(capture.views, ROTATIONS.as_matrix(), POSITIONS, strict=True):
        assert intrinsics(view.camera) == pytest.approx((WIDTH, HEIGHT, 900, 920, 30, 25))
        np.testing.assert_allclose(view.camera.rotation, rotation, atol=1e-9)
        np.testing.assert_allclose(view.camera.position, (position - CENTRE) / 15 if scaled else position, atol=1e-7)
        np.testing.assert_array_equal(view.load(), PICTURE)


def test_other_names_and_reduced_copies(tmp_path):
    write_npz_scan(tmp_path)
    (tmp_path / "cameras.npz").rename(tmp_path / "cameras_sphere.npz")
    (tmp_path / "image").rename(tmp_path / "rgb")
    (tmp_path / "rgb" / "._000000.png").touch()
    for index in range(4):
        write_photo(tmp_path / "half" / f"{index:06}.jpg", size=(32, 24))
    assert names(load_capture(tmp_path / "cameras_sphere.npz").views) == [f"{index:06}.png" for index in range(4)]
    camera = load_capture(tmp_path, images="half").views[0].camera
    assert intrinsics(camera) == pytest.approx((32, 24, 450, 460, 15, 12.5))


@pytest.mark.parametrize(
    "stored",
    [
        OBJECT,
        np.dstack([silhouette()] * 3 + [np.full_like(silhouette(), 255)]),
        np.dstack([PICTURE // 8, silhouette()]),
        silhouette().repeat(2, axis=0).repeat(2, axis=1),
    ],
    ids=["one bit", "opaque RGBA", "dark cut-out", "twice the size"],
)
def test_masks_are_paired_by_order_and_fit_the_camera(tmp_path, stored):
    write_photo(write_npz_scan(tmp_path) / "mask" / "002.png", stored[::-1])
    views = load_capture(tmp_path).views
    np.testing.assert_array_equal(views[1].mask(), OBJECT, strict=True)
    np.testing.assert_array_equal(views[2].mask(), OBJECT[::-1])


def test_a_reduced_mask_goes_by_cover(tmp_path):
    view = load_capture(write_npz_scan(tmp_path), downscale=4).views[0]
    cover = OBJECT.reshape(12, 4, 16, 4).mean(axis=(1, 3))
    np.testing.assert_array_equal(view.mask(), cover >= 0.5)
    np.testing.assert_array_equal(view.mask(at_least=1), cover > 0)


def test_masks_that_cannot_be_paired_are_not_used(tmp_path):
    (write_npz_scan(tmp_path) / "mask" / "001.png").unlink()
    capture = load_capture(tmp_path)
    assert "3 masks for 4 views" in capture.warnings[0]
    assert capture.views[0].mask() is None


@pytest.mark.parametrize(
    ("lens", "npz", "hidden", "transparent", "masks"),
    [
        (DTU_LENS, False, PICTURE, False, "alpha"),
        (PINHOLE, True, PICTURE, False, "alpha"),
        (DTU_LENS, False, 0, True, "alpha"),
        (PINHOLE, False, PICTURE, True, None),
    ],
    ids=["DTU's lens", "beside cameras.npz", "DTU with its background erased", "any other capture"],
)
def test_alpha_is_only_a_mask_in_dtu_scans(tmp_path, lens, npz, hidden, transparent, masks):
    write_colmap(tmp_path, ["a.png"], camera=lens)
    write_photo(tmp_path / "images" / "a.png", np.dstack([np.where(OBJECT[..., None], PICTURE, hidden), silhouette()]))
    if npz:
        write_projections(tmp_path / "cameras.npz")
        write_photo(tmp_path / "mask" / "000.png")
    capture = load_capture(tmp_path)
    (view,), report = capture.views, describe(capture)
    assert (report.format, report.has_alpha, report.masks) == ("colmap", transparent, masks)
    assert any("alpha is taken as a mask" in warning for warning in report.warnings) != transparent
    np.testing.assert_array_equal(view.mask(), OBJECT if masks else None)
    np.testing.assert_array_equal(view.rgb((0, 0, 0)), PICTURE * OBJECT[..., None] if transparent else PICTURE)


def test_a_transforms_file_wins(tmp_path):
    write_projections(write_row(tmp_path).with_name("cameras.npz"))
    assert load_capture(tmp_path).format == "transforms"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"world_mat_1": None}, "no world_mat_1"),
        ({"world_mat_3": None}, "3 cameras, but .* 4 photos"),
        ({"world_mat_0": np.eye(3)}, "world_mat_0 must be"),
        ({"world_mat_0": np.full((4, 4), np.nan)}, "world_mat_0 must be"),
        ({"world_mat_0": np.vstack([projections()[0], (0, 0, 0, 1)]).T}, "world_mat_0 must be"),
        ({"world_mat_0": np.zeros((4, 4))}, "singular"),
        ({"world_mat_0": np.array([{}])}, "cannot be read"),
        ({"world_mat_0": [[1, 0.1, 0], [0, 1, 0], [0, 0, 1]] @ projections()[0]}, "skew"),
        ({"scale_mat_2": np.eye(4)}, "scale matrices differ"),
    ],
)
def test_bad_cameras_are_explained(tmp_path, changes, message):
    with pytest.raises(ImpastoError, match=rf"cameras\.npz.*{message}"):
        load_capture(write_npz_scan(tmp_path, **changes))


@pytest.mark.parametrize("length", [0, 500])
def test_a_cut_file_is_explained(tmp_path, length):
    file = write_npz_scan(tmp_path) / "cameras.npz"
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(ImpastoError, match=r"cameras\.npz cannot be read"):
        load_capture(tmp_path)


def test_missing_photos_are_explained(tmp_path):
    shutil.rmtree(write_npz_scan(tmp_path) / "image")
    with pytest.raises(ImpastoError, match="--images"):
        load_capture(tmp_path)
