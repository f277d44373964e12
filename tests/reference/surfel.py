"""The Gaussian surfel of 2DGS: the pixel's two planes, carried into the surfel's own, meet in the point (u, v)."""

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import dilated, in_camera, project
from tests.reference.layers import MIN_ALPHA, Layers, near


def layers(options, fields: dict[str, Tensor], camera: Camera, pixels: Tensor) -> Layers:
    """`pixels` [N, H, W, 2] is where each splat is sampled."""
    centres, axes = in_camera(fields, camera)
    opacity, tangents = (
        fields["opacity_logits"][..., None].sigmoid(),
        axes[:, :, :2] * fields["log_scales"].exp()[:, None],
    )
    if options.dilation:
        tangents, area_gain = dilated(tangents, centres, torch.full_like(opacity, options.dilation), camera)
        if options.antialias:
            opacity = opacity / area_gain

    intrinsics = centres.new_tensor([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    m0, m1, m2 = (intrinsics @ torch.cat([tangents, centres[..., None]], dim=2))[:, None, None].unbind(3)
    crossing = torch.linalg.cross(pixels[..., :1] * m2 - m0, pixels[..., 1:] * m2 - m1)
    point = crossing / crossing[..., 2:]  # (u, v, 1)
    depth = (m2 * point).sum(dim=3)
    squared = torch.where(depth > 0, point[..., :2].square().sum(dim=3), torch.inf)
    if not options.low_pass:
        return Layers(opacity * torch.exp(-squared / 2), depth, axes[:, :, 2], point[..., :2])

    # The filter lies about the projected centre, and has that centre's depth.
    filtered = 2 * (pixels - project(centres, camera)[:, None, None]).square().sum(dim=3)
    alpha = opacity * torch.exp(-torch.minimum(squared, filtered) / 2)
    depth = torch.where(squared < filtered, depth, centres[:, 2, None, None])
    borderline = near(squared / filtered, 1.0) & (alpha > MIN_ALPHA)
    return Layers(alpha, depth, axes[:, :, 2], point[..., :2], borderline=borderline)
