"""The Fourier surfel: a ray meets its plane, and a power window falls to zero at the outline."""

import torch
from torch import Tensor

from impasto.camera import Camera
from tests.reference.geometry import dilated, in_camera, rays
from tests.reference.layers import MIN_ALPHA, Layers, near

BETA, GAMMA = 3.0, 0.5


def layers(options, fields: dict[str, Tensor], camera: Camera, pixels: Tensor) -> Layers:
    """`pixels` [N, H, W, 2] is where each splat is sampled."""
    centres, axes = in_camera(fields, camera)
    opacity, radius = fields["opacity_logits"][..., None].sigmoid(), fields["log_radii"][..., None].exp()  # [N, 1, 1]
    sigma = (0.01 + fields["log_sigmas"][..., None].exp()).clamp(max=10)
    coefficients = _series(options, fields, radius[:, 0] * camera.fx / centres[:, 2:])
    power = 2 if options.dome else 1

    tangents = axes[:, :, :2] * (fields["log_aspects"] * torch.tensor([1, -1])).exp()[:, None]
    if options.dilation:
        # Half the mean of rho² under the window, on the disc of equal area.
        moment = 1 / (sigma + 2) if options.dome else 6 / ((sigma + 3) * (sigma + 4))
        window_variance = (radius * _norm(coefficients)[..., None]) ** 2 * moment / 2
        tangents, area_gain = dilated(tangents, centres, options.dilation / window_variance, camera)
        if options.antialias:
            opacity = opacity / area_gain
    u, v, depth = _intersect(centres, tangents, rays(pixels, camera))
    hit, point = depth > 0, 2.5 * torch.stack([u, v], dim=3) / radius[..., None]
    inset = _inset(u, v, radius, coefficients, power)

    # Value and slope by sigma come from the hard window; its slope by the inset is attached separately.
    inside = hit & (inset > 0)
    window = torch.where(inside, torch.where(inside, inset.detach(), 1.0) ** sigma, 0.0)
    if not options.margin:
        slope = sigma * window / inset.clamp(min=1e-3)  # the true one, but kept finite at a hard edge
        alpha = opacity * (window + slope.detach() * _gradient_only(inset))
        return Layers(alpha, depth, axes[:, :, 2], point, borderline=_on_hard_edge(inset, sigma))

    alpha = opacity * (window + _gradient_only(_surrogate(inset, sigma.detach())))
    fed_radius = radius if options.outside_feeds_radius else radius.detach()
    routed = _inset(u.detach(), v.detach(), fed_radius, coefficients, power)
    reached = hit & (inset > -options.margin) & (opacity > MIN_ALPHA)
    ghost = torch.where(reached, opacity.detach() * _gradient_only(_surrogate(routed, sigma.detach())), 0.0)
    borderline = _on_hard_edge(inset, sigma) | near(inset, -options.margin)
    return Layers(alpha, depth, axes[:, :, 2], point, ghost, borderline, reached)


def _series(options, fields: dict[str, Tensor], radius_in_pixels: Tensor) -> Tensor:
    """The complex coefficients [N, K] that are drawn. The sum of their squares is the area over pi R²."""
    if options.cartesian:
        higher = fields["terms"][:, 0::2] + 1j * fields["terms"][:, 1::2]
        whole = torch.cat([torch.ones_like(higher[:, :1]), higher], dim=1)
        whole = whole / _norm(whole)
    else:
        whole = fields["amplitudes"] ** 2 / _norm(fields["amplitudes"]) ** 2 * torch.exp(1j * fields["phases"])
    kept = whole[:, : options.frequencies]
    if options.pixels_per_frequency:
        level, k = radius_in_pixels * _norm(whole) / options.pixels_per_frequency, torch.arange(options.frequencies)
        kept = kept * torch.where(k == 0, 1.0, (level.detach() - k).clamp(0, 1))
    return kept * _norm(whole) / _norm(kept) if options.keep_area else kept


def _norm(rows: Tensor) -> Tensor:
    return rows.norm(dim=1, keepdim=True)


def _intersect(centres: Tensor, tangents: Tensor, directions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(u, v, depth), each [N, H, W], such that centre + u t_u + v t_v = depth * direction."""
    normals = torch.linalg.cross(tangents[:, :, 0], tangents[:, :, 1])
    depth = (normals * centres).sum(dim=1)[:, None, None] / torch.einsum("ni,nhwi->nhw", normals, directions)
    offsets = depth[..., None] * directions - centres[:, None, None]
    u, v = torch.einsum("nki,nhwi->knhw", torch.linalg.solve(tangents.mT @ tangents, tangents.mT), offsets)
    return u, v, depth


def _inset(u: Tensor, v: Tensor, radius: Tensor, coefficients: Tensor, power: int) -> Tensor:
    """1 - (rho / r(theta))^power."""
    waves = torch.exp(1j * torch.atan2(v, u)[..., None] * torch.arange(coefficients.shape[1]))
    outline = radius * torch.einsum("nk,nhwk->nhw", coefficients, waves).abs().clamp(min=1e-3)
    return 1 - (torch.hypot(u, v) / outline) ** power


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
