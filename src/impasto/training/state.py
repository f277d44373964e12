"""A trainer's state as named tensors."""

from collections.abc import Mapping
from dataclasses import asdict

import torch
from torch import Tensor

from impasto.model import Frame
from impasto.raster.spec import splat_layout
from impasto.table import Table
from impasto.training.population import Population
from impasto.training.recipe import Recipe

State = Mapping[str, Tensor]


def state_of(step: int, frame: Frame, population: Population) -> dict[str, Tensor]:
    counts = {"step": torch.tensor(step), "count": torch.tensor(len(population))}
    place = {name: torch.tensor(value, dtype=torch.float64) for name, value in asdict(frame).items()}
    return counts | place | {name: table.blocks for name, table in population.tables().items()}


def frame_in(state: State) -> Frame:
    return Frame(tuple(state["origin"].tolist()), float(state["scale"]))


def population_in(state: State, recipe: Recipe, device: torch.device) -> Population:
    layouts = Population.layouts(splat_layout(recipe.primitive, recipe.sh_degree), recipe.plain_adam)
    count = int(state["count"])
    return Population(
        *(Table(layout, state[name].detach().to(device, copy=True), count) for name, layout in layouts.items())
    )


def prefixed(part: str, state: State) -> dict[str, Tensor]:
    return {f"{part}.{name}": tensor for name, tensor in state.items()}


def part_of(state: State, part: str) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    return {name.partition(".")[2]: tensor for name, tensor in state.items() if name.startswith(f"{part}.")}
