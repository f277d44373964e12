"""Training a texture beside the splats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from impasto.textures import Painter, Texture
from impasto.textures.painting import Painting
from impasto.training.adam import Adam
from impasto.training.clock import Clock


@dataclass(frozen=True)
class Texturing:
    """When and how fast a texture learns."""

    attached_from: float = 1 / 6  # of the run
    decoder_rate: float = 1e-3
    texel_rate: float = 1e-3  # of the shared planes, or of each splat's own texels
    final_share: float = 1.0  # the rates fall linearly to this share
    sparsity: float = 0.01

    def rates_at(self, clock: Clock) -> dict[str, float]:
        """By the ending of a tensor's name."""
        first = max(self.attached_from, clock.begin)
        done = (clock.progress - first) / max(1 - first, 1e-9)
        share = 1 + (self.final_share - 1) * max(done, 0.0)
        return {"decoder": self.decoder_rate * share, **dict.fromkeys(["planes", "texels"], self.texel_rate * share)}


class TextureFit:
    """A texture with its optimiser. `state` is what `state()` gave, or just the tensors."""

    def __init__(self, painter: Painter, state: Mapping[str, Tensor], device: torch.device, plain_adam: bool) -> None:
        self._painter, self._updates = painter, int(state.get("updates", 0))
        self._adam = Adam({name: state[name] for name in painter.shapes(0)}, device, plain_adam)
        for name, moments in self._adam.moments.items():
            if f"{name}.moments" in state:
                moments.copy_(state[f"{name}.moments"])

    @property
    def texture(self) -> Texture:
        return Texture(self._painter, dict(self._adam.values))

    def update(self, painting: Painting, d_texels: Sequence[Tensor], texturing: Texturing, clock: Clock) -> None:
        painting.pull_back(d_texels, self._adam.gradients, texturing.sparsity)
        self._updates += 1
        rates, endings = texturing.rates_at(clock), {name: name.split(".")[-1] for name in self._adam.values}
        self._adam.step({name: rates[ending] for name, ending in endings.items() if ending in rates}, self._updates)

    def follow(self, rows: Tensor, inherits: Tensor) -> None:
        """Called when the splats become these rows of themselves."""
        if self._painter.follows_splats:
            self._adam.take(rows, inherits)

    def state(self) -> dict[str, Tensor]:
        moments = {f"{name}.moments": part for name, part in self._adam.moments.items()}
        return self._adam.values | moments | {"updates": torch.tensor(self._updates)}
