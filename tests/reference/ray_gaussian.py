"""The Gaussian of GOF: filtered in space, and taken where it peaks along each pixel's ray."""

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import in_camera, lens, projection_jacobians, rays
from tests.reference.layers import MIN_ALPHA, Layers, near

NEAREST_PEAK = 0.01


def layers(options, fields: dict[str, Tensor], camera: Camera, pixels: Tensor) -> Layers:
    """`pixels` [N, H, W, 2] is where each splat is sampled."""
    centres, axes = in_camera(fields, camera)
    bare = fields["log_scales"].exp()
    scales = (bare**2 + fields["log_filters"].detach().exp() ** 2).sqrt()
    opacities = fields["opacity_logits"][:, 0].sigmoid() * (bare / scales).prod(dim=1)

    factors = axes * scales[:, None]
    pixel_sides = torch.nn.functional.pad(centres[:, 2:] / lens(camera)[0], (0, 1))
    sharp = factors @ factors.mT
    covariances = sharp + options.dilation * torch.diag_embed(pixel_sides**2)
    if options.antialias:
        jacobians = projection_jacobians(centres, camera)
        before, after = ((jacobians @ each @ jacobians.mT).det() for each in (sharp, covariances))
        opacities = opacities * (before / after).sqrt()

    precisions, directions = covariances.inverse(), rays(pixels, camera)
    bent = torch.einsum("nij,nhwj->nhwi", precisions, directions)
    depth = torch.einsum("nhwi,ni->nhw", bent, centres) / (bent * directions).sum(dim=3)
    offsets = depth[..., None] * directions - centres[:, None, None]
    pulls = torch.einsum("nij,nhwj->nhwi", precisions, offsets)
    alpha = opacities[:, None, None] * torch.exp(-(offsets * pulls).sum(dim=3) / 2)
    ratio = depth / centres[:, 2, None, None]
    return Layers(
        torch.where(ratio > NEAREST_PEAK, alpha, 0.0),
        depth,
        -torch.nn.functional.normalize(bent, dim=3),
        torch.einsum("nij,nhwi->nhwj", factors, pulls),
        borderline=near(ratio, NEAREST_PEAK, 1e-3) & (alpha > MIN_ALPHA),
    )
