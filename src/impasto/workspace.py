"""Memory that is kept from frame to frame: fresh pages cost more than most kernels."""

import torch
from torch import Tensor

from impasto.canvas import Canvas


class Workspace:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._buffers: dict[str, Tensor] = {}
        self._canvases: dict[str, Canvas] = {}

    def buffer(self, name: str, size: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """`size` elements: zeros at first, and afterwards whatever was left there."""
        if name not in self._buffers or self._buffers[name].numel() < size:
            self._buffers.pop(name, None)
            self._buffers[name] = torch.zeros(size + size // 4 + 1, dtype=dtype, device=self.device)
        return self._buffers[name][:size]

    def canvas(self, name: str, channels: int, width: int, height: int) -> Canvas:
        canvas = self._canvases.get(name)
        if canvas is None or (canvas.width, canvas.height) != (width, height) or canvas.data.shape[0] < channels:
            canvas = self._canvases[name] = Canvas.zeros(channels, width, height, self.device)
        return canvas
