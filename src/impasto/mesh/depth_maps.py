"""What a model looks like from its cameras. Fusion needs nothing else, so every kind of splat has a mesh."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.capture import View
from impasto.errors import ImpastoError
from impasto.metrics import to_bytes
from impasto.model import Model
from impasto.rendering import render

_MIN_ALPHA = 0.5
_MOST_KEPT_PIXELS = 1 << 27  # at 8 bytes each


class DepthMap(NamedTuple):
    """One view, in the model's own frame."""

    camera: Camera
    nearness: Tensor  # [H, W]: 1 / z, which is linear across a plane; 0 in a pixel that is to be ignored
    colours: Tensor  # [H, W] int32: red, green and blue in the three lowest bytes


@dataclass(frozen=True)
class DepthMaps:
    """May be gone through many times. It keeps as many views as fit its memory, and draws the rest again."""

    model: Model
    views: Sequence[View | Camera]
    max_depth: float | None = None  # in the capture's units
    _kept: list[DepthMap] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if any(min(camera.width, camera.height) < 2 for camera in map(camera_of, self.views)):
            raise ImpastoError("Meshing needs views of at least 2 x 2 pixels. Use a smaller --downscale.")

    @property
    def pixels(self) -> int:
        return sum(camera.width * camera.height for camera in map(camera_of, self.views))

    def __iter__(self) -> Iterator[DepthMap]:
        pixels = 0
        for index, view in enumerate(self.views):
            depth_map = self._kept[index] if index < len(self._kept) else self._draw(view)
            pixels += depth_map.nearness.numel()
            if index == len(self._kept) and pixels <= _MOST_KEPT_PIXELS:
                self._kept.append(depth_map)
            yield depth_map

    def once(self) -> Iterator[DepthMap]:
        """For a single pass, which need keep nothing."""
        return map(self._draw, self.views)

    @torch.no_grad()
    def _draw(self, view: View | Camera) -> DepthMap:
        camera, frame = camera_of(view), self.model.frame
        drawn = render(self.model, camera, outputs=["rgb", "alpha", "median_depth"])
        is_surface = (drawn.alpha >= _MIN_ALPHA) & (drawn.median_depth > 0)
        if self.max_depth is not None:
            is_surface &= drawn.median_depth <= self.max_depth
        if (mask := mask_of(view)) is not None:
            is_surface &= mask.to(is_surface.device)
        nearness = torch.where(is_surface, frame.scale / drawn.median_depth, 0.0)
        red, green, blue = to_bytes(drawn.rgb).int().unbind(2)
        return DepthMap(frame.own_camera(camera), nearness.contiguous(), (red | green << 8 | blue << 16).contiguous())


def camera_of(view: View | Camera) -> Camera:
    return view.camera if isinstance(view, View) else view


def mask_of(view: View | Camera) -> Tensor | None:
    """[H, W]: the pixels that show the object, if the view says which."""
    mask = view.mask() if isinstance(view, View) else None
    return None if mask is None else torch.from_numpy(mask)
