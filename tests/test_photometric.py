"""L1 and SSIM against the reference."""

import pytest
import torch
from torch import Tensor

from impasto.canvas import Canvas
from impasto.photometric import Comparison
from impasto.workspace import Workspace
from tests import reference
from tests.raster.agreement import assert_norms_close
from tests.raster.workspaces import FencedWorkspace
from tests.scenes import is_interpreted, on_threads


def image_and_photo(width: int, height: int, dtype: torch.dtype = torch.uint8) -> tuple[Tensor, Tensor]:
    """A photo of ramps and grain, and an image that is like it but strays beyond [0, 1], as renders do."""
    generator = torch.Generator().manual_seed(0)
    ramps = (torch.arange(height)[:, None, None] / 23 + torch.arange(width)[:, None] / 31 + torch.arange(3) / 3) % 1
    photo = 0.8 * ramps + 0.2 * torch.rand(height, width, 3, generator=generator)
    image = photo + 0.1 * torch.randn(height, width, 3, generator=generator)
    return image, (photo * 255).round().byte() if dtype == torch.uint8 else photo


def compare(image: Tensor, photo: Tensor, ssim_weight: float, workspace: Workspace) -> tuple[Tensor, Tensor]:
    """The two means, and the gradient of the loss."""
    image, photo = image.to(workspace.device), photo.to(workspace.device)
    comparison = Comparison(Canvas.of(image), Canvas.of(photo), workspace)
    d_image = workspace.canvas("d_image", 3, image.shape[1], image.shape[0])
    comparison.write_gradient(ssim_weight, d_image)
    gradient = d_image.pixels(range(3))
    assert d_image.data.count_nonzero() == gradient.count_nonzero(), "the border must stay zero"
    return comparison.means().cpu(), gradient.cpu().clone()


def assert_agrees(image: Tensor, photo: Tensor, ssim_weight: float, device: torch.device) -> None:
    leaf, truth = image.double().requires_grad_(), photo.double() / (255 if photo.dtype == torch.uint8 else 1)
    l1, ssim = reference.l1(leaf, truth), reference.ssim(leaf, truth)
    (wanted,) = torch.autograd.grad((1 - ssim_weight) * l1 + ssim_weight * (1 - ssim), leaf)

    workspace = FencedWorkspace(device)
    means, gradient = compare(image, photo, ssim_weight, workspace)
    assert means.tolist() == pytest.approx([l1.item(), ssim.item()], abs=2e-6)
    assert_norms_close({"image": gradient}, {"image": wanted})
    assert workspace.breached() == []


@pytest.mark.parametrize(("dtype", "ssim_weight"), [(torch.uint8, 0.2), (torch.float32, 1.0)], ids=["bytes", "floats"])
def test_value_and_gradient(dtype, ssim_weight, device):
    size = (35, 3) if is_interpreted(device) else (71, 203)
    assert_agrees(*image_and_photo(*size, dtype), ssim_weight, device)


@pytest.mark.parametrize(
    ("target_name", "size"),
    [("gpu", (1, 1)), *(("cpu", size) for size in [(1, 1), (3, 97), (32, 96), (64, 32)])],
    ids=str,
)
def test_sizes_at_the_edges_of_strips_and_bands(size, device):
    assert_agrees(*image_and_photo(*size), 0.2, device)


def test_a_perfect_image_is_left_alone(device):
    _, photo = image_and_photo(9, 2)
    means, gradient = compare(photo / 255, photo, 0.2, Workspace(device))
    assert means.tolist() == pytest.approx([0, 1], abs=1e-6)
    assert gradient.abs().max() < 1e-4 / photo.numel()  # an L1 term would be 0.8 / numel


def test_neither_threads_nor_a_reused_workspace_change_a_bit():
    cpu, pair = torch.device("cpu"), image_and_photo(71, 203)
    wanted, workspace = compare(*pair, 0.2, Workspace(cpu)), Workspace(cpu)

    def after_another_size() -> tuple[Tensor, Tensor]:
        compare(*image_and_photo(90, 210), 0.2, workspace)
        return compare(*pair, 0.2, workspace)

    torch.testing.assert_close(on_threads(after_another_size), [wanted] * 3, rtol=0, atol=0)
