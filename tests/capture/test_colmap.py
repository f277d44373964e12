import subprocess
import sys

import numpy as np
import pytest

from impasto.capture import load_capture
from impasto.errors import ImpastoError
from tests.capture.builders import intrinsics, make_binary, names, write_colmap, write_model, write_photo, write_row


@pytest.mark.parametrize("binary", [False, True])
def test_reads_cameras_and_points(tmp_path, binary):
    model = write_colmap(tmp_path, ["right/2.png", "left/2.png", "left/12.png"])
    if binary:
        make_binary(model)
    write_row(tmp_path)  # a transforms.json beside it, which loses
    capture = load_capture(tmp_path)
    assert (capture.format, capture.warnings) == ("colmap", ())
    assert names(capture.views) == ["left/12.png", "left/2.png", "right/2.png"]
    assert [view.camera.position[0] for view in capture.views] == [2, 1, 0]
    assert intrinsics(capture.views[0].camera) == (64, 48, 60, 62, 30, 25)
    assert capture.points.tolist() == [[4, 5, 6], [1, 2, 3]]  # in order of id
    assert capture.point_colours.tolist() == [[40, 50, 60], [10, 20, 30]]


def test_reads_another_programs_text_export(tmp_path):
    model = write_colmap(tmp_path, ["día/a (1).png", "día/a (2).png", "100%20 b.png"])
    (model / "cameras.txt").write_text("1 SIMPLE_PINHOLE 64.0 48.0 60 32 24\r\n", encoding="utf-8-sig")
    (model / "images.txt").write_text(
        "1 0.51 0.51 0.51 0.51 1 2 3 1 día\\a (1).png\r\n"
        "2\t1 0 0 0 0 0 0 1 día\\a (2).png\r\n"
        "1.5 2.5 -1 3 4 9 5 6 -1 7 8 -1\r\n"
        "3 1 0 0 0 0 0 0 1 100%20 b.png",
        encoding="utf-8-sig",
    )
    (model / "points3D.txt").write_text("0 1 2 3 10 20 30 0.5 1 999\n1 nan 0 0 0 0 0 0\n")
    capture = load_capture(model)
    assert names(capture.views) == ["100%20 b.png", "día/a (1).png", "día/a (2).png"]
    expected = [[0, 0, 1, 1], [1, 0, 0, 2], [0, 1, 0, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(capture.views[1].camera.cam_from_world, expected, atol=1e-12)
    assert capture.points.tolist() == [[1, 2, 3]]


def test_points_are_optional_and_may_be_a_ply(tmp_path):
    model = write_colmap(tmp_path)
    (model / "points3D.txt").unlink()
    assert load_capture(tmp_path).points.shape == (0, 3)
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    (model / "points3D.ply").write_text(f"ply\nformat ascii 1.0\nelement vertex 1\n{properties}end_header\n1 2 3\n")
    assert load_capture(tmp_path).points.tolist() == [[1, 2, 3]]


def test_largest_model_wins_and_left_out_photos_are_named(tmp_path):
    write_colmap(tmp_path, ["a.png", "b.png"])
    write_model(tmp_path / "sparse" / "1", ["c.png", "d.png", "gone.png"])
    for name in ("c.png", "d.png", "._c.png"):
        write_photo(tmp_path / "images" / name)
    capture = load_capture(tmp_path)
    assert names(capture.views) == ["c.png", "d.png"]
    missing, several, unplaced = capture.warnings
    assert "gone.png" in missing
    assert "largest" in several
    assert unplaced.endswith("a.png, b.png.")


@pytest.mark.parametrize(("model", "photos"), [("dense/0/sparse", "dense/0/images"), ("distorted/sparse/0", "input")])
def test_a_model_is_paired_with_its_own_photos(tmp_path, model, photos):
    write_photo(tmp_path / "images" / "a.png")
    write_photo(tmp_path / photos / "a.png")
    (view,) = load_capture(write_model(tmp_path / model, ["a.png"])).views
    assert view.photo.path == tmp_path / photos / "a.png"


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("images.txt", "# Images\n1 1 0 0 0 0,5 0 0 3 a.png\n", r"images\.txt, line 2"),
        ("images.txt", "1 1 0 0 0 0 0 0 4 a.png\n", r"cameras\.txt lacks camera 4"),
        ("cameras.txt", "", r"cameras\.txt lists no cameras"),
        ("images.txt", "1 0 0 0 0 0 0 0 3 a.png\n", "pose"),
        ("images.txt", "", "lists no photos"),
        ("cameras.txt", "3 PINHOLE 64 48 0 0 32 24\n", "describe no lens"),
        ("cameras.txt", "3 EQUIRECTANGULAR 64 48 64 48\n", "EQUIRECTANGULAR cameras are not supported"),
    ],
)
def test_a_bad_text_model_is_explained(tmp_path, file, text, message):
    (write_colmap(tmp_path) / file).write_text(text)
    with pytest.raises(ImpastoError, match=message):
        load_capture(tmp_path)


def test_a_truncated_binary_model_is_explained(tmp_path):
    model = write_colmap(tmp_path)
    make_binary(model)
    for file in model.iterdir():
        whole = file.read_bytes()
        file.write_bytes(whole[:-12])
        with pytest.raises(ImpastoError, match=f"{file.name} is cut short"):
            load_capture(tmp_path)
        file.write_bytes(whole)


def test_reads_a_rig_with_keypoints_and_tracks(tmp_path):
    script = (
        "import pycolmap, sys; options = pycolmap.SyntheticDatasetOptions("
        "num_rigs=1, num_cameras_per_rig=2, num_frames_per_rig=2, num_points3D=20);"
        "model = pycolmap.synthesize_dataset(options); model.write(sys.argv[1]);"
        "[print(image.name, *image.projection_center()) for image in model.images.values()]"
    )
    listing = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    positions = {name: list(map(float, xyz)) for name, *xyz in map(str.split, listing.splitlines())}
    for name in positions:
        write_photo(tmp_path / "images" / name, format="png")
    capture = load_capture(tmp_path)
    assert (len(capture.views), len(capture.points)) == (4, 20)
    for view in capture.views:
        np.testing.assert_allclose(view.camera.position, positions[view.name], atol=1e-9)


def test_loading_imports_neither_torch_nor_pycolmap(tmp_path):
    write_colmap(tmp_path, camera="SIMPLE_RADIAL 64 48 60 32 24 0.1")
    script = (
        "import sys; from impasto.capture import load_capture; load_capture(sys.argv[1]).views[0].load();"
        "assert not {'torch', 'pycolmap'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
