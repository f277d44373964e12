"""Sheets: the features of a batch of items, as [strips, features, items of a strip].

Lanes are neighbouring items, and a layer of a network is one matrix product on each strip.
"""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from impasto.lanes import Buffer, Number, Value, lane_count, target_for
from impasto.workspace import Workspace

VECTORS = 4  # in a strip


@dataclass(frozen=True)
class Batch:
    """Hands out sheets for `count` items. Past the last item they hold any finite numbers."""

    count: int
    workspace: Workspace

    @property
    def tasks(self) -> int:
        """How many tasks a program over the items needs."""
        return -(-self.count // target_for(self.workspace.device).width)

    def sheet(self, name: str, features: int) -> Tensor:
        strips, length = -(-self.tasks // VECTORS), VECTORS * target_for(self.workspace.device).width
        return self.workspace.buffer(name, strips * features * length).view(strips, features, length)


class Items(NamedTuple):
    """Inside a lane program, the items of a sheet that belong to one task."""

    sheet: Buffer
    features: Number
    task: Value

    def _place(self, feature: Number) -> Value:
        return ((self.task // VECTORS * self.features + feature) * VECTORS + self.task % VECTORS) * lane_count()

    def load(self, first: Number, count: int) -> list[Value]:
        start = self._place(first)
        return [self.sheet.load(start + index * VECTORS * lane_count()) for index in range(count)]

    def store(self, first: Number, values: list[Value]) -> None:
        start = self._place(first)
        for index, value in enumerate(values):
            self.sheet.store(start + index * VECTORS * lane_count(), value)
