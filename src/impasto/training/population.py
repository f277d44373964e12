"""The splats being trained, with all that is kept for each: the one place where primitives are added or removed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from impasto.morton import morton_order
from impasto.table import Layout, Table

TALLIES = Layout.of(
    updates=1,  # Adam's step count, which is a primitive's own because it moves only when in view
    # Summed over views by each update, until a densifier clears them:
    views=1,
    gradient=1,  # of the projected centre, in half-images
    absolute_gradient=1,
    views_drawn=1,
    strong_pixels=1,
    # The densifier's own:
    on_trial=1,
    condemned=1,
    # The greatest over views, until a densifier clears it:
    widest=1,  # half the longer side of its bound, in pixels
)


def moment_layout(splat_layout: Layout, plain_adam: bool) -> Layout:
    """The fields that Adam keeps moments for."""
    return Layout(tuple((name, size) for name, size in splat_layout.sizes if plain_adam or name != "sh_rest"))


class Children(NamedTuple):
    """Copies of the rows `parents`, but for some fields. They start with no optimiser state and no tallies."""

    parents: Tensor
    changes: dict[str, Tensor]


@dataclass
class Population:
    splats: Table
    first_moments: Table
    second_moments: Table
    tallies: Table

    def __post_init__(self) -> None:
        # Is told the source of each row after a renewal, and whether it is a survivor.
        self.follower: Callable[[Tensor, Tensor], None] | None = None

    @classmethod
    def of(cls, splats: Table, plain_adam: bool = False) -> Self:
        _, *layouts = cls.layouts(splats.layout, plain_adam).values()
        return cls(splats, *(Table.zeros(layout, splats.count, splats.blocks.device) for layout in layouts))

    @staticmethod
    def layouts(splat_layout: Layout, plain_adam: bool) -> dict[str, Layout]:
        """Of each table."""
        moments = moment_layout(splat_layout, plain_adam)
        return {"splats": splat_layout, "first_moments": moments, "second_moments": moments, "tallies": TALLIES}

    def __len__(self) -> int:
        return self.splats.count

    def tables(self) -> dict[str, Table]:
        return {name: table for name, table in vars(self).items() if isinstance(table, Table)}

    def geometry(self) -> dict[str, Tensor]:
        """Every field but the harmonics."""
        return self.splats.fields(name for name in self.splats.layout.columns if not name.startswith("sh_"))

    def per_view(self, tally: str) -> Tensor:
        """[N] means over the views that saw each primitive."""
        return (self.tallies[tally] / self.tallies["views"].clamp(min=1)).flatten()

    def clear(self, *tallies: str) -> None:
        for name in tallies:
            self.tallies.fill(name, 0.0)

    def renew(self, survivors: Tensor, *broods: Children) -> None:
        """Keep the rows `survivors`, add the children, and put all in Morton order.

        That order makes neighbouring lanes neighbours in space, so whole tasks fall outside a view together.
        """
        sources = torch.cat([survivors, *(brood.parents for brood in broods)])
        order = morton_order(self.splats["means"][sources])
        places = torch.empty_like(order).index_copy_(0, order, torch.arange(len(order), device=order.device))

        rows = sources[order]
        self.splats = self.splats.take(rows)
        brood_places = torch.split(places, [len(survivors), *(len(brood.parents) for brood in broods)])[1:]
        for brood, born in zip(broods, brood_places, strict=True):
            for name, values in brood.changes.items():
                self.splats.write(name, born, values)

        inherited = rows.where(order < len(survivors), -1)
        self.first_moments = self.first_moments.take(inherited)
        self.second_moments = self.second_moments.take(inherited)
        self.tallies = self.tallies.take(inherited)
        if self.follower:
            self.follower(rows, inherited >= 0)
