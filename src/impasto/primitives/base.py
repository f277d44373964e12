"""What the renderer and the densifiers ask of a primitive."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from impasto.lanes import Number, Value
from impasto.primitives.viewpoint import Placed, Viewpoint
from impasto.table import Fields, Layout

MIN_ALPHA = 1 / 255  # anything fainter is not drawn


class Ellipse(NamedTuple):
    """A bound in pixels: half the sides of its box, and its lean as the correlation of x and y."""

    x: Value
    y: Value
    half_width: Value
    half_height: Value
    correlation: Value


class Footprint(NamedTuple):
    """A primitive as one camera sees it."""

    shape: list[Value]  # whatever `cover` needs
    bound: Ellipse  # holds every pixel that `cover` reaches; a half width of 0 culls
    normal: list[Value]  # in the camera's frame and facing it, or whatever else `normal_at` needs
    own_from_local: Sequence[list[Value]] = ()  # of a solid: for each own axis, the factors of `Coverage.local`


class Coverage(NamedTuple):
    """A primitive at a tile's pixels."""

    alpha: Value
    depth_ratio: Number = 1.0  # the depth here, over the depth of the centre
    reached: Value | None = None  # the pixels that give it a gradient, if those are more than it is drawn on
    local: Sequence[Value] = ()  # where the ray meets it, for textures; if flat, in deviations along its two axes


@dataclass(frozen=True)
class Primitive(ABC):
    """A kind of splat. An instance holds options, which its kernels are compiled for.

    Every kind has `means`, `quats` (wxyz), `opacity_logits` and harmonics; `layout` lists what it adds.
    Adjoints are generated from `project` and `cover`.
    """

    name: ClassVar[str]
    details: ClassVar[Mapping[str, int]] = {}  # fields that may be left at zero, and how many columns make a level
    normal_size: ClassVar[int] = 3  # the length of `Footprint.normal`
    own_from_local_size: ClassVar[int] = 0  # the length of each row of `Footprint.own_from_local`; 0 if it is flat
    dilation: float = 0.3  # variance added to the footprint, in pixels squared, so that none slips between pixels
    antialias: bool = False  # dim a dilated footprint so that it keeps its mass

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The fields that are its own."""

    @property
    @abstractmethod
    def shape_size(self) -> int:
        """The length of `Footprint.shape`."""

    @abstractmethod
    def project(self, splat: Fields, placed: Placed, view: Viewpoint) -> Footprint:
        """A lane program over primitives."""

    @abstractmethod
    def cover(self, shape: list[Value], dx: Value, dy: Value) -> Coverage:
        """A lane program over pixels, which lie (dx, dy) from the projected centre."""

    def normal_at(self, shape: list[Value], normal: list[Value], dx: Value, dy: Value) -> list[Value]:
        """A lane program over pixels: the unit normal there."""
        return normal

    @abstractmethod
    def size(self, splat: Fields) -> Value:
        """A lane program over primitives: the mean length of a splat's axes, for penalties."""

    @abstractmethod
    def start(self, sizes: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        """Its own fields and `quats`, for new splats as large as Gaussians with deviations `sizes` [N, 1]."""

    @abstractmethod
    def extents(self, splats: dict[str, Tensor]) -> Tensor:
        """[N, 3] lengths along its own axes, by which children are scattered and giants are found."""

    @abstractmethod
    def scaled(self, splats: dict[str, Tensor], factors: Tensor) -> dict[str, Tensor]:
        """The fields that change when each splat grows by a factor [N, 1], or a flat one by two [N, 2]."""

    @abstractmethod
    def shrinkage(self, splats: dict[str, Tensor], powers: Tensor, weights: Tensor) -> Tensor:
        """[N, 1] factors that give Σ_j weights_j falloff^powers_j the mass of the falloff; weights are [N, J]."""
