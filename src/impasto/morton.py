"""An order in which neighbours in a list are mostly neighbours in space."""

import torch
from torch import Tensor


def morton_order(points: Tensor) -> Tensor:
    # Squashed, so that the cells are fine near the cameras and a far background still fits.
    cells = ((points / (1 + points.abs())).nan_to_num() * 511.5 + 512).int().clamp(0, 1023)
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        cells = (cells | cells << shift) & mask
    return torch.argsort(cells[:, 0] | cells[:, 1] << 1 | cells[:, 2] << 2, stable=True)
