"""The opacity field of GOF, with every splat tried at every point."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from impasto.camera import Camera
from tests.reference import ray_gaussian, texture
from tests.reference.geometry import in_camera, lens, project
from tests.reference.layers import MIN_ALPHA, Layers, near
from tests.reference.rendering import MAX_ALPHA, NEAR, render


def light(
    primitive, fields: dict[str, Tensor], camera: Camera, points: Tensor, painter=None, tensors=None
) -> tuple[Tensor, Tensor]:
    """1 - O_v at points [P, 3], or NaN outside the view; and where rounding may decide a branch."""
    fields, pose = {name: field.double() for name, field in fields.items()}, torch.from_numpy(camera.cam_from_world)
    points = points.double() @ pose[:3, :3].T + pose[:3, 3]
    pixels, (centres, axes) = project(points, camera), in_camera(fields, camera)
    peaks = ray_gaussian.layers(primitive, fields, camera, pixels.expand(len(centres), 1, -1, 2))

    scales = (fields["log_scales"].exp() ** 2 + fields["log_filters"].exp() ** 2).sqrt()
    factors, pixel_sides = axes * scales[:, None], pad(centres[:, 2:] / lens(camera)[0], (0, 1))
    precisions = (factors @ factors.mT + primitive.dilation * torch.diag_embed(pixel_sides**2)).inverse()

    def falloff_at(depths: Tensor) -> tuple[Tensor, Tensor]:
        """The exponent at depths [N, 1, P] along the rays, and the places in deviations along the splats' axes."""
        offsets = points * (depths / points[:, 2])[..., None] - centres[:, None, None]
        pulls = torch.einsum("nij,nhwj->nhwi", precisions, offsets)
        return (offsets * pulls).sum(dim=3) / 2, torch.einsum("nij,nhwi->nhwj", factors, pulls)

    fall, own = falloff_at(peaks.depth.minimum(points[:, 2]))
    alpha = peaks.alpha * torch.exp(falloff_at(peaks.depth)[0] - fall) * (centres[:, 2, None, None] > NEAR)
    layers = Layers(alpha, peaks.depth, peaks.normal, own, borderline=peaks.borderline | near(alpha, MIN_ALPHA, 1e-3))
    if painter:
        planes = texture.planes(painter, {name: part.double() for name, part in tensors.items()}, fields, camera, 0.0)
        weights, order = render(primitive, fields, camera).weights, centres[:, 2].argsort(stable=True)
        strength = texture.strength(painter, fields, weights, 1 + weights - weights[order].cumsum(0)[order.argsort()])
        layers, _ = texture.painted(painter, planes * strength[:, None, None, None, None], fields, layers, 0 * own)

    lights = (1 - torch.where(layers.alpha > MIN_ALPHA, layers.alpha.clamp(max=MAX_ALPHA), 0.0)).prod(dim=0)[0]
    is_seen = (points[:, 2] > NEAR) & ((pixels >= 0) & (pixels < torch.tensor([camera.width, camera.height]))).all(1)
    return torch.where(is_seen, lights, torch.nan), layers.borderline.any(dim=0)[0]
