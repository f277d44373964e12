"""From splats to records on the screen, and back for gradients. Lanes are neighbouring primitives."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from impasto.lanes import (
    Buffer,
    Program,
    Value,
    all_finite,
    any_lane,
    any_nan,
    gradients,
    lane_count,
    when,
    where,
)
from impasto.primitives.base import Ellipse
from impasto.primitives.viewpoint import Viewpoint, place, sight_line
from impasto.raster.harmonics import colour
from impasto.raster.spec import BOUNDS, Spec
from impasto.table import Fields, Rows, row_index

NEAR = 0.02  # in the model's frame, where the cameras span about 1


def _geometry(spec: Spec, splat: Fields, view: Viewpoint) -> tuple[Fields, Ellipse]:
    placed = place(splat, view)
    shape, bound, normal, own_from_local = spec.primitive.project(splat, placed, view)
    record = {"pixel": list(placed.pixel), "shape": shape, "depth": [placed.centre[2]], "normal": normal}
    record |= {"strength": [], "own_from_local": []}
    if spec.pattern:
        rows = spec.pattern.own_from_local(own_from_local, splat.get("log_scales", ()))
        record["strength"] = [where(placed.opacity > spec.pattern.least_opacity, 1.0, 0.0)]
        record["own_from_local"] = [factor for row in rows for factor in row]
    return record, bound


def _shading(splat: Fields, view: Viewpoint) -> Fields:
    return {"rgb": colour(splat["sh_dc"], splat["sh_rest"], sight_line(splat, view))}


@Program
def project(
    task: Value, splats: Buffer, count: Value, view: Viewpoint, records: Buffer, bounds: Buffer, *, spec: Spec
) -> None:
    splat_rows, bound_rows = Rows(splats, spec.stored, task), Rows(bounds, BOUNDS, task)
    record, bound = _geometry(spec, splat_rows.fields(spec.used), view)
    depth = record["depth"][0]
    visible = (row_index(task) < count) & (depth > NEAR) & (bound.half_width > 0.0)
    visible &= abs(bound.x - view.width * 0.5) < bound.half_width + view.width * 0.5
    visible &= abs(bound.y - view.height * 0.5) < bound.half_height + view.height * 0.5
    bound_rows.store("depth", 0, 0.0)
    with when(any_lane(visible)):  # harmonics are most of a splat's bytes, so unseen ones are never read
        splat = splat_rows.fields(spec.used)
        row = spec.record.join(record | _shading(splat, view))
        # A clamp turns NaN into a number, so the fields are checked as well as what is made of them.
        inputs = [value for name, values in splat.items() for value in values if spec.wants("rgb") or "sh" not in name]
        visible &= all_finite([*row, *bound, depth]) & ~any_nan(inputs)
        records.store_rows(task * lane_count(), row)
        for index, value in enumerate(bound):
            bound_rows.store("ellipse", index, value)
        bound_rows.store("depth", 0, where(visible, depth, 0.0))


class Pulled(NamedTuple):
    """A task's primitives, with the gradients that one view gave them."""

    visible: Value  # all else is meaningless in the other lanes
    splat: Fields
    gradient: Fields
    record_gradient: Fields


@contextmanager
def pulled_back(
    task: Value,
    splats: Buffer,
    view: Viewpoint,
    bounds: Buffer,
    record_gradients: Buffer,
    spec: Spec,
    even_unseen: bool = False,
) -> Iterator[Pulled]:
    """The adjoint of `project`, for a block that runs only if a primitive is visible, or `even_unseen`.

    It leaves `record_gradients` at zero, ready for the next view.
    """
    visible = Rows(bounds, BOUNDS, task).load("depth") > 0.0
    with nullcontext() if even_unseen else when(any_lane(visible)):
        row = record_gradients.load_rows(task * lane_count(), spec.record_gradient.size)
        record_gradients.store_rows(task * lane_count(), [0.0] * len(row))
        splat = Rows(splats, spec.stored, task).fields(spec.used)
        record = spec.differentiable.join(_geometry(spec, splat, view)[0] | _shading(splat, view))
        gradient = spec.used.split(gradients(zip(record, row, strict=False), spec.used.join(splat)))
        checked = (value for name, values in gradient.items() if name != "sh_rest" for value in values)
        yield Pulled(visible & all_finite(checked), splat, gradient, spec.record_gradient.split(row))


@Program
def project_adjoint(
    task: Value, splats: Buffer, view: Viewpoint, bounds: Buffer, record_gradients: Buffer, out: Buffer, *, spec: Spec
) -> None:
    """Writes the gradients of visible primitives into a table of zeros."""
    with pulled_back(task, splats, view, bounds, record_gradients, spec) as pulled:
        for name, values in pulled.gradient.items():
            for index, value in enumerate(values):
                Rows(out, spec.stored, task).store(name, index, where(pulled.visible, value, 0.0))
