"""Drawing parents and their children with the renderer, each family in its own cell of a contact sheet."""

import math

import numpy as np
import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.model import Model
from impasto.primitives import FourierSurfel
from impasto.primitives.base import MIN_ALPHA
from impasto.rendering import render
from impasto.training.densify.lobes.shapes import Shapes

_SHEET_PIXELS = 1 << 19  # bounds the memory, and keeps a sheet in the cache


def drawn_families(parents: Shapes, children: Shapes, families: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Alpha [N, side, side] of each parent, and of its children together. `families` [M] are rows of `parents`."""
    with torch.no_grad():
        reaches = _reaches(parents).scatter_reduce(0, families[:, None], _reaches(children), "amax")
    units, cells = 0.5 / reaches, torch.arange(len(reaches), device=reaches.device)
    return _sheet(parents, cells, units, side), _sheet(children, families, units, side)


def relative_errors(parents: Shapes, children: Shapes, families: Tensor, side: int) -> Tensor:
    """[N] of |children's alpha - parent's| / |parent's| in the L2 norm, for ascending `families`."""
    errors, count = [parents.log_sigmas.new_empty(0)], _SHEET_PIXELS // side**2
    for first in range(0, len(parents.terms), count):
        rows = (families >= first) & (families < first + count)
        sheet = parents.take(slice(first, first + count)), children.take(rows), families[rows] - first
        errors.append(mismatch(*drawn_families(*sheet, side)))
    return torch.cat(errors)


def mismatch(wanted: Tensor, drawn: Tensor) -> Tensor:
    """[N] relative L2 errors of images [N, H, W]."""
    errors: Tensor = torch.linalg.vector_norm(drawn - wanted, dim=(1, 2)) / torch.linalg.vector_norm(wanted, dim=(1, 2))
    return errors


def _reaches(shapes: Shapes) -> Tensor:
    """[N, 1]: nothing is drawn further than this from the origin along either axis."""
    faint_insets = (MIN_ALPHA / shapes.opacity_logits.sigmoid()).clamp(max=1) ** (1 / shapes.sigmas)
    visible_shares = (1 - faint_insets).sqrt() if shapes.dome else 1 - faint_insets
    offsets = shapes.centres.real.abs().maximum(shapes.centres.imag.abs())
    return offsets + shapes.terms.abs().sum(1, keepdim=True) * visible_shares


def _sheet(shapes: Shapes, cells: Tensor, units: Tensor, side: int) -> Tensor:
    """Cells are 1 wide, at depth 1. A length of 1 in a shape's plane takes its cell's `units` of that."""
    count, own_units = len(units), units[cells]
    across = math.isqrt(count)
    down = math.ceil(count / across)
    places = torch.stack([cells % across, cells // across], dim=1) + 0.5
    places = places + torch.view_as_real(shapes.centres[:, 0]) * own_units
    blank = places.new_zeros(len(cells), 4)
    fields = shapes.fields(own_units) | {
        "means": torch.nn.functional.pad(places, (0, 1), value=1.0),
        "quats": torch.nn.functional.pad(blank[:, :3], (1, 0), value=1.0),
        "log_aspects": blank[:, :1],
        "sh_dc": blank[:, :3],
        "sh_rest": blank[:, :0],
    }
    camera = Camera(across * side, down * side, side, side, 0.0, 0.0, np.eye(4))
    surfel = FourierSurfel(dilation=0.0, dome=shapes.dome)
    alpha = render(Model.from_fields(surfel, fields), camera, outputs=["alpha"]).alpha
    return alpha.view(down, side, across, side).transpose(1, 2).flatten(0, 1)[:count]
