"""How close a render is to a photo. Both are bytes of shape [H, W, 3], as they would be in files."""

import math
from importlib.metadata import distribution
from importlib.util import find_spec
from typing import Literal, TypeAlias

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d

from impasto.canvas import Canvas
from impasto.errors import ImpastoError
from impasto.photometric import Comparison
from impasto.workspace import Workspace

LpipsForm: TypeAlias = Literal["standard", "3dgs"]

_LEAST_ERROR = 1e-10  # so that equal images score 100 dB, since JSON has no infinity


def to_bytes(image: Tensor) -> Tensor:
    """Clamp to [0, 1] and round to 8 bits."""
    return image.detach().clamp(0, 1).mul_(255).round_().to(torch.uint8)


def psnr(image: Tensor, photo: Tensor) -> float:
    """-10 log10 of the mean squared error over all pixels and channels."""
    return decibels(image.float().sub_(photo).square_().mean().item() / 255**2)


def decibels(error: float) -> float:
    """The PSNR of a mean squared error."""
    return -10 * math.log10(max(error, _LEAST_ERROR))


def ssim(image: Tensor, photo: Tensor, workspace: Workspace | None = None) -> float:
    """With an 11 x 11 Gaussian window and zero padding, as in the splatting papers."""
    comparison = Comparison(Canvas.of(image / 255), Canvas.of(photo), workspace or Workspace(image.device))
    return comparison.means()[1].item()


class Lpips:
    """LPIPS 0.1 on VGG-16 (Zhang et al. 2018). The network is downloaded on first use.

    It expects inputs in [-1, 1]. The form "3dgs" feeds it [0, 1], as many splatting papers do, which scores lower.
    """

    _BACKBONE = "timm/vgg16.tv_in1k"  # torchvision's weights, as safetensors
    _HEADS = "torchmetrics/functional/image/lpips_models/vgg.pth"  # the authors' own file
    _STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # the numbers of the convolutions
    _SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)

    @staticmethod
    def is_installed() -> bool:
        return all(map(find_spec, ("huggingface_hub", "torchmetrics")))

    def __init__(self, form: LpipsForm, device: torch.device) -> None:
        from huggingface_hub import hf_hub_download

        if form not in ("standard", "3dgs"):
            raise ImpastoError(f"lpips must be 'standard' or '3dgs', not {form!r}.")
        self._black = -1 if form == "standard" else 0
        self.label = f"VGG-16, inputs in [{self._black}, 1]"
        try:
            backbone = hf_hub_download(self._BACKBONE, "model.safetensors")
        except Exception as error:  # the hub's client passes on whatever its transport raises
            raise ImpastoError(
                f"LPIPS needs {self._BACKBONE} (553 MB) from huggingface.co, which could not be fetched "
                f"({type(error).__name__}).\nCheck the connection, or score without LPIPS."
            ) from error
        with safe_open(backbone, "pt", str(device)) as file:
            self._convolutions = [
                [(file.get_tensor(f"features.{n}.weight"), file.get_tensor(f"features.{n}.bias")) for n in stage]
                for stage in self._STAGES
            ]
        heads = torch.load(str(distribution("torchmetrics").locate_file(self._HEADS)), device, weights_only=True)
        self._heads = [heads[f"lin{stage}.model.1.weight"] for stage in range(len(self._STAGES))]

    def __call__(self, image: Tensor, photo: Tensor) -> float:
        if min(image.shape[:2]) < (smallest := 2 ** (len(self._STAGES) - 1)):
            raise ImpastoError(f"LPIPS needs images of {smallest} pixels a side or more. Use a smaller --downscale.")
        pair = torch.stack([image, photo]) / 255 * (1 - self._black) + self._black
        features = ((pair - pair.new_tensor(self._SHIFT)) / pair.new_tensor(self._SCALE)).permute(0, 3, 1, 2)
        distance = 0.0
        for stage, (convolutions, head) in enumerate(zip(self._convolutions, self._heads, strict=True)):
            if stage:
                features = max_pool2d(features, 2)
            for weight, bias in convolutions:
                features = conv2d(features, weight, bias, padding=1).relu_()
            first, second = features / (features.norm(dim=1, keepdim=True) + 1e-10)
            distance += conv2d((first - second).square_(), head).mean().item()
        return distance
