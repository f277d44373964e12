"""Matrix products on sheets, by cuBLAS."""

import torch
from torch import Tensor

from impasto.workspace import Workspace


def transform(matrix: Tensor, bias: Tensor | None, sheet: Tensor, out: Tensor) -> None:
    """Write matrix @ item + bias for each item."""
    matrices = matrix.expand(len(sheet), -1, -1)
    if bias is None:
        torch.bmm(matrices, sheet, out=out)
    else:
        torch.baddbmm(bias[:, None], matrices, sheet, out=out)


def add_gradients(d_out: Tensor, sheet: Tensor, d_matrix: Tensor, d_bias: Tensor, workspace: Workspace) -> None:
    """Of `transform`. Past the last item, `d_out` must be zero."""
    d_matrix += torch.bmm(d_out, sheet.mT).sum(dim=0)
    d_bias += d_out.sum(dim=(0, 2))
