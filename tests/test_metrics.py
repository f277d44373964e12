import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter
from torch import nn

from impasto import ImpastoError, metrics
from impasto.metrics import Lpips, psnr, ssim, to_bytes

CPU = torch.device("cpu")


def pair(height=37, width=53):
    random = np.random.default_rng(0)
    photo = random.integers(256, size=(height, width, 3))
    image = (photo + random.integers(-90, 60, size=photo.shape)).clip(0, 255)
    return torch.from_numpy(image).byte(), torch.from_numpy(photo).byte()


def test_bytes_are_clamped_and_rounded_in_a_copy():
    image = torch.tensor([-1, 0.4 / 255, 0.6 / 255, 2])
    assert to_bytes(image).tolist() == [0, 0, 1, 255]
    assert image[-1] == 2


def test_psnr():
    image, photo = pair()
    error = np.mean((image.numpy() / 255 - photo.numpy() / 255) ** 2)
    assert psnr(image, photo) == pytest.approx(-10 * np.log10(error), abs=1e-4)
    assert psnr(photo, photo) == 100


@pytest.mark.parametrize("size", [(37, 53), (4, 7)])
def test_ssim(size):
    def blur(values):
        return gaussian_filter(values, 1.5, radius=5, mode="constant", axes=(0, 1))

    image, photo = pair(*size)
    x, y = image.numpy() / 255, photo.numpy() / 255
    product, squares = blur(x) * blur(y), blur(x) ** 2 + blur(y) ** 2
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (blur(x * y) - product) + 0.03**2) / (blur(x * x + y * y) - squares + 0.03**2)
    assert ssim(image, photo) == pytest.approx(np.mean(luminance * structure), abs=1e-5)
    assert ssim(photo, photo) == pytest.approx(1, abs=1e-5)


@pytest.fixture
def narrow_vgg(tmp_path, monkeypatch):
    """VGG-16's layers with six random channels each, and LPIPS heads, in place of the downloads."""
    torch.manual_seed(0)
    layers = []
    for convolutions in (2, 2, 3, 3, 3):
        for _ in range(convolutions):
            layers += [nn.Conv2d(6 if layers else 3, 6, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
        layers.append(nn.MaxPool2d(2))
    features, heads = nn.Sequential(*layers[:-1]).requires_grad_(False), torch.rand(5, 1, 6, 1, 1)
    save_file(features.state_dict(prefix="features."), tmp_path / "vgg")
    torch.save({f"lin{index}.model.1.weight": head for index, head in enumerate(heads)}, tmp_path / "heads")
    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=lambda *_: tmp_path / "vgg"))
    monkeypatch.setattr(metrics, "distribution", lambda _: SimpleNamespace(locate_file=lambda _: tmp_path / "heads"))
    return features, heads


@pytest.mark.parametrize(("form", "black"), [("standard", -1), ("3dgs", 0)])
def test_lpips(narrow_vgg, form, black):
    (features, heads), images = narrow_vgg, pair()
    inputs = torch.stack(images) / 255 * (1 - black) + black
    # From [-1, 1] to [0, 1], and then ImageNet's usual normalisation.
    inputs = ((inputs + 1) / 2 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    expected = 0
    for end, head in zip((4, 9, 16, 23, 30), heads, strict=True):
        first, second = nn.functional.normalize(features[:end](inputs.permute(0, 3, 1, 2)))
        expected += (head * (first - second) ** 2).sum(dim=1).mean().item()
    lpips = Lpips(form, CPU)
    assert lpips(*images) == pytest.approx(expected, rel=1e-4)
    assert lpips.label == f"VGG-16, inputs in [{black}, 1]"
    with pytest.raises(ImpastoError, match="16 pixels"):
        lpips(*pair(15, 40))


def test_lpips_explains_a_failed_download(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=offline))
    with pytest.raises(ImpastoError, match="could not be fetched"):
        Lpips("standard", CPU)
