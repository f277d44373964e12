"""The Fourier surfel: a ray meets its plane, and a power window falls to zero at the outline."""

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import in_camera, lens, projection_jacobians, rays
from tests.reference.layers import MIN_ALPHA, Layers, near

BETA, GAMMA = 3.0, 0.5


def layers(options, fields: dict[str, Tensor], camera: Camera, pixels: Tensor) -> Layers:
    """`pixels` [N, H, W, 2] is where each splat is sampled."""
    centres, axes = in_camera(fields, camera)
    opacity, radius = fields["opacity_logits"][..., None].sigmoid(), fields["log_radii"][..., None].exp()  # [N, 1, 1]
    sigma = (0.01 + fields["log_sigmas"][..., None].exp()).clamp(max=10)
    coefficients, area_share = _series(fields, options.frequencies)

    tangents = axes[:, :, :2] * (fields["log_aspects"] * torch.tensor([1, -1])).exp()[:, None]
    if options.dilation:
        window_variance = 3 * radius**2 * area_share / ((sigma + 3) * (sigma + 4))
        tangents, area_gain = _dilated(tangents, centres, options.dilation / window_variance, camera)
        if options.antialias:
            opacity = opacity / area_gain
    u, v, depth = _intersect(centres, tangents, rays(pixels, camera))
    hit = depth > 0
    inset = _inset(u, v, radius, coefficients)

    # Value and slope by sigma come from the hard window; its slope by the inset is attached separately.
    inside = hit & (inset > 0)
    window = torch.where(inside, torch.where(inside, inset.detach(), 1.0) ** sigma, 0.0)
    if not options.margin:
        slope = sigma * window / inset.clamp(min=1e-3)  # the true one, but kept finite at a hard edge
        alpha = opacity * (window + slope.detach() * _gradient_only(inset))
        return Layers(alpha, depth, axes[:, :, 2], borderline=_on_hard_edge(inset, sigma))

    alpha = opacity * (window + _gradient_only(_surrogate(inset, sigma.detach())))
    fed_radius = radius if options.outside_feeds_radius else radius.detach()
    routed = _inset(u.detach(), v.detach(), fed_radius, coefficients)
    reached = hit & (inset > -options.margin) & (opacity > MIN_ALPHA)
    ghost = torch.where(reached, opacity.detach() * _gradient_only(_surrogate(routed, sigma.detach())), 0.0)
    return Layers(alpha, depth, axes[:, :, 2], ghost, _on_hard_edge(inset, sigma) | near(inset, -options.margin))


def _series(fields: dict[str, Tensor], frequencies: int) -> tuple[Tensor, Tensor]:
    """The first complex coefficients, grown to enclose the area of them all, and that area [N, 1, 1] over pi R²."""
    weights = fields["amplitudes"] ** 2 / (fields["amplitudes"] ** 2).sum(dim=1, keepdim=True)
    energy, kept_energy = ((part**2).sum(dim=1, keepdim=True) for part in (weights, weights[:, :frequencies]))
    coefficients = weights * torch.exp(1j * fields["phases"]) * (energy / kept_energy).sqrt()
    return coefficients[:, :frequencies], energy[..., None]


def _dilated(tangents: Tensor, centres: Tensor, amount: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Tangents [N, 3, 2] whose screen Jacobian J has J Jᵀ larger by `amount` I, and the gain in area [N, 1, 1].

    They change only parallel to the image, so the depth of every point of the plane is kept.
    """
    sharp = projection_jacobians(centres, camera) @ tangents
    left, stretches, right = torch.linalg.svd(sharp)
    dilated = left @ torch.diag_embed((stretches**2 + amount[:, 0]).sqrt()) @ right
    sideways = (dilated - sharp) * centres[:, 2, None, None] / lens(camera)[0][:, None]
    return tangents + torch.nn.functional.pad(sideways, (0, 0, 0, 1)), (dilated.det() / sharp.det())[:, None, None]


def _intersect(centres: Tensor, tangents: Tensor, directions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(u, v, depth), each [N, H, W], such that centre + u t_u + v t_v = depth * direction."""
    normals = torch.linalg.cross(tangents[:, :, 0], tangents[:, :, 1])
    depth = (normals * centres).sum(dim=1)[:, None, None] / torch.einsum("ni,nhwi->nhw", normals, directions)
    offsets = depth[..., None] * directions - centres[:, None, None]
    u, v = torch.einsum("nki,nhwi->knhw", torch.linalg.solve(tangents.mT @ tangents, tangents.mT), offsets)
    return u, v, depth


def _inset(u: Tensor, v: Tensor, radius: Tensor, coefficients: Tensor) -> Tensor:
    """1 - rho / r(theta)."""
    waves = torch.exp(1j * torch.atan2(v, u)[..., None] * torch.arange(coefficients.shape[1]))
    outline = radius * torch.einsum("nk,nhwk->nhw", coefficients, waves).abs().clamp(min=1e-3)
    return 1 - torch.hypot(u, v) / outline


def _surrogate(inset: Tensor, sigma: Tensor) -> Tensor:
    """The smooth window whose slope the straight-through gradient uses."""
    inset = inset.clamp(min=-20)  # far beyond any margin, the power's slope would be 0 times infinity
    step, softplus = torch.sigmoid(BETA * inset), torch.log1p(torch.exp(BETA * inset)) / BETA
    return step * softplus**sigma + GAMMA * step


def _gradient_only(values: Tensor) -> Tensor:
    return values - values.detach()


def _on_hard_edge(inset: Tensor, sigma: Tensor) -> Tensor:
    """Below sigma = 1 the window's slope has no bound, and magnifies the rounding of the inset."""
    return (sigma < 1) & (inset.abs() < 5e-4)
