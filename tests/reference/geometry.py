"""Rotations and the pinhole camera."""

import torch
from torch import Tensor

from impasto.camera import Camera


def rotations(quats: Tensor) -> Tensor:
    """[N, 3, 3] from wxyz quaternions of any length, by Rodrigues' formula."""
    unit = quats / quats.norm(dim=1, keepdim=True)
    identity = torch.eye(3, dtype=quats.dtype)
    cross = torch.linalg.cross(identity[None], unit[:, None, 1:])  # cross @ p = xyz x p
    return identity + 2 * unit[:, :1, None] * cross + 2 * cross @ cross


def in_camera(fields: dict[str, Tensor], camera: Camera) -> tuple[Tensor, Tensor]:
    """The centres [N, 3] of splats, and their axes as the columns of [N, 3, 3], in the camera's frame."""
    pose = torch.from_numpy(camera.cam_from_world)
    return fields["means"] @ pose[:3, :3].T + pose[:3, 3], pose[:3, :3] @ rotations(fields["quats"])


def lens(camera: Camera) -> tuple[Tensor, Tensor]:
    """The focal lengths [2] and the principal point [2]."""
    focal, principal = torch.tensor([[camera.fx, camera.fy], [camera.cx, camera.cy]], dtype=torch.float64)
    return focal, principal


def pixel_centres(camera: Camera) -> Tensor:
    """[H, W, 2], as (x, y)."""
    columns, rows = (torch.arange(size, dtype=torch.float64) + 0.5 for size in (camera.width, camera.height))
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)


def project(points: Tensor, camera: Camera) -> Tensor:
    """[..., 2] pixels of [..., 3] points in the camera's frame."""
    focal, principal = lens(camera)
    return focal * points[..., :2] / points[..., 2:] + principal


def rays(pixels: Tensor, camera: Camera) -> Tensor:
    """[..., 3] points at depth 1 that project to [..., 2] pixels."""
    focal, principal = lens(camera)
    return torch.cat([(pixels - principal) / focal, torch.ones_like(pixels[..., :1])], dim=-1)


def projection_jacobians(points: Tensor, camera: Camera) -> Tensor:
    """[N, 2, 3] derivatives of `project`."""
    (x, y, z), zero = points.unbind(1), torch.zeros(len(points), dtype=points.dtype)
    entries = [camera.fx / z, zero, -camera.fx * x / z**2, zero, camera.fy / z, -camera.fy * y / z**2]
    return torch.stack(entries, dim=1).view(-1, 2, 3)


def dilated(tangents: Tensor, centres: Tensor, amount: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Tangents [N, 3, 2] whose screen Jacobian J has J Jᵀ larger by `amount` I, and the gain in area [N, 1, 1].

    They change only parallel to the image, so the depth of every point of the plane is kept.
    """
    sharp = projection_jacobians(centres, camera) @ tangents
    left, stretches, right = torch.linalg.svd(sharp)
    wider = left @ torch.diag_embed((stretches**2 + amount[:, 0]).sqrt()) @ right
    sideways = (wider - sharp) * centres[:, 2, None, None] / lens(camera)[0][:, None]
    return tangents + torch.nn.functional.pad(sideways, (0, 0, 0, 1)), (wider.det() / sharp.det())[:, None, None]
