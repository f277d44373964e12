"""Per-view appearance, as in Gaussian Opacity Fields: gains that absorb each photo's exposure in the L1 term alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from impasto.canvas import Canvas

_EMBEDDING, _SHRINK = 64, 32


@dataclass(frozen=True)
class Appearance:
    enabled: bool = False
    network: bool = False  # the published network gives a gain for each pixel; otherwise a view has one a channel
    rate: float = 1e-3


class _Gains(nn.Module):
    def __init__(self, views: int) -> None:
        super().__init__()
        self.logarithms = nn.Parameter(torch.zeros(views, 3, 1, 1))

    def forward(self, image: Tensor, view: int) -> Tensor:
        return (self.logarithms[view] - self.logarithms.mean(dim=0)).exp()  # the model keeps the mean exposure


class _GainMaps(nn.Module):
    def __init__(self, views: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(1e-4 * torch.randn(views, _EMBEDDING, 1, 1))
        layers: list[nn.Module] = [nn.Conv2d(3 + _EMBEDDING, 256, 3, padding=1), nn.ReLU()]
        for channels in (256, 128, 64, 32):
            layers += [nn.PixelShuffle(2), nn.Conv2d(channels // 4, channels // 2, 3, padding=1), nn.ReLU()]
        self.grow = nn.Sequential(*layers)
        self.finish = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 3, 3, padding=1))

    def forward(self, image: Tensor, view: int) -> Tensor:
        cells = [max(side // _SHRINK, 1) for side in image.shape[1:]]
        small = interpolate(image[None], cells, mode="bilinear", align_corners=True)
        grown = self.grow(torch.cat([small, self.embeddings[view].expand(1, -1, *cells)], dim=1))
        gains: Tensor = self.finish(interpolate(grown, image.shape[1:], mode="bilinear", align_corners=True))
        return gains[0].sigmoid()


class AppearanceFit:
    def __init__(
        self, settings: Appearance, views: int, seed: int, device: torch.device, state: Mapping[str, Tensor]
    ) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._gains = (_GainMaps if settings.network else _Gains)(views).to(device)
        self._adam = torch.optim.Adam(self._gains.parameters(), settings.rate, eps=1e-15)
        for key, value in state.items():
            name, part = key.rsplit(".", 1)
            parameter = self._gains.get_parameter(name)
            if part == "value":
                parameter.data.copy_(value)
            else:
                self._adam.state[parameter][part] = value.to("cpu" if part == "step" else device, copy=True)

    def update(self, canvas: Canvas, photo: Canvas, view: int, weight: float, d_canvas: Canvas) -> None:
        """Take a step down `weight` times the L1 error, and add its gradient by the image to `d_canvas`."""
        image, wanted, d_image = (part.pixels(range(3)).permute(2, 0, 1) for part in (canvas, photo, d_canvas))
        with torch.enable_grad():
            image = image.detach().requires_grad_()
            error = self._gains(image, view) * image - (wanted if wanted.is_floating_point() else wanted / 255)
            torch.autograd.backward(weight * error.abs().mean())
        assert image.grad is not None
        d_image += image.grad
        self._adam.step()
        self._adam.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{part}": value
            for name, parameter in self._gains.named_parameters()
            for part, value in {"value": parameter, **self._adam.state[parameter]}.items()
        }
