import numpy as np
import pytest
import trimesh

from impasto.errors import ImpastoError
from impasto.mesh import scoring
from impasto.mesh.distances import distances_to_triangles
from impasto.mesh.scoring import score_against


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    monkeypatch.setattr(scoring, "_SAMPLES", 20_000)


def rectangle(width=1.0, height=0.0):
    corners = [(0, 0, height), (width, 0, height), (width, 1, height), (0, 1, height)]
    return trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)], process=False)


def saved(geometry, file):
    geometry.export(file)
    return file


@pytest.mark.parametrize("count", [1, 9, 333])
def test_distances_match_a_search_of_every_triangle(count):
    random = np.random.default_rng(count)
    triangles = (
        random.normal(size=(count, 1, 3)) + random.normal(size=(count, 3, 3)) * random.random((count, 1, 1)) ** 3
    )
    points = 1.5 * random.normal(size=(200, 3))
    repeated = points.repeat(count, axis=0)
    nearest = trimesh.triangles.closest_point(np.tile(triangles, (200, 1, 1)), repeated)
    expected = np.linalg.norm(nearest - repeated, axis=1).reshape(200, count).min(axis=1)
    np.testing.assert_allclose(distances_to_triangles(points, triangles), expected, atol=1e-5)


def test_collapsed_triangles_are_segments_and_points():
    triangles = np.array([[(0, 0, 0), (1, 0, 0), (2, 0, 0)], [(9, 0, 0)] * 3], float)
    points = np.array([(0.5, 3, 4), (3, 0, 0), (9, 2, 0)], float)
    np.testing.assert_allclose(distances_to_triangles(points, triangles), [5, 1, 2])


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "stl"])
def test_sampling_puts_no_floor_under_the_score(tmp_path, suffix):
    ball = trimesh.creation.icosphere(2)
    scores = score_against(ball.subdivide(), saved(ball, tmp_path / f"ball.{suffix}"))
    assert scores.chamfer < 1e-6
    assert (scores.f_score, scores.threshold) == pytest.approx((1, 0.005 * 2 * 3**0.5))


def test_distances_are_not_squared(tmp_path):
    scores = score_against(rectangle(height=0.25), saved(rectangle(), tmp_path / "square.ply"), threshold=0.2)
    assert (scores.chamfer, scores.f_score) == pytest.approx((0.25, 0))


def test_half_a_surface_is_accurate_but_incomplete(tmp_path):
    reference = saved(rectangle(2), tmp_path / "whole.ply")
    scores = score_against(rectangle(1), reference, threshold=0.2)
    assert (scores.accuracy, scores.precision) == pytest.approx((0, 1))
    assert (scores.completeness, scores.chamfer) == pytest.approx((0.25, 0.125), abs=0.01)
    assert (scores.recall, scores.f_score) == pytest.approx((0.6, 0.75), abs=0.01)
    assert score_against(rectangle(1), reference, threshold=0.2) == scores


@pytest.mark.parametrize("suffix", ["ply", "xyz", "glb"])
def test_a_cloud_is_measured_to_its_points(tmp_path, suffix):
    grid = (np.mgrid[:20, :20, :1].reshape(3, -1).T + np.array([0.5, 0.5, 0])) / 20
    scores = score_against(rectangle(), saved(trimesh.PointCloud(grid), tmp_path / f"grid.{suffix}"))
    assert "point cloud" in scores.protocol
    assert scores.completeness == pytest.approx(0)
    assert scores.accuracy == pytest.approx(0.3826 / 20, rel=0.02)  # the mean distance to the middle of a square


def test_the_parts_of_a_scene_are_placed(tmp_path):
    scene = trimesh.Scene(rectangle())
    scene.add_geometry(rectangle(), transform=trimesh.transformations.translation_matrix((1, 0, 0)))
    assert score_against(rectangle(2), saved(scene, tmp_path / "pair.glb")).chamfer < 1e-9


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.ply", None, "no file"),
        ("words.ply", "not a mesh", "cannot be read"),
        ("photo.jpg", "", "cannot be read"),
        ("empty.obj", "", "fewer than 3 points"),
        ("one-line.xyz", "0 0 0\r1 0 0\r0 1 0\r", "fewer than 3 points"),
        ("nan.xyz", "0 0 0\n0 1 0\nnan 0 0\n", "not finite"),
        ("flat.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no area"),
    ],
)
def test_a_bad_reference_is_named(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(ImpastoError, match=message) as caught:
        score_against(rectangle(), tmp_path / name)
    assert name in str(caught.value)


@pytest.mark.parametrize(
    ("mesh", "threshold", "message"),
    [
        (trimesh.Trimesh(), None, "no faces"),
        (rectangle(np.nan), None, "not finite"),
        (trimesh.Trimesh(np.eye(3), [(0, 1, 7)], process=False), None, "vertices are missing"),
        (rectangle(), 0, "threshold"),
    ],
)
def test_bad_arguments_are_explained(tmp_path, mesh, threshold, message):
    with pytest.raises(ImpastoError, match=message):
        score_against(mesh, saved(rectangle(), tmp_path / "square.ply"), threshold=threshold)
