"""Seeded cameras and splats with nothing special about them, so that no symmetry hides a mistake."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from impasto.camera import Camera
from impasto.lanes import CPU, target_for
from impasto.model import Frame, Model
from impasto.primitives import PRIMITIVES, FourierSurfel, GaussianSurfel, Primitive
from impasto.textures import Neural, Painter, Texture
from tests.runs import threads

Range = tuple[float, float]
T = TypeVar("T")
WORLD = Frame()

Dome = partial(FourierSurfel, cartesian=True, dome=True)
# Each primitive, and the options that make another kind of splat of it.
KINDS = PRIMITIVES | {"low-pass surfel": partial(GaussianSurfel, dilation=0.0, low_pass=True), "dome": Dome}
# Other ways in which training and rendering draw those.
VARIANTS = {
    "dome with a margin": partial(Dome, margin=0.5),
    "dome at level 1": partial(Dome, frequencies=1),
    "dome at level 3": partial(Dome, frequencies=3),
    "dome at the level of its size": partial(Dome, pixels_per_frequency=1.5),
}

SmallNeural = partial(Neural, grid=5, width=7)

# For variations on kernels that the interpreter runs elsewhere, and has no time to run again.
compiled_only = pytest.mark.parametrize("target_name", ["cpu", "gpu"] if torch.cuda.is_available() else ["cpu"])


def for_kinds(kinds: Mapping[str, Callable[..., Primitive]], interpreted: Collection[str] = ()) -> pytest.MarkDecorator:
    """Runs a test with each `kind` on each target, but in the interpreter only with those that are named."""
    cases = [
        pytest.param(kind, target, id=f"{target}-{name}")
        for name, kind in kinds.items()
        for target in ("cpu", "gpu")
        if target == "cpu" or name in interpreted or torch.cuda.is_available()
    ]
    return pytest.mark.parametrize(("kind", "target_name"), cases)


@dataclass(frozen=True)
class Scene:
    primitive: Primitive
    fields: dict[str, Tensor]  # on the CPU, in the frame
    camera: Camera  # in the world
    device: torch.device  # where the kernels are to run
    frame: Frame = WORLD
    painter: Painter | None = None
    tensors: dict[str, Tensor] = field(default_factory=dict)  # the painter's
    time: float = 0.0

    def __len__(self) -> int:
        return len(self.fields["means"])

    def model(self) -> Model:
        texture = self.painter and Texture(self.painter, self.tensors)
        return replace(Model.from_fields(self.primitive, self.fields), frame=self.frame, texture=texture).to(
            self.device
        )

    @property
    def learnt(self) -> dict[str, Tensor]:
        """Everything that has a gradient."""
        return self.fields | {name: tensor for name, tensor in self.tensors.items() if name != "box"}

    def with_learnt(self, values: Mapping[str, Tensor]) -> Self:
        fields, tensors = ({name: values.get(name, old[name]) for name in old} for old in (self.fields, self.tensors))
        return replace(self, fields=fields, tensors=tensors)

    def textured(self, kind: Callable[..., Painter], **options) -> Self:
        """With a strong texture, as if it had been trained."""
        options = {"planes": 3 if self.primitive.own_from_local_size else 1} | options
        painter, generator = kind(**options), torch.Generator().manual_seed(4)
        tensors = painter.start(self.model().splats.to("cpu"), generator)
        for name, tensor in tensors.items():
            deviation = {"box": 0.0, "decoder": 0.15}.get(name.split(".")[-1], 0.8)
            tensor += deviation * torch.randn(tensor.shape, generator=generator)
        return replace(self, painter=painter, tensors=tensors)

    def in_world(self) -> dict[str, Tensor]:
        """The fields in float64, moved and scaled out of the frame."""
        own = {name: part.double() for name, part in self.fields.items()}
        origin, scale = (own["means"].new_tensor(part) for part in (self.frame.origin, self.frame.scale))
        own |= {"log_filters": own["log_filters"] + scale.log()} if "log_filters" in own else {}
        return own | self.primitive.scaled(own, scale.expand(len(self), 1)) | {"means": origin + scale * own["means"]}

    def with_fields(self, **fields: Tensor) -> Self:
        return replace(self, fields=self.fields | fields)

    def take(self, rows: Tensor | slice) -> Self:
        return self.with_fields(**{name: part[rows].clone() for name, part in self.fields.items()})

    def joined(self, *others: Self) -> Self:
        parts = self, *others
        return self.with_fields(**{name: torch.cat([part.fields[name] for part in parts]) for name in self.fields})


def is_interpreted(device: torch.device) -> bool:
    """Whether kernels run in Triton's interpreter, which has time for only a handful of splats and tiles."""
    return device.type == "cpu" and target_for(device) is not CPU


def random_camera(width: int, height: int, seed: int = 0) -> Camera:
    """Off-centre, with oblong pixels, turned and moved at random."""
    random = np.random.default_rng(seed)
    cam_from_world = np.eye(4)
    cam_from_world[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
    cam_from_world[:3, 3] = random.uniform(-0.5, 0.5, size=3)
    return Camera(width, height, 0.9 * width, 1.1 * width, 0.43 * width, 0.58 * height, cam_from_world)


def random_scene(
    primitive: Primitive,
    device: torch.device,
    *,
    count: int | None = None,
    image_size: tuple[int, int] | None = None,
    places: Range = (-0.05, 1.05),  # of the centres along both axes, in image sizes
    depths: Range = (1.0, 3.0),
    sizes: Range = (0.7, 5.0),  # in pixels, as the deviation of a Gaussian
    opacity_logits: Range = (-2.0, 3.0),
    sh_degree: int = 1,
    seed: int = 0,
) -> Scene:
    """Unless told otherwise, as many splats and pixels as the device has time for, on an odd image of several bins."""
    default_count, default_size = (5, (19, 11)) if is_interpreted(device) else (30, (67, 35))
    count = default_count if count is None else count
    camera, generator = random_camera(*(image_size or default_size), seed), torch.Generator().manual_seed(seed)

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, generator=generator)

    def normal(size: int) -> Tensor:
        return torch.randn(count, size, generator=generator)

    depth = uniform(*depths)
    x, y = uniform(*places) * camera.width, uniform(*places) * camera.height
    centres = torch.cat([(x - camera.cx) / camera.fx * depth, (y - camera.cy) / camera.fy * depth, depth], dim=1)
    own = primitive.start(uniform(*np.log(sizes)).exp() * depth.abs() / camera.fx, generator)
    fields = {
        "means": (centres.double() @ torch.from_numpy(camera.rotation) + torch.from_numpy(camera.position)).float(),
        "quats": normal(4),
        "opacity_logits": uniform(*opacity_logits),
        **{name: own[name] + 0.4 * normal(size) for name, size in primitive.layout.sizes},
        "sh_dc": 1.5 * normal(3),  # enough that some colours are clamped at zero
        "sh_rest": 0.3 * normal(3 * (sh_degree + 1) ** 2 - 3),
    }
    if "log_filters" in fields:
        fields["log_filters"] = fields["log_scales"].mean(dim=1, keepdim=True) - 2.5 + 0.4 * normal(1)
    return Scene(primitive, fields, camera, device)


def on_threads(work: Callable[[], T]) -> list[T]:
    """The results of `work` on 1, 2 and 3 threads."""
    results = []
    for count in (1, 2, 3):
        with threads(count):
            results.append(work())
    return results
