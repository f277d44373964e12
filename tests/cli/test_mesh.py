from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

from impasto import load_model
from impasto.capture import View


@pytest.fixture(autouse=True)
def wall(impasto):
    """wall.safetensors is an opaque model of the capture's wall at z = -2, and truth.ply is a part of that wall."""
    model = load_model("mcmc")
    x, y = np.meshgrid(*[np.linspace(-1.5, 2.5, 20)] * 2)
    means = (np.stack([x, y, 0 * x - 2], axis=2).reshape(-1, 3) - model.frame.origin) / model.frame.scale
    fields = {name: field[:1].repeat(len(means), 1) for name, field in model.splats.fields().items()}
    fields["opacity_logits"].fill_(5)
    fields["log_scales"].fill_(np.log(0.2 / model.frame.scale))
    model.with_fields(**fields | {"means": torch.from_numpy(means).float()}).save("wall.safetensors")
    corners = [[0, 0, -2.1], [1, 0, -2.1], [0, 0.5, -2.1]]
    trimesh.Trimesh(corners, [[0, 1, 2]]).export("truth.ply")


def test_a_mesh_is_written_and_scored(facts):
    found = facts("mesh wall.safetensors -o out/wall.ply --against truth.ply --threshold 0.2 --voxel-size 0.15")
    mesh = trimesh.load("out/wall.ply", process=False)
    assert (found["vertices"], found["faces"]) == (len(mesh.vertices), len(mesh.faces))
    assert abs(mesh.vertices[:, 2] + 2).max() < 0.01 and (mesh.face_normals[:, 2] > 0.9).all()
    assert found["voxel_size"] == pytest.approx(0.15) and found["completeness"] == pytest.approx(0.1, abs=0.01)
    assert found["recall"] == 1 and found["chamfer"] > 0.1


def test_tetrahedra_mesh_the_front_of_the_wall(facts):
    found = facts("mesh wall.safetensors -o wall.ply --method tetrahedra --max-points 3000")
    mesh = trimesh.load("wall.ply", process=False)
    assert found["method"] == "tetrahedra" and 0 < found["points"] <= 3000 and found["faces"] == len(mesh.faces)
    assert np.median(mesh.vertices[:, 2]) == pytest.approx(-1.55, abs=0.1)  # round splats make it 2 deviations thick


def test_a_capture_gives_cameras_and_masks(impasto, monkeypatch):
    replace(load_model("wall.safetensors"), cameras=()).save("bare.safetensors")
    assert "guessed" not in impasto("mesh bare.safetensors --cameras capture -o whole.obj").err

    def left_half(view):
        return np.indices((view.camera.height, view.camera.width))[1] < view.camera.width // 2

    monkeypatch.setattr(View, "mask", left_half)
    impasto("mesh bare.safetensors --cameras capture -o half.glb")
    whole, half = (trimesh.load(name).bounds[:, 0] for name in ("whole.obj", "half.glb"))
    assert half[0] == pytest.approx(whole[0], abs=0.15) and half[1] < 0.76 and whole[1] > 1.6


def test_mistakes_are_refused_before_the_work(impasto):
    Path("Points/stl").mkdir(parents=True)
    Path("Points/stl/stl024_total.ply").touch()
    Path("corrupt.ply").write_text("ply")
    for options, message in {
        "-o a.stl": ".ply, .glb, .obj",
        "-o wall.safetensors": "the model itself",
        "-o truth.ply --against truth.ply": "the reference itself",
        "-o a.ply --against missing.ply": "no file missing.ply",
        "-o a.ply --against Points/stl/stl024_total.ply": "--cameras",
        "-o a.ply --against truth.ply --threshold 0": "--threshold",
        "-o a.ply --downscale 2": "--cameras",
        "-o a.ply --against corrupt.ply": "corrupt.ply cannot be read",
        "-o a.ply --cameras capture --against Points/stl/stl024_total.ply": "stl024_total.ply cannot be read",
    }.items():
        said = impasto(f"mesh wall.safetensors {options}", status=1).err
        assert said.startswith("Error") and message in said


def test_an_option_of_the_other_method_is_refused(impasto):
    for options, message in {
        "--max-points 5000": "--max-points applies to --method tetrahedra",
        "--method tetrahedra --space auto": "--space applies to --method fusion",
        "--method tetrahedra --truncation 10": "--truncation applies to --method fusion",
        "--method tetrahedra --max-points 0": "--max-points must be at least",
    }.items():
        assert message in impasto(f"mesh wall.safetensors -o a.ply {options}", status=1).err


def test_an_empty_mesh_is_explained_and_not_written(impasto):
    assert "empty" in impasto("mesh wall.safetensors -o a.ply --max-depth 1", status=1).err
    assert not Path("a.ply").exists()
