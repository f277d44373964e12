import json
import struct

import numpy as np
import pytest
import trimesh

from impasto import ImpastoError, save_mesh


def coloured_ball(centre=(0, 0, 0), radius=1.0):
    ball = trimesh.creation.icosphere(3, radius).apply_translation(centre)
    ball.visual.vertex_colors = (np.arange(3 * len(ball.vertices)).reshape(-1, 3) % 256).astype(np.uint8)
    return ball


@pytest.mark.parametrize("suffix", ["ply", "glb", "OBJ"])
@pytest.mark.parametrize(("centre", "radius"), [((1, 2, 3), 1.0), ((4e5, 5e6, 300), 1.0), ((0, 0, 0), 1e-5)])
def test_geometry_and_colours_survive(suffix, centre, radius, tmp_path):
    ball, path = coloured_ball(centre, radius), tmp_path / "new" / f"ball.{suffix}"
    save_mesh(ball, path)
    (read,) = trimesh.load(path, force="scene", process=False).dump()
    assert list(path.parent.iterdir()) == [path]
    assert np.array_equal(read.faces, ball.faces) and abs(read.vertices - ball.vertices).max() < 1e-5 * radius
    assert read.visual.kind == "vertex"
    if suffix != "glb":
        assert np.array_equal(read.visual.vertex_colors, ball.visual.vertex_colors)


def test_a_glb_has_linear_colours_that_keep_every_shade(tmp_path):
    save_mesh(ball := coloured_ball(), tmp_path / "ball.glb")
    data = (tmp_path / "ball.glb").read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    tree = json.loads(data[20 : 20 + length])
    accessor = tree["accessors"][tree["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"]]
    assert (accessor["type"], accessor["componentType"]) == ("VEC3", 5126)
    start = 28 + length + tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
    linear = np.frombuffer(data, "<f4", 3 * accessor["count"], start).reshape(-1, 3)
    srgb = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert np.array_equal((255 * srgb).round(), ball.visual.vertex_colors[:, :3])


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("no space")

    (path := tmp_path / "ball.ply").write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="no space"):
        save_mesh(coloured_ball(), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(ImpastoError, match=r"\.ply, \.glb, \.obj"):
        save_mesh(coloured_ball(), tmp_path / "ball.stl")
