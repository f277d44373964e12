import shutil
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.io import savemat
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from impasto.capture import load_capture
from impasto.errors import ImpastoError
from impasto.mesh.dtu import inside_masks, millimetres_from_capture
from impasto.mesh.sampling import sample_lattices, thin
from impasto.mesh.scoring import score_against
from tests.capture.builders import write_photo
from tests.capture.scans import CENTRE, RADIUS, WORLD_FROM_SPHERE, projections, write_npz_scan

SCANNED = CENTRE + RADIUS * trimesh.creation.icosphere(6).vertices  # 0.19 mm apart


@pytest.fixture
def capture(tmp_path):
    return load_capture(write_npz_scan(tmp_path / "scan"))


@pytest.fixture
def unmasked(capture):
    shutil.rmtree(capture.path / "mask")
    return load_capture(capture.path)


def write_truth(tree, observed_up_to=50, table=-50):
    """Observed from 50 mm below the ball's centre in x, and with the table at a height in z from that centre."""
    for folder in ("Points/stl", "ObsMask", "Calibration/cal18"):
        (tree / folder).mkdir(parents=True, exist_ok=True)
    observed = np.zeros((51, 51, 51), np.uint8)
    observed[: (observed_up_to + 50) // 2] = 1
    savemat(tree / "ObsMask/ObsMask24_10.mat", {"ObsMask": observed, "BB": [CENTRE - 50, CENTRE + 50], "Res": 2})
    savemat(tree / "ObsMask/Plane24.mat", {"P": [[0], [0], [1], [-CENTRE[2] - table]]})
    for number, projection in enumerate(projections(), 1):
        np.savetxt(tree / f"Calibration/cal18/pos_{number:03}.txt", projection)
    trimesh.PointCloud(SCANNED).export(tree / "Points/stl/stl024_total.ply")
    return tree / "Points/stl/stl024_total.ply"


def ball(radius=RADIUS, offset=(0, 0, 0)):
    """Measured in millimetres, and given in the capture's frame."""
    mesh = trimesh.creation.icosphere(4, radius).apply_translation(CENTRE + offset)
    return mesh.apply_transform(np.linalg.inv(WORLD_FROM_SPHERE))


def test_scores_are_in_millimetres(tmp_path, unmasked):
    reference = write_truth(tmp_path)
    scores = score_against(ball(RADIUS + 2), reference, capture=unmasked)
    assert (scores.accuracy, scores.completeness, scores.f_score) == pytest.approx((2, 2, 0), abs=0.02)
    assert scores.protocol == "DTU scan 24, in millimetres, not culled, for want of masks"
    assert score_against(ball(RADIUS + 2), reference, capture=unmasked) == scores


def test_what_is_off_the_masks_is_culled(tmp_path, capture):
    reference, cluttered = write_truth(tmp_path), ball() + ball(2, (16, 0, 0))
    scores = score_against(cluttered, reference, capture=capture)
    assert scores.chamfer < 0.15
    assert scores.f_score == 1
    shutil.rmtree(capture.path / "mask")
    assert score_against(cluttered, reference, capture=load_capture(capture.path)).accuracy > 0.25


def test_masks_are_dilated_by_a_disc_and_say_nothing_of_what_is_out_of_view(capture):
    dot = np.zeros((600, 800), np.uint8)
    dot[300, 400] = 1
    write_photo(capture.path / "mask" / "000.png", dot)
    view = load_capture(capture.path).views[0]
    view = replace(view, camera=(camera := view.camera.resized(800, 600)))
    pixels = np.array([(406, 300), (404, 304), (407, 300), (405, 305), (0, 0), (-1, 0), (0, 600)]) + 0.5
    rays = np.c_[(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(7)] @ camera.rotation
    assert inside_masks(camera.position + rays, (view,)).tolist() == [True, True, False, False, False, True, True]
    assert inside_masks(camera.position - rays, (view,)).all()


def test_far_points_are_dropped_and_not_clamped(tmp_path, unmasked):
    scores = score_against(ball() + ball(5, (40, 0, 0)), write_truth(tmp_path), capture=unmasked)
    assert scores.accuracy < 0.1
    assert 0.75 < scores.precision < 0.9  # the far ball is a fifth of the area, and still counts here


def test_unobserved_points_serve_completeness_but_not_accuracy(tmp_path, unmasked):
    scores = score_against(ball() + ball(4, (20, 0, 0)), write_truth(tmp_path, observed_up_to=0), capture=unmasked)
    assert (scores.precision, scores.recall) == (1, 1)


@pytest.mark.parametrize(("table", "recall"), [(0, 1), (-50, 0.55)])
def test_what_is_under_the_table_need_not_be_meshed(tmp_path, capture, table, recall):
    dome = ball()
    dome.update_faces(dome.triangles_center[:, 2] > 0)
    dome.remove_unreferenced_vertices()
    scores = score_against(dome, write_truth(tmp_path, table=table), capture=capture)
    assert scores.recall == pytest.approx(recall, abs=0.02)


@pytest.mark.parametrize("remove", ["Calibration/cal18", "scan"])
def test_a_capture_in_a_frame_of_its_own_is_aligned_by_its_cameras(tmp_path, capture, remove):
    write_truth(tmp_path)
    shutil.rmtree(tmp_path / remove)
    own_from_sphere = np.eye(4)
    own_from_sphere[:3] = np.c_[0.3 * Rotation.from_rotvec((1, 2, 0.5)).as_matrix(), (4, 5, 6)]
    positions = trimesh.transform_points([view.camera.position for view in capture.views], own_from_sphere)
    views = [replace(view, camera=view.camera.moved_to(at)) for view, at in zip(capture.views, positions, strict=True)]
    own = replace(capture, format="colmap", train=tuple(views[1:]), test=(views[0],))
    np.testing.assert_allclose(millimetres_from_capture(own, tmp_path) @ own_from_sphere, WORLD_FROM_SPHERE, atol=1e-6)
    with pytest.raises(ImpastoError, match="paired in name order"):
        millimetres_from_capture(replace(own, test=()), tmp_path)
    with pytest.raises(ImpastoError, match="3 or more views"):
        millimetres_from_capture(replace(own, train=()), tmp_path)


def test_a_lattice_has_the_asked_density_on_any_shape_of_triangle():
    triangles = np.array([[(0, 0, 0), (40, 0, 0), (60, 20, 0)], [(0, 0, 1)] * 3], float)
    points = sample_lattices(triangles, 0.2)
    assert len(points) == pytest.approx(400 / 0.2**2, rel=0.02)
    np.testing.assert_allclose(points.mean(axis=0), triangles[0].mean(axis=0), atol=0.1)


@pytest.mark.parametrize("farthest", [2, 1000])
def test_thinning_leaves_no_pair_too_near_and_no_gap(farthest):
    points = np.vstack([2 * np.random.default_rng(0).random((5000, 3)), (farthest, 0, 0)])
    kept = KDTree(thin(points, 0.2))
    assert not kept.query_pairs(0.2)
    assert kept.query(points)[0].max() <= 0.2


@pytest.mark.parametrize("name", ["ObsMask/ObsMask24_10.mat", "ObsMask/Plane24.mat", "Calibration/cal18/pos_003.txt"])
@pytest.mark.parametrize("missing", [True, False])
def test_a_missing_or_damaged_file_is_named(tmp_path, capture, name, missing):
    reference = write_truth(tmp_path)
    (tmp_path / name).unlink() if missing else (tmp_path / name).write_text("damaged")
    with pytest.raises(ImpastoError, match=name):
        score_against(ball(), reference, capture=replace(capture, format="colmap"))


def test_a_missing_capture_and_a_mesh_of_something_else_are_explained(tmp_path, capture):
    reference = write_truth(tmp_path)
    with pytest.raises(ImpastoError, match="Give the capture"):
        score_against(ball(), reference)
    with pytest.raises(ImpastoError, match="none of the mesh is within 20 mm"):
        score_against(ball(offset=(900, 0, 0)), reference, capture=capture)
