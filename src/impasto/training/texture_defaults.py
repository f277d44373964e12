"""The texture that a recipe gets, sized for the primitive and the device."""

from dataclasses import replace

import torch

from impasto.errors import ImpastoError
from impasto.textures import PAINTERS
from impasto.training.recipe import Recipe
from impasto.training.settings import override
from impasto.training.texturing import Texturing

TEXTURES = "none", *PAINTERS

# The classes' own defaults are the paper's.
_OURS = {
    "texture.planes": 1,
    "texture.reach": 2.0,
    "texture.extends": True,
    "texture.least_weight": 0.3,
    "texturing.decoder_rate": 3e-3,
    "texturing.texel_rate": 1e-2,
    "texturing.final_share": 0.05,
    "texturing.sparsity": 0.001,
}
_NETWORKS = {
    "cpu": {"texture.width": 48, "texture.grid": 256},
    "cuda": {"texture.width": 64},
}
_PUBLISHED_NETWORK = {"texture.contracted": False}


def textured(recipe: Recipe, texture: str, device: torch.device, paper: bool) -> Recipe:
    if texture not in TEXTURES:
        raise ImpastoError(f"There is no texture '{texture}'. Choose one of: {', '.join(TEXTURES)}.")
    if texture == "none":
        return recipe
    painter = PAINTERS[texture](planes=3 if recipe.primitive.own_from_local_size else 1)
    network = (_PUBLISHED_NETWORK if paper else _NETWORKS[device.type]) if texture == "neural" else {}
    return override(replace(recipe, texture=painter, texturing=Texturing()), {**({} if paper else _OURS), **network})
