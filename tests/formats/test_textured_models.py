"""Only the model file has a place for a texture."""

import json
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open

from impasto import ImpastoError, load_model
from impasto.formats.container import Container
from impasto.primitives import Gaussian, GaussianSurfel, RayGaussian
from impasto.textures import PerPrimitive
from tests.scenes import SmallNeural, random_scene

CPU = torch.device("cpu")
UNUSUAL = {"side": 3, "alpha": False, "reach": 2.5, "extends": True, "least_opacity": 0.1, "least_weight": 0.5}


@pytest.fixture
def path(tmp_path):
    random_scene(GaussianSurfel(), CPU).textured(SmallNeural).model().save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def forge(path, change) -> None:
    """Let `change` edit the header and the tensors, and keep the checksum right."""
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["impasto"])
    container = Container(header["kind"], header["version"], remedy="")
    tensors, header = container.read(path)
    change(header, tensors)
    container.write(path, tensors, **header)


@pytest.mark.parametrize("count", [0, 45])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(SmallNeural, {}), (SmallNeural, UNUSUAL | {"time": True, "contracted": False}), (PerPrimitive, UNUSUAL)],
    ids=["neural", "unusual neural", "per-primitive"],
)
def test_round_trip_is_exact(kind, options, count, tmp_path):
    model = random_scene(RayGaussian(), CPU, count=count).textured(kind, **options).model()
    model.save(first := tmp_path / "model.safetensors")
    loaded = load_model(first)
    assert (loaded.primitive, loaded.texture.painter) == (model.primitive, model.texture.painter)
    torch.testing.assert_close(loaded.splats.fields(), model.splats.fields(), rtol=0, atol=0)
    torch.testing.assert_close(loaded.texture.tensors, model.texture.tensors, rtol=0, atol=0)
    loaded.save(second := tmp_path / "again.safetensors")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gloss": 1}, "option 'gloss', which may need a newer impasto"),
        ({"side": 4.0}, "side 4.0"),
        ({"side": 10**9}, "texture.side must be between"),
        ({"grid": 6}, "needs the float32 tensors"),
        ({"depth": 10**9}, "texture.depth must be between"),
        ({"planes": 3}, "splats are flat"),
        ({"view": "no"}, "view 'no'"),
        ({"reach": float("nan")}, "reach nan"),
        ({"reach": 0}, "texture.reach"),
        ({"least_weight": None}, "least_weight None"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_options_that_cannot_be_used_are_explained(path, options, message):
    forge(path, lambda header, _: header["texture"]["options"].update(options))
    with pytest.raises(ImpastoError, match=rf"model\.safetensors is damaged.*{message}"):
        load_model(path)


def drop_the_tensors(header, tensors):
    for name in [name for name in tensors if name.startswith("texture.")]:
        del tensors[name]


FORGERIES = {
    "unknown kind": (lambda header, _: header["texture"].update(name="oil"), "'oil', which may need a newer impasto"),
    "other kind": (lambda header, _: header["texture"].update(name="per-primitive", options={"planes": 1}), "needs"),
    "no entry": (lambda header, _: header.pop("texture"), "its header lacks 'texture'"),
    "no options": (lambda header, _: header["texture"].pop("options"), "its header lacks 'options'"),
    "a list": (lambda header, _: header.update(texture=[]), ""),
    "no tensors": (drop_the_tensors, "needs the float32 tensors"),
    "a tensor short": (lambda _, tensors: tensors.pop("texture.box"), "needs the float32 tensors"),
    "half floats": (lambda _, tensors: tensors.update({"texture.box": torch.ones(2, 3).half()}), "needs the float32"),
}


@pytest.mark.parametrize(("change", "message"), FORGERIES.values(), ids=FORGERIES)
def test_a_header_and_tensors_that_disagree_are_explained(path, change, message):
    forge(path, change)
    with pytest.raises(ImpastoError, match=rf"model\.safetensors is damaged.*{message}"):
        load_model(path)


@pytest.mark.parametrize("name", ["a.ply", "a.imp"])
def test_other_formats_refuse_to_drop_a_texture(name, tmp_path):
    scene = random_scene(Gaussian(), CPU).textured(PerPrimitive)
    with pytest.raises(ImpastoError, match=r"(?s)cannot hold this model's texture.*--texture none"):
        replace(scene.model(), cameras=(scene.camera,)).save(tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())
