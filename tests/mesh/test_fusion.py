"""Meshes of models whose true surfaces are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import impasto
from impasto.mesh import depth_maps
from impasto.mesh.fusion.marching import zero_level
from impasto.mesh.surface import Surface
from impasto.model import Frame
from impasto.primitives import GaussianSurfel
from impasto.raster.harmonics import CONSTANT_BASIS

DISTANCE, FOCAL = 4.0, 80.0
FOOTPRINT = (DISTANCE - 1) / FOCAL


def directions(count):
    heights, angles = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * math.pi * (3 - math.sqrt(5))
    return np.stack([np.sqrt(1 - heights**2) * np.cos(angles), np.sqrt(1 - heights**2) * np.sin(angles), heights], 1)


def facing_the_origin(position):
    """Off-centre, with oblong pixels."""
    forward = -position / np.linalg.norm(position)
    right = np.cross(forward, [0.3, 0.5, 0.8])
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    return impasto.Camera(71, 63, 0.95 * FOCAL, 1.05 * FOCAL, 32.3, 34.1, pose).moved_to(position)


def balls(*centres_and_radii, views=16):
    """Spheres of tangent surfels, whose colour is (1 + normal) / 2, and cameras all round the origin."""
    normals, parts = directions(6000), []
    x, y, z = normals.T
    for centre, radius in centres_and_radii:
        parts.append(
            {
                "means": np.add(centre, radius * normals),
                "quats": np.stack([1 + z, -y, x, 0 * z], 1),
                "opacity_logits": np.full((len(z), 1), 5.0),
                "log_scales": np.full((len(z), 2), math.log(0.03 * radius)),
                "sh_dc": normals / 2 / CONSTANT_BASIS,
                "sh_rest": np.empty((len(z), 0)),
            }
        )
    fields = {name: torch.from_numpy(np.concatenate([part[name] for part in parts])).float() for name in parts[0]}
    model = impasto.Model.from_fields(GaussianSurfel(dilation=0.0), fields)
    return replace(model, cameras=tuple(map(facing_the_origin, DISTANCE * directions(views))))


BALL = (0, 0, 0), 1.0


def radii(mesh):
    return np.linalg.norm(mesh.vertices, axis=1)


@pytest.mark.parametrize("options", [{}, {"space": "contracted", "radius": 0.7}])
def test_a_ball_is_closed_accurate_coloured_and_wound_outwards(options):
    mesh = impasto.extract_mesh(balls(BALL), **options)
    assert mesh.metadata["space"] == options.get("space", "bounded")
    assert mesh.metadata["voxel_size"] == pytest.approx(FOOTPRINT, rel=0.1)
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.euler_number == 2
    assert mesh.volume == pytest.approx(4 / 3 * math.pi, rel=0.03)
    errors = abs(radii(mesh) - 1) / FOOTPRINT
    assert errors.mean() < 0.2 and errors.max() < 1
    assert abs(mesh.visual.vertex_colors[:, :3] - 127.5 * (1 + mesh.vertices)).mean() < 3


def test_one_view_gives_only_what_it_sees_and_in_the_right_place():
    mesh = impasto.extract_mesh(model := balls(BALL, views=1))
    towards = mesh.vertices @ model.cameras[0].position / DISTANCE
    assert 1 / DISTANCE < towards.min() < 0.6
    # A shift of half a pixel would put the middle of the fitted ball half a footprint to one side.
    fit = np.linalg.lstsq(np.c_[2 * mesh.vertices, np.ones(len(towards))], radii(mesh) ** 2)[0]
    assert np.linalg.norm(model.cameras[0].rotation[:2] @ fit[:3]) < 0.05 * FOOTPRINT


def test_no_skirt_joins_a_ball_to_the_one_behind_it():
    near = 0.4 * balls(BALL, views=1).cameras[0].position
    mesh = impasto.extract_mesh(balls(BALL, (near, 0.25), views=1), min_faces=50)
    to_far, to_near = abs(radii(mesh) - 1), abs(np.linalg.norm(mesh.vertices - near, axis=1) - 0.25)
    assert np.minimum(to_far, to_near).max() < FOOTPRINT
    assert (to_far < FOOTPRINT).any() and (to_near < FOOTPRINT).any()


def test_far_surroundings_are_contracted_unless_they_are_cut_off():
    model = balls(BALL, ((0, 0, 0), 30.0), views=8)
    mesh = impasto.extract_mesh(model)
    is_far = radii(mesh) > 2
    assert mesh.metadata["space"] == "contracted" and is_far.mean() > 0.5
    assert abs(radii(mesh)[is_far] - 30).max() < 0.5 and abs(radii(mesh)[~is_far] - 1).mean() < FOOTPRINT
    for options in ({"space": "bounded"}, {"max_depth": 10.0}):
        assert abs(radii(impasto.extract_mesh(model, **options)) - 1).max() < 2 * FOOTPRINT


def test_georeferenced_coordinates_lose_nothing():
    model, origin = balls(BALL, views=4), np.array([4e5, 5e6, 300])
    cameras = tuple(camera.moved_to(origin + 2 * camera.position) for camera in model.cameras)
    far = impasto.extract_mesh(replace(model, frame=Frame(tuple(origin), 2.0), cameras=cameras), voxel_size=0.1)
    near = impasto.extract_mesh(model, voxel_size=0.05)
    assert far.metadata["voxel_size"] == 0.1
    assert np.median(KDTree(origin + 2 * near.vertices).query(far.vertices)[0]) < 1e-4


def test_voxels_grow_to_fit_their_budget_unless_their_size_is_given():
    model = balls(BALL)
    mesh = impasto.extract_mesh(model, max_voxels=100_000)
    assert mesh.metadata["voxel_size"] > 1.2 * FOOTPRINT and mesh.is_watertight
    with pytest.raises(impasto.ImpastoError, match="--max-voxels"):
        impasto.extract_mesh(model, max_voxels=100_000, voxel_size=FOOTPRINT)


def test_views_that_do_not_fit_in_memory_are_drawn_again(monkeypatch):
    kept = impasto.extract_mesh(model := balls(BALL, views=4))
    monkeypatch.setattr(depth_maps, "_MOST_KEPT_PIXELS", 10_000)
    again = impasto.extract_mesh(model)
    assert np.array_equal(again.vertices, kept.vertices)
    assert np.array_equal(again.visual.vertex_colors, kept.visual.vertex_colors)


def test_guessed_cameras_stand_outside_an_object(caplog):
    mesh = impasto.extract_mesh(replace(balls(BALL), cameras=()), voxel_size=0.05)
    assert "guessed" in caplog.text
    assert mesh.is_watertight and mesh.volume == pytest.approx(4 / 3 * math.pi, rel=0.05)


def test_blocks_of_noise_are_welded_even_where_distances_are_zero():
    field = np.pad(np.random.default_rng(0).normal(size=(13, 13, 13)).round(1), 1, constant_values=1).astype("f4")
    firsts = 7 * np.indices((2, 2, 2)).reshape(3, -1)
    places, faces = zero_level(np.stack([field[x : x + 8, y : y + 8, z : z + 8] for x, y, z in firsts.T]), firsts - 7)
    edges = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    assert (np.unique(edges, axis=0, return_counts=True)[1] % 2 == 0).all()
    assert np.unique(places, axis=1).shape == places.shape


@pytest.mark.parametrize(("min_faces", "kept"), [(0, [0, 1, 2, 4, 5, 6, 7]), (2, [4, 5, 6, 7]), (9, [4, 5, 6, 7])])
def test_crumbs_are_dropped_but_never_the_largest_piece(min_faces, kept):
    numbers, faces = np.arange(8.0), np.array([[0, 1, 2], [4, 5, 6], [6, 5, 7]])
    cleaned = Surface(np.stack([numbers] * 3), numbers, faces).without_crumbs(min_faces)
    assert cleaned.points[0].tolist() == cleaned.tolerances.tolist() == kept
    assert np.array_equal(cleaned.points[0][cleaned.faces], faces[-len(cleaned.faces) :])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_depth": 1.0}, "empty.*--max-depth"),
        ({"space": "bounded", "radius": 0.01}, "empty.*--radius"),
        ({"voxel_size": 50.0}, "empty.*--voxel-size"),
        ({"voxel_size": 1e-9}, "--max-voxels"),
        ({"voxel_size": math.nan}, "--voxel-size must be"),
        ({"space": "flat"}, "bounded, contracted"),
        ({"max_voxels": 5}, "at least"),
        ({"cameras": [facing_the_origin(np.ones(3)).resized(1, 1)]}, "2 x 2"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(impasto.ImpastoError, match=message):
        impasto.extract_mesh(balls(BALL, views=4), **options)


def test_a_faint_model_has_no_mesh():
    model = balls(BALL, views=2)
    with pytest.raises(impasto.ImpastoError, match="half opaque"):
        impasto.extract_mesh(model.with_fields(opacity_logits=torch.full((len(model), 1), -4.5)))
