import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from impasto import ImpastoError, load_capture, load_model, render
from impasto.model import Protocol
from impasto.primitives import FourierSurfel, Gaussian, GaussianSurfel
from impasto.training.checkpoint import read_checkpoint
from impasto.training.recipes import make_recipe
from impasto.training.trainer import Trainer
from tests.formats.models import FRAME, description, model_and_camera
from tests.runs import SETTINGS, write_capture
from tests.scenes import Dome, random_camera

VERSION_1 = Path(__file__).with_name("version_1")
VERSION_2 = Path(__file__).with_name("version_2")
VERSION_3 = Path(__file__).with_name("version_3")


@pytest.fixture
def path(tmp_path):
    model_and_camera(Gaussian())[0].save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def numbers(camera):
    return vars(camera) | {"cam_from_world": camera.cam_from_world.tolist()}


@pytest.mark.parametrize(
    "primitive",
    [Gaussian(antialias=True), GaussianSurfel(low_pass=True), FourierSurfel(keep_area=False), Dome()],
    ids=["gaussian", "surfel", "cone", "dome"],
)
@pytest.mark.parametrize(("count", "sh_degree"), [(0, 1), (1, 0), (45, 3)])
def test_round_trip_is_exact(primitive, count, sh_degree, tmp_path):
    model, _ = model_and_camera(primitive, count=count, sh_degree=sh_degree)
    model.save(first := tmp_path / "new" / "model.safetensors")
    loaded = load_model(first.parent)
    assert description(loaded) == description(model)
    torch.testing.assert_close(loaded.splats.fields(), model.splats.fields(), rtol=0, atol=0)
    loaded.save(second := tmp_path / "again.safetensors")
    assert first.read_bytes() == second.read_bytes()


def test_a_trained_model_keeps_its_training_cameras(tmp_path):
    capture = load_capture(write_capture(tmp_path / "capture"), test_every=4)
    Trainer(capture, make_recipe("mcmc", capture, torch.device("cpu"), SETTINGS), torch.device("cpu")).model.save(
        path := tmp_path / "model.safetensors"
    )
    assert list(map(numbers, load_model(path).cameras)) == [numbers(view.camera) for view in capture.train]


def test_cameras_come_back_exactly(path):
    cameras = random_camera(31, 17, seed=1), random_camera(4000, 3000, seed=2)
    replace(load_model(path), cameras=cameras).save(path)
    assert list(map(numbers, load_model(path).cameras)) == list(map(numbers, cameras))


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:50], lambda data: data[:-1], lambda data: data[:-9] + bytes(9)],
    ids=["empty", "cut in the header", "cut in the data", "zeroed"],
)
def test_damage_is_noticed(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ImpastoError, match=r"model\.safetensors is damaged"):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "version 99.*Upgrade"),
        ({"kind": "checkpoint"}, "not an impasto model"),
        ({"primitive": {"name": "teapot", "options": {}}}, "'teapot', which may need a newer impasto"),
        ({"primitive": {"name": "fourier", "options": {}}}, "damaged"),
        ({"frame": {"origin": [0, 0, 0], "scale": 0}}, "scale 0"),
        ({"background": None}, "damaged"),
    ],
)
def test_a_header_that_cannot_be_used_is_explained(path, change, message):
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["impasto"])
    save_file(load_file(path), other := path.with_stem("other"), {"impasto": json.dumps(header | change)})
    with pytest.raises(ImpastoError, match=rf"other\.safetensors.*{message}"):
        load_model(other)


def test_another_programs_safetensors_file_is_refused(path):
    save_file({"weight": torch.ones(3)}, path)
    with pytest.raises(ImpastoError, match="a safetensors file, but not an impasto model"):
        load_model(path)


@pytest.mark.parametrize(
    ("name", "message"), [("a.spz", "SPZ"), ("a.compressed.ply", "compressed"), ("a.pt", "ends in")]
)
def test_other_formats_are_refused_by_name(path, name, message):
    other = path.with_name(name)
    with pytest.raises(ImpastoError, match=message):
        load_model(path).save(other)
    other.touch()
    with pytest.raises(ImpastoError, match=message):
        load_model(other)


@pytest.mark.parametrize("name", ["gaussian", "fourier"])
def test_models_of_version_1_still_open(name):
    path = VERSION_1 / f"{name}.safetensors"
    model = load_model(path)
    assert (model.primitive.name, len(model), model.sh_degree) == (name, 4, 1)
    assert description(model)[1:] == (FRAME, (0.25, 0.5, 1.0), Protocol(2.0, 8, "images_2"))
    torch.testing.assert_close(model.splats.fields(), load_file(path), rtol=0, atol=0)
    assert model.cameras == ()


@pytest.mark.parametrize(
    ("name", "options"),
    [("gaussian", {}), ("surfel", {"low_pass": True}), ("fourier", {"cartesian": True, "dome": True})],
)
def test_models_of_version_2_still_open(name, options):
    path = VERSION_2 / f"{name}.safetensors"
    model, fields = load_model(path), load_file(path)
    assert (model.primitive.name, len(model), model.sh_degree) == (name, 4, 1)
    assert vars(model.primitive).items() >= options.items()
    assert description(model)[1:] == (FRAME, (0.25, 0.5, 1.0), Protocol(2.0, 8, "images_2"))
    (camera,), (row,) = model.cameras, fields.pop("cameras").tolist()
    assert [camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, *camera.cam_from_world.flat] == row
    torch.testing.assert_close(model.splats.fields(), fields, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["neural", "per-primitive"])
def test_textured_models_of_version_3_still_open_and_draw_what_they_drew(name):
    path = VERSION_3 / f"{name}.safetensors"
    model, stored = load_model(path), load_file(path)
    assert (model.primitive.name, model.texture.painter.name, len(model)) == ("ray-gaussian", name, 4)
    assert description(model)[1:] == (FRAME, (0.25, 0.5, 1.0), Protocol(2.0, 8, "images_2"))
    del stored["cameras"]
    tensors = {f"texture.{name}": tensor for name, tensor in model.texture.tensors.items()}
    torch.testing.assert_close(model.splats.fields() | tensors, stored, rtol=0, atol=0)

    # The same numbers would mean something else if the order of texels or of a decoder's inputs changed.
    then, (camera,) = load_file(VERSION_3 / "pictures.safetensors")[name], model.cameras
    torch.testing.assert_close(render(model, camera).rgb, then, rtol=0, atol=1e-4)
    assert (render(replace(model, texture=None), camera).rgb - then).abs().max() > 0.02


def test_a_checkpoint_of_version_1_still_trains(tmp_path):
    capture, device = load_capture(write_capture(tmp_path)), torch.device("cpu")
    recipe, state = (
        make_recipe("mcmc", capture, device, SETTINGS),
        read_checkpoint(VERSION_1 / "checkpoint.safetensors"),
    )
    today = Trainer(capture, recipe, device).state()
    assert {name: state[name].shape[1:] for name in state} == {name: today[name].shape[1:] for name in today}
    trainer = Trainer(capture, recipe, device, state)
    trainer.advance()
    assert (trainer.step, len(trainer.model)) == (3, 8)
    assert 0 < trainer.loss() < 1
