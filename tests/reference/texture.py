"""Neural Texture Splatting with every plane built, and sampled by torch's own `grid_sample`."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, linear, normalize

from impasto.camera import Camera
from tests.reference.harmonics import basis
from tests.reference.layers import MIN_ALPHA, Layers, near

PAIRS = [0, 1], [1, 2], [2, 0]
FIELDS = {"colour": (3, 1.0), "alpha": (1, 0.2)}  # channels and range


def planes(painter, tensors: dict[str, Tensor], fields: dict[str, Tensor], camera: Camera, time: float) -> Tensor:
    """[N, 4, planes, side, side] offsets of red, green, blue and alpha."""
    count, built = len(fields["means"]), []
    for name, (channels, reach) in FIELDS.items():
        if name == "alpha" and not painter.alpha:
            built.append(torch.zeros_like(built[0][:, :1]))
            break
        shape = (channels, painter.planes, 2 if painter.factored else painter.side, painter.side)
        shape = torch.Size(shape if painter.planes else (channels, 1, 1, 1))
        if painter.name == "neural":
            raw = _decoded(painter, name, tensors, fields["means"].detach(), camera, time, shape.numel())
        else:
            raw = tensors[f"{name}.texels"][:, : shape.numel()]
        texels = raw.tanh().view(count, *shape)
        is_factored = painter.factored and painter.planes
        built.append(
            painter.gain * reach * (texels[..., 0, :, None] * texels[..., 1, None, :] if is_factored else texels)
        )
    return torch.cat(built, dim=1)


def sparsity(built: Tensor) -> Tensor:
    return built[:, :3].abs().mean() + built[:, 3].abs().mean()


def _decoded(painter, name: str, tensors, means: Tensor, camera: Camera, time: float, size: int) -> Tensor:
    position = (means - tensors["box"][0].detach()) / tensors["box"][1].detach()
    if painter.contracted:
        norm = position.abs().amax(dim=1, keepdim=True)
        position = torch.where(norm <= 1, 0.7 * position, (1 - 0.3 / norm) * position / norm)
    position = position.clamp(-1, 1)
    places = torch.stack([position[:, pair] for pair in PAIRS])[:, None]
    features = grid_sample(tensors[f"{name}.planes"].permute(0, 3, 1, 2), places, align_corners=True)

    direction, is_colour = normalize(means - torch.from_numpy(camera.position)), name == "colour"
    inputs = [features.flatten(0, 2).T, position]
    inputs += _encoded(direction, 2) if painter.view and is_colour else []
    inputs += _encoded(means.new_full((len(means), 1), time), 3) if painter.time else []
    x, rest, has_harmonics = torch.cat(inputs, dim=1), tensors[f"{name}.decoder"], painter.harmonics and is_colour
    for layer, outputs in enumerate([*[painter.width] * painter.depth, 48 if has_harmonics else size]):
        weights, biases, rest = rest.tensor_split([outputs * x.shape[1], outputs * (x.shape[1] + 1)])
        x = linear(x, weights.view(outputs, -1), biases)
        if layer < painter.depth:
            x = x.relu() if is_colour else torch.sin((1 if layer else 15) * x)
    assert not len(rest)
    return torch.einsum("nb,nbc->nc", basis(direction), x.view(-1, 16, 3)) if has_harmonics else x


def _encoded(x: Tensor, octaves: int) -> list[Tensor]:
    return [x, *(wave(2**octave * x) for octave in range(octaves) for wave in (torch.sin, torch.cos))]


def strength(painter, fields: dict[str, Tensor], weights: Tensor, light: Tensor) -> Tensor:
    """[N], from how the splats blend with no texture. The last tenth of a ray's light does not count."""
    counted = ((light - 0.1).relu() - (light - weights - 0.1).relu()).sum(dim=(1, 2))
    fade = (counted / painter.least_weight - 1).clamp(0, 1) if painter.least_weight else 1.0
    return (fade * (fields["opacity_logits"][:, 0].sigmoid() > painter.least_opacity).double()).detach()


def painted(painter, built: Tensor, fields: dict[str, Tensor], layers: Layers, rgb: Tensor) -> tuple[Layers, Tensor]:
    """The layers and their colours [N, H, W, 3] with the texture added."""
    point = (layers.point.detach() / painter.reach).nan_to_num().clamp(-9, 9)
    if painter.planes == 1 and point.shape[3] == 3:
        longest = fields["log_scales"].argsort(dim=1, stable=True)[:, 1:].sort(dim=1).values
        point = point.gather(3, longest[:, None, None].expand(*point.shape[:3], 2))
    offsets, on_edge = 0, torch.zeros_like(layers.alpha, dtype=torch.bool)
    for plane, pair in zip(built.unbind(dim=2), PAIRS, strict=False):
        places = point[..., pair]
        values = grid_sample(plane.mT, places, padding_mode="border", align_corners=True).permute(0, 2, 3, 1)
        if painter.planes and not painter.extends:
            values = values * (places.abs() <= 1).all(dim=3, keepdim=True)
            on_edge |= near(places.abs(), 1.0).any(dim=3)
        offsets = offsets + values / built.shape[2]

    counts = layers.alpha > MIN_ALPHA
    fading = (layers.alpha / painter.rim).clamp(max=1) if painter.rim else 1.0
    alpha = layers.alpha + torch.where(counts, offsets[..., 3] * fading, 0.0)
    ghost = None if layers.ghost is None else torch.where(counts, 0.0, layers.ghost)
    borderline = near(layers.alpha, MIN_ALPHA) | (counts & (on_edge | near(alpha, MIN_ALPHA, 1e-3)))
    borderline |= False if layers.borderline is None else layers.borderline
    return replace(layers, alpha=alpha, ghost=ghost, borderline=borderline), (rgb + offsets[..., :3]).relu()
