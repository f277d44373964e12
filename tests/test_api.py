import pytest
import torch

import impasto
from tests.runs import BUDGET, HEIGHT, SETTINGS, STEPS, WIDTH, write_capture


@pytest.fixture
def capture(tmp_path):
    return impasto.load_capture(str(write_capture(tmp_path / "capture")))


def test_every_public_name_exists():
    assert all(getattr(impasto, name).__name__ == name for name in impasto.__all__)
    assert not hasattr(impasto, "missing")


def test_train_render_differentiate_and_save(capture, tmp_path):
    seen = []
    model = impasto.train(
        capture, method="fourier", settings=SETTINGS, on_progress=lambda at: seen.append((at.step, at.loss))
    )
    assert [step for step, _ in seen] == list(range(STEPS + 1))
    assert seen[0][1] is None and seen[-1][1] < seen[1][1]
    assert 0 < len(model) <= BUDGET

    camera, means = capture.test[0].camera, model.splats["means"].clone().requires_grad_()
    image = impasto.render(model.with_fields(means=means), camera, frequencies=3).rgb
    assert image.shape == (HEIGHT, WIDTH, 3)
    image.sum().backward()
    assert means.grad.isfinite().all() and means.grad.any()

    model.save(str(tmp_path / "a.safetensors"))
    loaded = impasto.load_model(str(tmp_path / "a.safetensors")).to(model.device)
    assert torch.equal(impasto.render(loaded, camera, frequencies=3).rgb, image)
    assert impasto.evaluate(loaded, capture) == impasto.evaluate(model, capture)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"resume": True}, "need a folder"),
        ({"steps": 3, "settings": {"steps": 4}}, "Give it once"),
        ({"device": "tpu"}, "cpu, cuda"),
    ],
)
def test_mistakes(capture, choices, message):
    with pytest.raises(impasto.ImpastoError, match=message):
        impasto.train(capture, **choices)
