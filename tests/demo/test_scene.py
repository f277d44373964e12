import numpy as np

from impasto.capture import load_capture
from impasto.capture.report import describe
from impasto.demo import write_scene


def agreement(capture, view, shift=(0, 0)):
    """The share of points that land on their own colour. The others are hidden, or on an edge."""
    camera = view.camera
    x, y, z = camera.rotation @ (capture.points - camera.position).T
    columns = (camera.fx * x / z + camera.cx + shift[0]).clip(0, camera.width - 1).astype(int)
    rows = (camera.fy * y / z + camera.cy + shift[1]).clip(0, camera.height - 1).astype(int)
    return (np.abs(view.load()[rows, columns].astype(int) - capture.point_colours).max(axis=1) < 8).mean()


def test_points_poses_and_photos_agree_to_a_pixel(tmp_path):
    write_scene(tmp_path, views=10, width=96, height=72)
    capture = load_capture(tmp_path)
    assert describe(capture).warnings == ()
    assert len(capture.views) == 10
    for view in capture.views:
        shifted = [agreement(capture, view, shift) for shift in ((1, 0), (-1, 0), (0, 1), (0, -1))]
        assert agreement(capture, view) > max(0.25, *shifted)


def test_the_scene_is_the_same_every_time(tmp_path):
    def files(folder):
        write_scene(folder, views=2, width=9, height=7)
        return [path.read_bytes() for path in sorted(folder.rglob("*.*"))]

    assert files(tmp_path / "first") == files(tmp_path / "second")
