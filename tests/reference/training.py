"""The optimiser's rule and the geometry loss."""

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import pixel_centres, rays


def adam(gradient: Tensor, first: Tensor, second: Tensor, step: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The move for a rate of 1, and the new moments (Kingma and Ba 2015). `step` [N, 1] counts from 1."""
    first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
    return rms_move(first / (1 - 0.9**step), second, step), first, second


def rms_move(gradient: Tensor, second: Tensor, step: Tensor) -> Tensor:
    return -gradient / ((second / (1 - 0.999**step)).sqrt() + 1e-15)


def normal_loss(outputs: dict[str, Tensor], camera: Camera) -> Tensor:
    """How far the rendered normals are from those of the rendered depth (Huang et al. 2024)."""
    points = rays(pixel_centres(camera), camera) * outputs["depth"][..., None]
    down, right = points[2:, 1:-1] - points[:-2, 1:-1], points[1:-1, 2:] - points[1:-1, :-2]
    interior = torch.nn.functional.normalize(torch.linalg.cross(down, right), dim=2)
    depth_normals = torch.nn.functional.pad(interior, (0, 0, 1, 1, 1, 1))
    return (1 - outputs["alpha"].detach() * (outputs["normal"] * depth_normals).sum(dim=2)).mean()


def median_normal_loss(outputs: dict[str, Tensor], camera: Camera) -> Tensor:
    """The same of the median depth, where a pixel and its neighbours have one (Yu et al. 2024)."""
    has = outputs["median_depth"] > 0
    whole = has[1:-1, 1:-1] & has[2:, 1:-1] & has[:-2, 1:-1] & has[1:-1, 2:] & has[1:-1, :-2]
    normals = torch.nn.functional.normalize(outputs["normal"], dim=2)
    alpha = torch.nn.functional.pad(whole.double(), (1, 1, 1, 1))
    return normal_loss({"depth": outputs["median_depth"], "normal": normals, "alpha": alpha}, camera)
