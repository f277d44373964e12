"""The 3D Gaussian under the EWA projection."""

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import in_camera, project, projection_jacobians, rays
from tests.reference.layers import Layers


def layers(options, fields: dict[str, Tensor], camera: Camera, pixels: Tensor) -> Layers:
    """`pixels` [N, H, W, 2] is where each splat is sampled."""
    centres, axes = in_camera(fields, camera)
    covariances = axes @ torch.diag_embed(fields["log_scales"].exp() ** 2) @ axes.mT
    jacobians = projection_jacobians(_within_guard_band(centres, camera), camera)
    sharp = jacobians @ covariances @ jacobians.mT
    dilated = sharp + options.dilation * torch.eye(2, dtype=torch.float64)

    opacities = fields["opacity_logits"][:, 0].sigmoid()
    if options.antialias:
        opacities = opacities * (sharp.det() / dilated.det()).sqrt()
    offsets = pixels - project(centres, camera)[:, None, None]
    distances_squared = torch.einsum("nhwi,nij,nhwj->nhw", offsets, dilated.inverse(), offsets)
    alpha = opacities[:, None, None] * torch.exp(-distances_squared / 2)

    shortest_axes = axes[torch.arange(len(axes)), :, fields["log_scales"].argmin(dim=1)]
    screen_from_own = jacobians @ axes * fields["log_scales"].exp()[:, None]
    point = torch.einsum("nik,nij,nhwj->nhwk", screen_from_own, dilated.inverse(), offsets)
    return Layers(alpha, centres[:, 2, None, None].expand_as(alpha), shortest_axes, point)


def _within_guard_band(centres: Tensor, camera: Camera) -> Tensor:
    """The nearest points, at the same depths, that project into the image grown by 15 % on each side."""
    size = torch.tensor([camera.width, camera.height], dtype=torch.float64)
    return rays(project(centres, camera).clamp(-0.15 * size, 1.15 * size), camera) * centres[:, 2:]
