"""L1 and SSIM between images of shape [H, W, 3]."""

import torch
from torch import Tensor


def l1(image: Tensor, photo: Tensor) -> Tensor:
    return (image - photo).abs().mean()


def ssim(image: Tensor, photo: Tensor) -> Tensor:
    """Wang et al. 2004, with an 11 x 11 Gaussian window of deviation 1.5 and zero padding."""
    offsets = torch.arange(-5, 6, dtype=torch.float64)
    window = torch.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * 1.5**2))

    def mean(values: Tensor) -> Tensor:
        channels = values.permute(2, 0, 1)[:, None]
        return torch.nn.functional.conv2d(channels, (window / window.sum())[None, None], padding=5)

    mean_x, mean_y = mean(image), mean(photo)
    variance_x, variance_y = mean(image**2) - mean_x**2, mean(photo**2) - mean_y**2
    covariance = mean(image * photo) - mean_x * mean_y
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variance_x + variance_y + 0.03**2)
    return (luminance * structure).mean()
