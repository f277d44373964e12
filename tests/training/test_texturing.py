"""Textures in whole runs."""

from dataclasses import replace

import pytest
import torch

import impasto
from impasto import ImpastoError, render
from impasto.training.clock import Clock
from impasto.training.recipes import METHODS
from impasto.training.texturing import Texturing
from tests.runs import ATTACHED_AT, SETTINGS, STEPS, TEXTURES, write_capture

# Each stage of a schedule would need textured kernels of its own.
ONE_STAGE = {"sh_every": 0, "losses.normal": 0, "losses.distortion": 0}
OWN_SETTINGS = {"fourier": {"unfreeze_at": 0, "margin": 0, "level_every": 0}}
each_texture = pytest.mark.parametrize("texture", ["neural", "per-primitive"])


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return impasto.load_capture(write_capture(tmp_path_factory.mktemp("capture")))


def trained(capture, method, texture, settings=None, **choices):
    settings = SETTINGS | ONE_STAGE | OWN_SETTINGS.get(method, {}) | TEXTURES[texture] | (settings or {})
    return impasto.train(capture, method=method, texture=texture, device="cpu", settings=settings, **choices)


def pictures(model, capture):
    return torch.stack([render(model, view.camera).rgb for view in capture.train])


def effect(model, capture):
    return (pictures(model, capture) - pictures(replace(model, texture=None), capture)).abs().mean()


@each_texture
@pytest.mark.parametrize("method", METHODS)
def test_a_texture_learns_to_improve_the_pictures(method, texture, capture):
    model = trained(capture, method, texture)
    photos = torch.stack([torch.from_numpy(view.rgb(model.background)) / 255 for view in capture.train])
    textured, bare = ((pictures(each, capture) - photos).abs().mean() for each in (model, replace(model, texture=None)))
    assert model.texture.painter.name == texture
    assert textured < bare and effect(model, capture) > 1e-3


@each_texture
def test_attaching_changes_nothing_until_the_texture_has_taken_a_step(texture, capture):
    def history(texture):
        seen = []
        trained(capture, "mcmc", texture, on_progress=lambda at: seen.append((at.loss, at.model.texture is not None)))
        return zip(*seen[1:], strict=True)

    (losses, has_texture), (bare_losses, _) = history(texture), history("none")
    assert has_texture == tuple(step >= ATTACHED_AT for step in range(STEPS))
    assert losses[: ATTACHED_AT + 1] == pytest.approx(bare_losses[: ATTACHED_AT + 1], rel=1e-6)
    assert losses[ATTACHED_AT + 1] != pytest.approx(bare_losses[ATTACHED_AT + 1], rel=1e-6)


@each_texture
def test_sparsity_keeps_a_texture_faint(texture, capture):
    free, held = (trained(capture, "mcmc", texture, {"texturing.sparsity": weight}) for weight in (0, 100))
    assert effect(held, capture) < 0.5 * effect(free, capture)


def test_rates_fall_from_the_attachment_to_the_end():
    texturing = Texturing(attached_from=0.2, decoder_rate=0.5, texel_rate=0.1, final_share=0.2)
    for progress, share in (0.1, 1), (0.2, 1), (0.6, 0.6), (1, 0.2):
        wanted = {"decoder": 0.5 * share, "planes": 0.1 * share, "texels": 0.1 * share}
        assert texturing.rates_at(Clock(round(100 * progress), 100, 1, 0)) == pytest.approx(wanted)
    assert texturing.rates_at(Clock(0, 100, 1, 0, begin=0.6))["decoder"] == 0.5


@pytest.mark.parametrize(
    ("method", "texture", "settings", "message"),
    [
        ("mcmc", "oil", {}, "no texture 'oil'.*neural"),
        ("mcmc", "none", {"texture.side": 2}, "no setting 'texture.side'"),
        ("mcmc", "per-primitive", {"texture.grid": 8}, "no setting 'texture.grid'"),
        ("mcmc", "neural", {"texture.side": 1}, "texture.side must be between"),
        ("mcmc", "neural", {"texture.side": 2.5}, "'texture.side' needs a whole number"),
        ("mcmc", "neural", {"texture.planes": 2}, "texture.planes must be 0, 1 or 3"),
        ("2dgs", "neural", {"texture.planes": 3}, "splats are flat"),
        ("fourier", "per-primitive", {"texture.planes": 3}, "splats are flat"),
        ("mcmc", "neural", {"texture.reach": 0}, "texture.reach must be"),
        ("mcmc", "neural", {"texture.grid": 1}, "texture.grid must be between"),
        ("mcmc", "neural", {"texture.width": 0}, "texture.width must be between"),
        ("mcmc", "neural", {"texture.depth": 0}, "texture.depth must be between"),
        ("mcmc", "neural", {"texture.harmonics": True}, "texture.harmonics needs"),
        ("mcmc", "neural", {"texturing.attached_from": 5000}, "a share of the run, not a step"),
        ("mcmc", "neural", {"texturing.texel_rate": 2}, "texturing.texel_rate must be between"),
    ],
    ids=str,
)
def test_bad_settings_are_named_before_anything_is_written(method, texture, settings, message, capture, tmp_path):
    with pytest.raises(ImpastoError, match=message):
        impasto.train(capture, method=method, texture=texture, settings=settings, run=tmp_path / "run")
    assert not list(tmp_path.iterdir())
