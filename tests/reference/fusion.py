"""Depth fusion and vertex colours: every point in every view, with normals by autograd."""

from typing import NamedTuple

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import project, rays


class Sighting(NamedTuple):
    pixels: Tensor
    is_seen: Tensor
    height: Tensor
    facing: Tensor
    footprint: Tensor


def uncontracted(offsets: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """Undoes r -> 1 + ln r beyond a radius. Also gives the radial stretch [N]."""
    contracted = offsets.norm(dim=1) / radius
    stretch = torch.where(contracted > 1, torch.exp(contracted - 1), 1.0)
    return offsets * torch.where(contracted > 1, stretch / contracted, 1.0)[:, None], stretch


def bilinear(image: Tensor, pixels: Tensor) -> Tensor:
    """[N, C] from [H, W, C], at [N, 2] places where the first pixel's centre is (0.5, 0.5)."""
    places = 2 * pixels / pixels.new_tensor([image.shape[1], image.shape[0]]) - 1
    planes = image.double().permute(2, 0, 1)[None]
    return torch.nn.functional.grid_sample(planes, places[None, None], align_corners=False)[0, :, 0].T


def sight(points: Tensor, camera: Camera, nearness: Tensor) -> Sighting:
    pose = torch.from_numpy(camera.cam_from_world)
    seen = points @ pose[:3, :3].T + pose[:3, 3]
    pixels = project(seen, camera).requires_grad_()
    is_seen = (seen[:, 2] > 0) & (bilinear((nearness > 0)[..., None], pixels)[:, 0] > 1 - 1e-9)

    surface = rays(pixels, camera) / bilinear(nearness[..., None], pixels)
    jacobian = torch.stack([torch.autograd.grad(axis.sum(), pixels, retain_graph=True)[0] for axis in surface.T], 1)
    normal = torch.nn.functional.normalize(torch.linalg.cross(jacobian[..., 1], jacobian[..., 0]), dim=1)
    height, facing = ((seen - surface) * normal).sum(1), -torch.cosine_similarity(normal, surface)
    footprint = seen[:, 2] / ((camera.fx + camera.fy) / 2)
    return Sighting(pixels.detach(), is_seen, height.detach(), facing.detach(), footprint)


def fuse(points: Tensor, sizes: Tensor, views: list[tuple[Camera, Tensor]], truncation: float) -> Tensor:
    """[N] signed distances in units of `sizes`, or NaN."""
    sums, weights = torch.zeros_like(sizes), torch.zeros_like(sizes)
    for camera, nearness in views:
        _, is_seen, height, facing, footprint = sight(points, camera, nearness)
        band = truncation * torch.maximum(sizes, footprint)
        fade = (1 + height / (band * facing.clamp(min=0.5))).clamp(0, 1)
        weight, counts = facing * (sizes / footprint).clamp(max=1) ** 2 * fade, is_seen & (facing > 0.12)
        sums[counts] += (weight * height.clamp(-0.3 * band, 0.3 * band) / sizes)[counts]
        weights[counts] += weight[counts]
    return sums / weights


def colours(points: Tensor, tolerances: Tensor, views: list[tuple[Camera, Tensor, Tensor]]) -> Tensor:
    """[N, 3] from each view's nearness and [H, W, 3] picture, or NaN."""
    sums, weights = torch.zeros_like(points), torch.zeros_like(tolerances)
    for camera, nearness, picture in views:
        pixels, is_seen, height, facing, footprint = sight(points, camera, nearness)
        miss = height / facing / torch.maximum(tolerances, footprint)
        weight = (facing / footprint / (1 + miss**2)) ** 2
        sums[is_seen] += (weight[:, None] * bilinear(picture, pixels))[is_seen]
        weights[is_seen] += weight[is_seen]
    return sums / weights[:, None]
