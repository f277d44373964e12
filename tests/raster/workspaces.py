"""Workspaces that tests can watch."""

import pytest
import torch
from torch import Tensor

from impasto.canvas import Canvas
from impasto.workspace import Workspace

_FENCE, _PAINT = 4096, -7  # elements on each side, and what they hold


def draw_in(workspace: Workspace, monkeypatch: pytest.MonkeyPatch) -> None:
    """Make every differentiable `render` use this workspace in place of a fresh one."""
    monkeypatch.setattr("impasto.rendering.Workspace", lambda device: workspace)


class FencedWorkspace(Workspace):
    """Hands out memory with no slack, between fences that show a write beyond either end."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._plots: list[tuple[str, Tensor]] = []

    def buffer(self, name: str, size: int, dtype: torch.dtype = torch.float32) -> Tensor:
        plot = torch.full((size + 2 * _FENCE,), _PAINT, dtype=dtype, device=self.device)
        self._plots.append((name, plot))
        return plot[_FENCE:-_FENCE].zero_()

    def canvas(self, name: str, channels: int, width: int, height: int) -> Canvas:
        canvas = Canvas.zeros(channels, width, height, self.device)
        return canvas._replace(data=self.buffer(name, canvas.data.numel()).view_as(canvas.data))

    def breached(self) -> list[str]:
        """The names of the buffers whose fences were written to."""
        assert self._plots, "nothing was drawn here"
        return [name for name, plot in self._plots if (torch.cat([plot[:_FENCE], plot[-_FENCE:]]) != _PAINT).any()]
