import math

import numpy as np
import pytest

from impasto.capture import load_capture
from impasto.errors import ImpastoError
from tests.capture.builders import frame, intrinsics, names, write_photo, write_row, write_transforms


@pytest.mark.parametrize(
    ("top", "own", "expected"),
    [
        ({"camera_angle_x": math.pi / 2}, {}, (32, 32, 32, 24)),
        ({"camera_angle_y": math.pi / 2, "fl_x": None}, {}, (24, 24, 32, 24)),
        ({"x_fov": 90, "fl_x": 50}, {}, (32, 32, 32, 24)),
        ({"fl_x": 50, "fl_y": 51, "camera_angle_x": 1, "cx": 30, "cy": 20, "w": 64.0, "h": 48.0}, {}, (50, 51, 30, 20)),
        ({"fl_x": 50, "cx": 30}, {"fl_x": 70}, (70, 70, 30, 24)),
        ({"fl_x": 100, "cx": 60, "w": 128, "h": 96}, {}, (50, 50, 30, 24)),
    ],
)
def test_intrinsics_in_every_dialect(tmp_path, top, own, expected):
    write_photo(tmp_path / "a.png")
    (view,) = load_capture(write_transforms(tmp_path, [frame("a.png", **own)], **top)).views
    assert intrinsics(view.camera) == pytest.approx((64, 48, *expected))


@pytest.mark.parametrize("scale", [1, 0.01])
def test_pose_is_converted_to_colmap_axes(tmp_path, scale):
    write_photo(tmp_path / "a.png")
    matrix = [[0, 0, scale, 5], [scale, 0, 0, 2], [0, scale, 0, 3], [0, 0, 0, 1]]  # looks along -x, with z up
    write_transforms(tmp_path, [{"file_path": "a.png", "transform_matrix": matrix}], fl_x=50)
    camera = load_capture(tmp_path).views[0].camera
    np.testing.assert_allclose(camera.position, [5, 2, 3])
    np.testing.assert_allclose(camera.rotation, [[0, 1, 0], [0, 0, -1], [-1, 0, 0]], atol=1e-12)


def test_paths_as_people_write_them(tmp_path):
    photos = ["images/a.png", "images/b.JPG", "images/c.png", "images/d.1.png"]
    for name in photos:
        write_photo(tmp_path / name)
    listed = ["./images/a", ".\\images\\b.JPG", str(tmp_path / "images/c.png"), "images/d.1", "images/gone.png"]
    file = write_transforms(tmp_path, [frame(path) for path in listed], fl_x=50)
    file.write_text(file.read_text(), encoding="utf-8-sig")
    capture = load_capture(tmp_path)
    assert names(capture.views) == photos
    assert capture.warnings == ("1 of 5 photos are missing and were left out: images/gone.png.",)


def test_split_files_win(tmp_path):
    for part in ("train", "val", "test"):
        write_photo(tmp_path / part / "r_0.png")
        write_transforms(tmp_path, [frame(f"./{part}/r_0")], f"transforms_{part}.json", camera_angle_x=1)
    capture = load_capture(tmp_path, test_every=1)
    assert (names(capture.train), names(capture.test)) == (["train/r_0.png"], ["test/r_0.png"])


@pytest.mark.parametrize(
    ("lists", "train", "test"),
    [
        ({"train": [0, 1], "val": [2], "test": [3]}, [0, 1], [3]),
        ({"val": [2]}, [0, 1, 3], [2]),
        ({"train": [1, 2]}, [1, 2], [0, 3]),
        ({"train": [0, 1], "test": [1, 2]}, [0, 1], [2]),
    ],
)
def test_split_lists_win(tmp_path, lists, train, test):
    keys = {f"{part}_filenames": [f"./images/{i:02}.png" for i in indices] for part, indices in lists.items()}
    capture = load_capture(write_row(tmp_path, 4, **keys), test_every=2)
    assert [view.camera.position[0] for view in capture.train] == train
    assert [view.camera.position[0] for view in capture.test] == test


def test_points_come_from_the_named_ply(tmp_path):
    write_row(tmp_path, ply_file_path="sparse_pc.ply")
    assert "sparse_pc.ply is missing" in load_capture(tmp_path).warnings[0]
    properties = [f"float {axis}" for axis in "xyz"] + [f"uint8 {channel}" for channel in ("red", "green", "blue")]
    header = "".join(f"property {each}\n" for each in properties)
    ply = f"ply\nformat ascii 1.0\nelement vertex 2\n{header}end_header\n1 2 3 10 20 30\n4 5 6 40 50 60\n"
    (tmp_path / "sparse_pc.ply").write_text(ply)
    capture = load_capture(tmp_path)
    assert capture.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert capture.point_colours.tolist() == [[10, 20, 30], [40, 50, 60]]
    (tmp_path / "sparse_pc.ply").write_text("1 2 3")
    with pytest.raises(ImpastoError, match=r"sparse_pc\.ply cannot be read"):
        load_capture(tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fl_x": None}, "focal length"),
        ({"fl_x": "wide"}, "fl_x"),
        ({"fl_x": None, "camera_angle_x": 40}, "radians"),
        ({"camera_model": "EQUIRECTANGULAR"}, "EQUIRECTANGULAR cameras are not supported"),
        ({"latlong": True}, "latlong cameras are not supported"),
        ({"k4": 0.1}, "k4"),
        ({"mask_path": "mask.png"}, "masks"),
        ({"test_filenames": ["other.png"]}, r"other\.png"),
    ],
)
def test_bad_keys_are_explained(tmp_path, keys, message):
    with pytest.raises(ImpastoError, match=rf"transforms\.json.*{message}"):
        load_capture(write_row(tmp_path, **keys))


@pytest.mark.parametrize(
    "matrix",
    [None, [1, 2], np.diag([1, 1, -1, 1]).tolist(), np.full((4, 4), np.nan).tolist(), np.tri(4).tolist()],
    ids=["absent", "flat", "mirrored", "nan", "transposed"],
)
def test_bad_poses_are_explained(tmp_path, matrix):
    write_photo(tmp_path / "a.png")
    with pytest.raises(ImpastoError, match=r"frame a\.png: transform_matrix"):
        load_capture(write_transforms(tmp_path, [frame("a.png", transform_matrix=matrix)], fl_x=50))


@pytest.mark.parametrize("text", ["", "[]", '{"frames": [{}]}', '{"frames": []}'])
def test_other_json_is_explained(tmp_path, text):
    (tmp_path / "transforms.json").write_text(text)
    with pytest.raises(ImpastoError, match=r"transforms\.json"):
        load_capture(tmp_path)
