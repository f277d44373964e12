"""Three planes of features that fill the cube [-1, 1]³, as [3, side, side, CHANNELS]: xy, yz and zx."""

from torch import Tensor

from impasto.lanes import (
    CPU,
    Buffer,
    Number,
    Program,
    Value,
    clamp,
    dot,
    floor,
    minimum,
    span,
    target_for,
    to_int,
)
from impasto.networks.sheets import Batch, Items

CHANNELS = 16
FEATURES = 3 * CHANNELS


def sample(planes: Buffer, side: Value, plane: Number, across: Value, down: Value) -> list[Value]:
    """A lane program: one plane's channels, bilinearly, with the outer texels at ±1."""
    rows, weights = _taps(side, plane, across, down)
    return [dot(weights, taps) for taps in zip(*(planes.load_rows(row, CHANNELS) for row in rows), strict=True)]


def add_gradients(d_features: Tensor, inputs: Tensor, d_planes: Tensor, batch: Batch) -> None:
    """The adjoint of `sample`. In the sheet `inputs`, the positions follow the features."""
    shares = 1 if target_for(d_planes.device) is CPU else batch.tasks  # a CPU's tasks may not share a plane
    _spread_features(3 * shares, shares, batch.tasks, d_features, inputs, inputs.shape[1], d_planes, d_planes.shape[1])


def _taps(side: Value, plane: Number, across: Value, down: Value) -> tuple[list[Value], list[Value]]:
    def cell(coordinate: Value) -> tuple[Value, Value]:
        place = (clamp(coordinate, -1.0, 1.0) + 1.0) * (0.5 * (side - 1))
        first = minimum(floor(place), side - 2)
        return to_int(first), place - first

    (column, x), (row, y) = cell(across), cell(down)
    corner = (side * plane + row) * side + column
    weights = [(1.0 - x) * (1.0 - y), x * (1.0 - y), (1.0 - x) * y, x * y]
    return [corner, corner + 1, corner + side, corner + side + 1], weights


@Program
def _spread_features(
    task: Value,
    shares: Value,
    vectors: Value,
    d_features: Buffer,
    inputs: Buffer,
    input_size: Value,
    d_planes: Buffer,
    side: Value,
) -> None:
    plane, share = task % 3, task // 3
    for vector in span(share * vectors // shares, (share + 1) * vectors // shares):
        position = (Items(inputs, input_size, vector).load(FEATURES + axis % 3, 1)[0] for axis in (plane, plane + 1))
        pulls = Items(d_features, FEATURES, vector).load(plane * CHANNELS, CHANNELS)
        for row, weight in zip(*_taps(side, plane, *position), strict=True):
            d_planes.add_rows(row, [pull * weight for pull in pulls])
