"""Level sets of opacity fields whose shapes are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from trimesh import Trimesh

import impasto
from impasto.mesh.tetrahedra import field as field_module
from impasto.mesh.tetrahedra.bisection import crossings
from impasto.mesh.tetrahedra.field import OpacityField
from impasto.mesh.tetrahedra.marching import delaunay_cells, march
from impasto.mesh.tetrahedra.solids import as_solids
from impasto.model import Frame
from impasto.primitives.gaussian import Gaussian
from impasto.primitives.ray_gaussian import NO_FILTER, RayGaussian
from impasto.raster.harmonics import CONSTANT_BASIS
from tests.mesh.test_fusion import BALL, DISTANCE, FOOTPRINT, balls, directions, facing_the_origin, radii


def gaussians(means, deviations, opacity=0.99, views=16):
    """Each has its last axis along its mean, and the colour (1 + mean) / 2. The cameras are all round the origin."""
    means = torch.tensor(means).float()
    (x, y, z), ones = means.T, torch.ones(len(means), 1)
    fields = {
        "means": means,
        "quats": torch.stack([1 + z, -y, x, 0 * z], 1),
        "opacity_logits": (opacity * ones).logit(),
        "log_scales": torch.tensor(deviations).log() * ones,
        "log_filters": NO_FILTER * ones,
        "sh_dc": means / 2 / CONSTANT_BASIS,
        "sh_rest": ones[:, :0],
    }
    cameras = tuple(map(facing_the_origin, DISTANCE * directions(views)))
    return replace(impasto.Model.from_fields(RayGaussian(), fields), cameras=cameras)


def ball(**options):
    return gaussians(directions(600), (0.09, 0.09, 0.005), **options)


def extract(model, **options):
    return impasto.extract_mesh(model, method="tetrahedra", **options)


def test_a_ball_is_closed_accurate_coloured_and_wound_outwards():
    mesh = extract(ball())
    assert mesh.metadata["method"] == "tetrahedra" and mesh.metadata["points"] == 9 * 600
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.euler_number == 2
    assert mesh.volume == pytest.approx(4 / 3 * math.pi, rel=0.08)
    assert abs(radii(mesh) - 1).max() < FOOTPRINT
    assert abs(mesh.visual.vertex_colors[:, :3] - 127.5 * (1 + mesh.vertices)).mean() < 6


def test_one_round_splat_has_its_level_set_where_its_alpha_is_a_half():
    model = gaussians([[0, 0, 0]], [0.2] * 3, opacity=0.9)
    field = OpacityField(as_solids(model), model.cameras)
    outer = torch.from_numpy(0.6 * directions(50)).float()
    points, is_surface = crossings(field, 0 * outer, outer, torch.full((50,), 1.2))
    assert is_surface.all()
    assert abs(points.norm(dim=1) - 0.2 * math.sqrt(2 * math.log(1.8))).max() <= 0.6 / 2**9 + 1e-5


def test_one_pass_finds_what_bisecting_the_whole_field_does():
    model = ball()
    field, outer = OpacityField(as_solids(model), model.cameras), torch.from_numpy(1.2 * directions(301)).float()
    inner = 0.7 * outer.roll(21, dims=0).lerp(outer, 0.9)
    found, _ = crossings(field, inner, outer, torch.ones(301))
    for _ in range(8):
        middle = (inner + outer) / 2
        is_inside = field.sides(middle)[0][:, None]
        inner, outer = middle.where(is_inside, inner), outer.where(is_inside, middle)
    torch.testing.assert_close(found, (inner + outer) / 2)


def test_marching_winds_cells_of_either_handedness_and_drops_long_edges():
    points = np.random.default_rng(0).uniform(-1, 1, (1500, 3))
    cells, is_inside = delaunay_cells(points), np.linalg.norm(points, axis=1) < 0.6
    edges, faces = march(points, np.random.default_rng(1).permuted(cells, axis=1), is_inside, np.ones(1500))
    mesh = Trimesh(points[edges].mean(axis=1), faces, process=False)
    assert (is_inside[edges] == [True, False]).all() and mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(4 / 3 * math.pi * 0.6**3, rel=0.1)

    short, fewer = march(points, cells, is_inside, np.full(1500, 0.15))
    assert 0 < len(fewer) < len(faces) and np.linalg.norm(np.diff(points[short], axis=1), axis=2).max() <= 0.3


def test_the_border_of_a_picture_makes_no_wall():
    """Beyond the splat, one camera is blind and the other's picture ends."""
    model = gaussians([[0, 0, 0]], [0.2] * 3)
    cameras = [facing_the_origin(np.array(position)) for position in ([0.0, 0.0, DISTANCE], [DISTANCE, 0.0, 0.0])]
    field, inner, outer = (
        OpacityField(as_solids(model), cameras),
        torch.tensor([[0, 0, -3.0]]),
        torch.tensor([[0, 0, -1.0]]),
    )
    assert field.sides(inner)[0] and field.sides(outer)[1]
    points, is_surface = crossings(field, inner, outer, torch.tensor([9.0]))
    assert -3 < points[0, 2] < -1 and not is_surface


def test_a_shadow_makes_no_wall():
    model = gaussians([[0, 0, 0]], [0.2] * 3)
    field = OpacityField(as_solids(model), [facing_the_origin(np.array([0.0, 0.0, DISTANCE]))])
    inner = torch.tensor([[0.0, 0.0, 0.0], [0.0, 0.0, -2.0]])  # in the splat, and far behind it
    points, is_surface = crossings(field, inner, inner + torch.tensor([0.6, 0.0, 0.0]), torch.ones(2))
    assert is_surface.tolist() == [True, False] and abs(points[1, 0] - 1.5 * points[0, 0]) < 0.01


def test_masks_and_depth_limit_what_a_view_has_a_say_in(monkeypatch):
    model = ball()
    camera = model.cameras[0]
    monkeypatch.setattr(field_module, "mask_of", lambda _: torch.arange(camera.width).expand(camera.height, -1) < 32)
    mesh = extract(model, cameras=[camera], max_depth=DISTANCE - 0.5)
    x, _, z = camera.rotation @ (mesh.vertices - camera.position).T
    assert x.min() < -0.7 and x.max() < 0.01 and DISTANCE - 0.6 < z.max() < DISTANCE - 0.49


def test_the_budget_goes_to_the_splats_that_look_largest():
    model = gaussians(np.concatenate([1.4 * directions(300), directions(600)]), (0.09, 0.09, 0.005))
    log_scales, means = model.splats["log_scales"].clone(), model.splats["means"].clone()
    log_scales[:300] -= 3
    means[0] = math.nan
    mesh = extract(model.with_fields(log_scales=log_scales, means=means), max_points=9 * 600 + 8)
    assert mesh.metadata["points"] == 9 * 600 and mesh.is_watertight


def test_plain_gaussians_are_meshed_in_the_capture_s_frame():
    model, frame = ball(), Frame((5e5, -20.0, 3.0), 7.0)
    fields = {name: field for name, field in model.splats.fields().items() if name != "log_filters"}
    cameras = tuple(camera.moved_to(frame.origin + frame.scale * camera.position) for camera in model.cameras)
    mesh = extract(replace(impasto.Model.from_fields(Gaussian(), fields), frame=frame, cameras=cameras))
    assert abs(np.linalg.norm(mesh.vertices - frame.origin, axis=1) / frame.scale - 1).max() < 1.5 * FOOTPRINT


def test_what_has_no_level_set_is_explained():
    for model, options, message in [
        (balls(BALL), {}, "splats are flat"),
        (ball(opacity=0.01), {}, "train for longer"),
        (ball(opacity=0.001), {}, "train for longer"),
        (ball(), {"max_depth": 1.0}, "Raise --max-depth"),
    ]:
        with pytest.raises(impasto.ImpastoError, match=message):
            extract(model, **options)
    with pytest.raises(impasto.ImpastoError, match="method must be among fusion, tetrahedra"):
        impasto.extract_mesh(ball(), method="cubes")


def test_the_shadow_under_a_table_of_wide_splats_makes_no_bowl():
    table = gaussians([[x / 4, y / 4, 0] for x in range(-2, 3) for y in range(-2, 3)], (0.25, 0.25, 0.005))
    table = table.with_fields(quats=torch.eye(4)[0].expand(len(table), 4))
    ornament = gaussians(0.2 * directions(300) + [0, 0, 0.25], [0.025] * 3)
    fields = {name: torch.cat([field, ornament.splats[name]]) for name, field in table.splats.fields().items()}
    above = tuple(camera for camera in ornament.cameras if camera.position[2] > 0.2 * DISTANCE)
    mesh = impasto.extract_mesh(replace(table.with_fields(**fields), cameras=above), min_faces=0)
    assert mesh.metadata["method"] == "tetrahedra" and mesh.area > 1
    assert mesh.area_faces[mesh.triangles_center[:, 2] < -0.2].sum() < 0.02 * mesh.area


def test_an_option_of_fusion_chooses_it():
    assert impasto.extract_mesh(ball(), truncation=4).metadata["method"] == "fusion"
