"""Colour from spherical harmonics, with the basis as the standard splat PLY tabulates it."""

import torch
from torch import Tensor


def colours(dc: Tensor, rest: Tensor, sight_lines: Tensor) -> Tensor:
    """[N, 3], from coefficients [N, 3] and [N, 3 (bands - 1)] and the vectors [N, 3] from the camera to the splats."""
    coefficients = torch.cat([dc, rest], dim=1).unflatten(1, (-1, 3))
    used = basis(sight_lines / sight_lines.norm(dim=1, keepdim=True))[:, : coefficients.shape[1]]
    return (0.5 + torch.einsum("nb,nbc->nc", used, coefficients)).clamp(min=0)


def basis(directions: Tensor) -> Tensor:
    """[N, 16]"""
    x, y, z = directions.unbind(1)
    functions = [
        0.2820947918 * torch.ones_like(x),
        -0.4886025119 * y,
        0.4886025119 * z,
        -0.4886025119 * x,
        1.0925484306 * x * y,
        -1.0925484306 * y * z,
        0.3153915653 * (3 * z**2 - 1),
        -1.0925484306 * x * z,
        0.5462742153 * (x**2 - y**2),
        -0.5900435899 * y * (3 * x**2 - y**2),
        2.8906114426 * x * y * z,
        -0.4570457995 * y * (5 * z**2 - 1),
        0.3731763326 * z * (5 * z**2 - 3),
        -0.4570457995 * x * (5 * z**2 - 1),
        1.4453057213 * z * (x**2 - y**2),
        -0.5900435899 * x * (x**2 - 3 * y**2),
    ]
    return torch.stack(functions, dim=1)
