"""Sorting and blending layers into every output."""

from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference import fourier, gaussian, ray_gaussian, surfel, texture
from tests.reference.geometry import in_camera, pixel_centres
from tests.reference.harmonics import colours
from tests.reference.layers import MIN_ALPHA, near

NEAR, MAX_ALPHA, MIN_LIGHT = 0.02, 0.99, 1e-4
# A new primitive adds its reference here.
LAYERS = {
    "gaussian": gaussian.layers,
    "ray-gaussian": ray_gaussian.layers,
    "surfel": surfel.layers,
    "fourier": fourier.layers,
}


@dataclass(frozen=True)
class Reference:
    outputs: dict[str, Tensor]
    weights: Tensor  # [N, H, W], in the order of the fields
    borderline: Tensor  # [H, W]: where rounding may decide a branch, so that float32 has no one right answer


def render(
    primitive,
    fields: dict[str, Tensor],
    camera: Camera,
    background: tuple[float, float, float] = (0.0, 0.0, 0.0),
    slides: Tensor | None = None,
    painter=None,
    tensors: dict[str, Tensor] | None = None,
    time: float = 0.0,
    distortion_moves_weights: bool = True,
) -> Reference:
    """Only the name and the options of `primitive` and `painter` are read. `tensors` are the painter's.

    `slides` [N, H, W, 2] moves each splat across the screen for one pixel, to tell that pixel's share of a gradient.
    """
    fields = {name: field.double() for name, field in fields.items()}
    if slides is None:
        slides = torch.zeros(len(fields["means"]), camera.height, camera.width, 2, dtype=torch.float64)
    planes = painter and texture.planes(painter, tensors, fields, camera, time)
    centres, _ = in_camera(fields, camera)
    order = centres[:, 2].argsort(stable=True)
    order = order[centres[order, 2] > NEAR]
    fields, centres = {name: field[order] for name, field in fields.items()}, centres[order]

    layers = LAYERS[primitive.name](primitive, fields, camera, pixel_centres(camera) - slides[order])
    rgb = colours(fields["sh_dc"], fields["sh_rest"], fields["means"] - torch.from_numpy(camera.position))
    rgb = rgb[:, None, None].expand(*layers.alpha.shape, 3)
    if painter:
        strength = texture.strength(painter, fields, *_blend(_drawn(layers.alpha)))
        layers, rgb = texture.painted(painter, planes[order] * strength[:, None, None, None, None], fields, layers, rgb)
    drawn = layers.alpha > MIN_ALPHA
    alpha = _drawn(layers.alpha)
    weights, light = _blend(alpha)
    # Where a splat is not drawn, only colour and cover may pull at it.
    cover = weights if layers.ghost is None else _blend(torch.where(drawn, alpha, layers.ghost))[0]

    behind = (1 - cover.sum(dim=0))[..., None] * torch.tensor(background, dtype=torch.float64)
    normals = layers.normal
    if normals.dim() == 2:
        normals = -(normals * (normals * centres).sum(dim=1, keepdim=True).sign())[:, None, None]
    depth = torch.where(drawn, layers.depth, 1.0)
    outputs = {
        "rgb": (cover[..., None] * rgb).sum(dim=0) + behind,
        "alpha": cover.sum(dim=0),
        "depth": (weights * depth).sum(dim=0) / weights.sum(dim=0).clamp(min=1e-12),
        "median_depth": (_last(drawn & (light > 0.5)) * depth).sum(dim=0),
        "normal": (weights[..., None] * normals).sum(dim=0),
        "distortion": _distortion(weights if distortion_moves_weights else weights.detach(), 1 / depth),
    }

    borderline = near(layers.alpha, MIN_ALPHA) | near(layers.alpha, MAX_ALPHA, 1e-5)
    borderline |= near(light, 0.5) | near(light, MIN_LIGHT, 1e-3)
    if layers.borderline is not None:
        borderline |= layers.borderline
    unsorted_weights = torch.zeros_like(slides[..., 0]).index_copy(0, order, weights)
    return Reference(outputs, unsorted_weights, (borderline & (light > MIN_LIGHT / 2)).any(dim=0))


def _drawn(alpha: Tensor) -> Tensor:
    return torch.where(alpha > MIN_ALPHA, alpha.clamp(max=MAX_ALPHA), 0.0)


def _blend(alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The weight of each layer, and the light that reaches it. The layer that ends a ray is still blended."""
    light = torch.cat([alpha.new_ones(1, *alpha.shape[1:]), 1 - alpha]).cumprod(dim=0)[:-1]
    return torch.where(light > MIN_LIGHT, alpha * light, 0.0), light


def _last(mask: Tensor) -> Tensor:
    """Of the layers that are true at a pixel, only the farthest."""
    return mask & (mask.cumsum(dim=0) == mask.sum(dim=0))


def _distortion(weights: Tensor, disparities: Tensor) -> Tensor:
    """Σ over pairs of w w' (m - m')², which is the total weight times the weighted scatter about the mean."""
    total = weights.sum(dim=0)
    mean = (weights * disparities).sum(dim=0) / total.clamp(min=1e-12)
    return total * (weights * (disparities - mean) ** 2).sum(dim=0)
