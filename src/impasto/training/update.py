"""The end of a step in one kernel: the adjoint of projection, Adam, and the densifier's tallies.

Gradients never reach memory, and a primitive that the view did not see is left as it is.

The kernel waits on memory, so the higher harmonics, which are most of a splat, keep no moments. They go without
momentum and borrow the second moment of their channel's constant term: by the addition theorem, that is the mean
of the squared gradients of any band. `plain_adam` gives up both savings, for the published recipes.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor
from torch.autograd.graph import increment_version

from impasto.lanes import Buffer, Number, Program, Value, detach, dot, exp2, gradients, maximum, sqrt, where
from impasto.lanes.noise import normal
from impasto.primitives.base import Ellipse
from impasto.primitives.viewpoint import Viewpoint, sight_line
from impasto.raster.drawing import Drawing
from impasto.raster.project import Pulled, pulled_back
from impasto.raster.spec import BOUNDS, Spec
from impasto.table import Rows, row_index
from impasto.training.adam import BETAS, blended, gain
from impasto.training.densify.base import Densifier
from impasto.training.population import TALLIES, Population, moment_layout


class _Step(NamedTuple):
    rates: tuple[Number, ...]  # one a field
    population: Number
    noise_key: Number


def update(
    population: Population,
    drawing: Drawing,
    record_gradients: Tensor,
    rates: Mapping[str, float],
    densifier: Densifier,
    noise_key: int,
    plain_adam: bool = False,
) -> None:
    """Take one step down the loss that has these gradients, plus the densifier's mean penalty."""
    spec, tables = drawing.spec, tuple(table.blocks for table in population.tables().values())
    step = _Step(tuple(float(rates[name]) for name in spec.used.columns), float(len(population)), noise_key)
    seen = drawing.view, drawing.bounds, record_gradients
    _update(population.splats.tasks, tables, *seen, step, spec=spec, densifier=densifier, plain_adam=plain_adam)
    increment_version(population.splats.blocks)


@Program
def _update(
    task: Value,
    tables: tuple[Buffer, ...],
    view: Viewpoint,
    bounds: Buffer,
    record_gradients: Buffer,
    step: _Step,
    *,
    spec: Spec,
    densifier: Densifier,
    plain_adam: bool,
) -> None:
    splats, tallies = Rows(tables[0], spec.stored, task), Rows(tables[3], TALLIES, task)
    firsts, seconds = (Rows(table, moment_layout(spec.stored, plain_adam), task) for table in tables[1:3])
    with pulled_back(task, splats.blocks, view, bounds, record_gradients, spec, even_unseen=plain_adam) as pulled:
        visible, splat = pulled.visible, pulled.splat
        moving = row_index(task) < step.population if plain_adam else visible
        updates = tallies.load("updates") + 1.0
        first_bias, second_bias = (1.0 - exp2(updates * math.log2(beta)) for beta in BETAS)

        sight = sight_line(splat, view)
        penalty = (
            densifier.penalty(splat, spec.primitive.size(splat), detach(sqrt(dot(sight, sight)))) / step.population
        )
        d_penalty = spec.used.split(gradients([(penalty, 1.0)], spec.used.join(splat)))
        drift = {"means": densifier.drift(splat, normal(step.noise_key, row_index(task), 3))}
        gains: dict[tuple[str, int], Value] = {}
        for (name, size), rate in zip(spec.used.sizes, step.rates, strict=True):
            for index in range(size):
                gradient = pulled.gradient[name][index]
                gradient = (where(visible, gradient, 0.0) if plain_adam else gradient) + d_penalty[name][index]
                if name == "sh_rest" and not plain_adam:
                    descent = gradient * gains["sh_dc", index % 3]
                else:
                    first = _blend(firsts, name, index, gradient, BETAS[0], moving)
                    second = _blend(seconds, name, index, gradient * gradient, BETAS[1], moving)
                    gains[name, index] = gain(second, sqrt(second_bias))
                    descent = first * (1.0 / first_bias) * gains[name, index]
                value, wander = splat[name][index], drift[name][index] if name in drift else 0.0
                splats.store(name, index, where(moving, value - rate * (descent - wander), value))

        tallies.store("updates", 0, where(moving, updates, updates - 1.0))
        for name, amount in _observed(pulled, view, densifier).items():
            tallies.store(name, 0, tallies.load(name) + where(visible, amount, 0.0))
        bound = Ellipse(*Rows(bounds, BOUNDS, task).fields()["ellipse"])
        width = where(visible, maximum(bound.half_width, bound.half_height), 0.0)
        tallies.store("widest", 0, maximum(tallies.load("widest"), width))


def _blend(moments: Rows, name: str, index: int, new: Value, beta: float, moving: Value) -> Value:
    moment = blended(moments.load(name, index), new, beta, moving)
    moments.store(name, index, moment)
    return moment


def _observed(pulled: Pulled, view: Viewpoint, densifier: Densifier) -> dict[str, Number]:
    def in_half_images(gradient: list[Value]) -> tuple[Value, Value]:
        return gradient[0] * (0.5 * view.width), gradient[1] * (0.5 * view.height)

    sums = pulled.record_gradient
    pull = in_half_images(sums["pixel"])
    amounts: dict[str, Number] = {"views": 1.0, "gradient": sqrt(dot(pull, pull))}
    if sums["absolute_gradient"]:
        amounts["absolute_gradient"] = densifier.absolute_size(*in_half_images(sums["absolute_gradient"]))
    if sums["weight"]:
        amounts |= {"views_drawn": where(sums["weight"][0] > 0.0, 1.0, 0.0), "strong_pixels": sums["weight"][1]}
    return amounts
