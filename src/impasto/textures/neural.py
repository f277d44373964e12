"""Neural Texture Splatting (Wang et al. 2025): shared planes of features, and decoders that turn them into texels."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.lanes import Buffer, Program, Value, clamp, cos_sin, maximum, normalised, span, spread
from impasto.networks import triplane
from impasto.networks.perceptron import Pass, Perceptron
from impasto.networks.sheets import Items
from impasto.networks.triplane import CHANNELS, FEATURES
from impasto.raster import harmonics
from impasto.table import Table, gather
from impasto.textures.base import Decoded, Painter, Request, Tensors, chosen_rows

_ALPHA_FREQUENCY = 15.0
_VIEW_OCTAVES, _TIME_OCTAVES = 2, 3
_BASES = (harmonics.MAX_DEGREE + 1) ** 2
_FEATURE_DEVIATION = 1e-3
_CORE = 0.7  # of a plane's side, for the box; the rest of space is contracted into what is left
_LIMITS = {"grid": (2, 2048), "width": (1, 1024), "depth": (1, 8)}


@dataclass(frozen=True)
class Neural(Painter):
    """Colour and alpha each have `.planes` and a `.decoder`. `box` is the centre and half sides of the planes' core.

    A decoder reads the planes' features at a splat's centre, that centre, the direction from the camera (colour only),
    and the time. It sends no gradient to the splat.
    """

    name: ClassVar[str] = "neural"
    grid: int = 192  # texels along a side of the shared planes
    width: int = 128  # of the hidden layers
    depth: int = 2  # how many there are
    view: bool = True
    time: bool = False
    contracted: bool = True  # otherwise the planes end at the box, and splats beyond it read their edges
    harmonics: bool = False  # with no planes and no view: the decoder gives harmonics in place of a colour

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise ImpastoError(f"texture.{name} must be between {least} and {most:,}, not {getattr(self, name)}.")
        if self.harmonics and (self.planes or self.view):
            raise ImpastoError("texture.harmonics needs texture.planes=0 and texture.view=false.")

    def depends_on_view(self, field: str) -> bool:
        return field == "colour" and (self.view or self.harmonics)

    def network(self, field: str) -> Perceptron:
        is_colour = field == "colour"
        encoded = 3 * (1 + 2 * _VIEW_OCTAVES) * (is_colour and self.view) + (1 + 2 * _TIME_OCTAVES) * self.time
        outputs = len(self.layout.columns[field]) * (_BASES if is_colour and self.harmonics else 1)
        sizes = FEATURES + 3 + encoded, *[self.width] * self.depth, outputs
        return Perceptron(sizes, 0.0 if is_colour else _ALPHA_FREQUENCY)

    def shapes(self, count: int) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {"box": (2, 3)}
        for field in self.layout.columns:
            shapes[f"{field}.planes"] = 3, self.grid, self.grid, CHANNELS
            shapes[f"{field}.decoder"] = (self.network(field).parameter_count,)
        return shapes

    def start(self, splats: Table, generator: torch.Generator) -> dict[str, Tensor]:
        tensors = {"box": self._box(splats)}
        for field in self.layout.columns:
            network, planes = self.network(field), self.shapes(splats.count)[f"{field}.planes"]
            tensors[f"{field}.planes"] = _FEATURE_DEVIATION * torch.randn(planes, generator=generator)
            tensors[f"{field}.decoder"] = network.start(generator)
            weights, biases = network.layers(tensors[f"{field}.decoder"])[-1]
            biases.copy_(self.blank(len(biases)))
            weights[biases == 0] = 0
        return tensors

    def _box(self, splats: Table) -> Tensor:
        means, opacities = splats["means"].cpu(), splats["opacity_logits"].cpu().sigmoid().flatten()
        shown = means[(opacities > self.least_opacity) & means.isfinite().all(dim=1)]
        ordered = (shown if len(shown) else means.new_zeros(1, 3)).sort(dim=0).values
        left_out, margin = (0.1, 1.0) if self.contracted else (0.01, 1.1)
        low, high = ordered[int(left_out * len(ordered))], ordered[-1 - int(left_out * len(ordered))]
        return torch.stack([(low + high) / 2, (margin * (high - low) / 2).clamp(min=1e-3)])

    def decode(self, field: str, tensors: Tensors, request: Request) -> Decoded:
        batch, network, planes = request.batch, self.network(field), tensors[f"{field}.planes"]
        has_bases = self.harmonics and field == "colour"
        inputs, bases = batch.sheet(f"{field}_inputs", network.sizes[0]), batch.sheet("bases", _BASES * has_bases or 1)
        splats = _Splats(request.splats.blocks, request.splats.layout.size, request.rows, batch.count)
        scene = tensors["box"], planes, self.grid, request.eye, request.time
        _encode(batch.tasks, splats, *scene, inputs, bases, painter=self, field=field)
        run = Pass(network, tensors[f"{field}.decoder"], inputs, batch, field)

        def pull_back(d_sheet: Tensor, d_tensors: Tensors) -> None:
            d_output = (bases[:, :, None] * d_sheet[:, None]).flatten(1, 2) if has_bases else d_sheet
            d_features = run.pull_back(d_output, d_tensors[f"{field}.decoder"], FEATURES)
            triplane.add_gradients(d_features, inputs, d_tensors[f"{field}.planes"], batch)

        sheet = (
            (bases[:, :, None] * torch.unflatten(run.output, 1, (_BASES, 3))).sum(dim=1) if has_bases else run.output
        )
        return Decoded(sheet, pull_back)


class _Splats(NamedTuple):
    blocks: Any  # whose first columns are the means
    size: Any
    rows: Any
    count_: Any


def _in_cube(means: list[Value], box: Buffer, contracted: bool) -> list[Value]:
    """Contraction is that of Mip-NeRF 360 (Barron et al. 2022), in the norm that fills a cube."""
    x, y, z = position = [(mean - box[axis]) / box[3 + axis] for axis, mean in enumerate(means)]
    if contracted:
        nearness = 1.0 / maximum(maximum(abs(x), abs(y)), maximum(abs(z), 1.0))
        position = [part * nearness * (1.0 - (1 - _CORE) * nearness) for part in position]
    return [clamp(part, -1.0, 1.0) for part in position]


def _waves(values: list[Value], octaves: int) -> list[Value]:
    """The values, then their sines and their cosines at each octave."""
    encoded, pairs = list(values), [cos_sin(value) for value in values]
    for _ in range(octaves):
        encoded += [sin for _, sin in pairs] + [cos for cos, _ in pairs]
        pairs = [(cos * cos - sin * sin, 2.0 * cos * sin) for cos, sin in pairs]
    return encoded


@Program
def _encode(
    task: Value,
    splats: _Splats,
    box: Buffer,
    planes: Buffer,
    grid: Value,
    eye: tuple[Value, ...],
    time: Value,
    inputs: Buffer,
    bases: Buffer,
    *,
    painter: Neural,
    field: str,
) -> None:
    rows, items = chosen_rows(task, splats.rows, splats.count_), Items(inputs, painter.network(field).sizes[0], task)
    means = [gather(splats.blocks, splats.size, rows, axis) for axis in range(3)]
    direction = normalised([mean - origin for mean, origin in zip(means, eye, strict=True)])
    rest = _in_cube(means, box, painter.contracted)
    rest += _waves(direction, _VIEW_OCTAVES) if painter.view and field == "colour" else []
    rest += _waves([spread(time)], _TIME_OCTAVES) if painter.time else []
    items.store(FEATURES, rest)
    for plane in span(0, 3):
        across, down = (items.load(FEATURES + axis % 3, 1)[0] for axis in (plane, plane + 1))
        items.store(plane * CHANNELS, triplane.sample(planes, grid, plane, across, down))
    if painter.harmonics and field == "colour":
        Items(bases, _BASES, task).store(0, [spread(value) for value in harmonics.basis(*direction)])
