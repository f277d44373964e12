"""The texture that a recipe gets, sized for the primitive and the device."""

from dataclasses import replace

import torch

from impasto.errors import ImpastoError
from impasto.textures import PAINTERS
from impasto.training.recipe import Recipe
from impasto.training.settings import override
from impasto.training.texturing import Texturing

TEXTURES = "none", *PAINTERS

# The classes' own defaults are the paper's, but for this.
_PUBLISHED: dict[str, dict[str, object]] = {"neural": {"texture.contracted": False}, "per-primitive": {}}
_OURS: dict[str, object] = {
    "texture.reach": 1.6,
    "texture.extends": True,
    "texture.least_weight": 0.3,
    "texturing.attached_from": 0.5,
    "texturing.texel_rate": 0.02,
    "texturing.final_share": 0.05,
    "texturing.sparsity": 0.001,
}
_NETWORKS = {"cpu": {"texture.width": 48, "texture.depth": 1}, "cuda": {"texture.width": 64, "texture.depth": 1}}
_MOST_WITH_OWN_TEXELS = 500_000  # splats, unless more are asked for: each then takes about 8 kB to train
_BY_PLANES: dict[int, dict[str, object]] = {
    3: {"texture.gain": 3.0},
    1: {"texture.gain": 2.0, "texture.rim": 0.4, "texturing.texel_rate": 0.01},
}


def textured(recipe: Recipe, texture: str, device: torch.device, paper: bool) -> Recipe:
    if texture not in TEXTURES:
        raise ImpastoError(f"There is no texture '{texture}'. Choose one of: {', '.join(TEXTURES)}.")
    if texture == "none":
        return recipe
    planes = 3 if recipe.primitive.own_from_local_size else 1
    recipe = replace(recipe, texture=PAINTERS[texture](planes=planes), texturing=Texturing())
    if recipe.texture and recipe.texture.follows_splats:
        recipe = replace(recipe, budget=min(recipe.budget, _MOST_WITH_OWN_TEXELS))
    if paper:
        return override(recipe, _PUBLISHED[texture])
    sized = _NETWORKS[device.type] if texture == "neural" else {"texture.gain": 1.0}
    return override(recipe, _OURS | _BY_PLANES[planes] | sized)
