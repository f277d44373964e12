"""Images as kernels want them: one plane a channel, inside a border of zeros, so that no access needs a mask."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from impasto.lanes import Number, Value

BORDER = 6  # rows above and below; a filter may reach 5 pixels in any direction
_SIDE_MULTIPLE = 32  # whole bins and whole strips on every target
_GAP = 16  # columns between the end of one row and the start of the next


class Canvas(NamedTuple):
    """Outside a lane program these are a tensor and integers; inside, a buffer and uniform values.

    Whatever writes to a canvas writes zeros beyond the image.
    """

    data: Any  # [channels, rows, stride]
    width: Any
    height: Any
    stride: Any
    plane: Any  # elements in a channel

    @classmethod
    def zeros(
        cls, channels: int, width: int, height: int, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> "Canvas":
        stride = -(-width // _SIDE_MULTIPLE) * _SIDE_MULTIPLE + _GAP
        rows = -(-height // _SIDE_MULTIPLE) * _SIDE_MULTIPLE + 2 * BORDER
        return cls(
            torch.zeros(channels, rows, stride, dtype=dtype, device=device), width, height, stride, rows * stride
        )

    @classmethod
    def of(cls, image: Tensor) -> "Canvas":
        """From [H, W, C]."""
        height, width, channels = image.shape
        canvas = cls.zeros(channels, width, height, image.device, image.dtype)
        canvas.pixels(range(channels)).copy_(image)
        return canvas

    def pixels(self, channels: range) -> Tensor:
        """A view of shape [H, W, C]."""
        planes: Tensor = self.data[channels.start : channels.stop, BORDER : BORDER + self.height, : self.width]
        return planes.permute(1, 2, 0)

    def at(self, channel: Number, x: Number, y: Number) -> Value:
        """In a lane program, the index of a pixel."""
        index: Value = self.plane * channel + self.stride * (y + BORDER) + x
        return index
