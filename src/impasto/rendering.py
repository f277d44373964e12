"""The differentiable `render`."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.errors import ImpastoError
from impasto.model import Model
from impasto.primitives import FourierSurfel
from impasto.raster.drawing import Colour, Drawing
from impasto.raster.project import project_adjoint
from impasto.raster.spec import OUTPUTS, Spec
from impasto.textures.painting import Painting
from impasto.workspace import Workspace

Frequencies: TypeAlias = int | Literal["auto"]

_PIXELS_PER_FREQUENCY = 0.5  # of a radius: the ripples of the last one drawn are about 3 pixels apart
_LENGTH_POWERS = {"depth": 1, "median_depth": 1, "distortion": -2}  # how each output scales with the world
_per_thread = threading.local()


@dataclass(frozen=True)
class Rendering:
    """The outputs that were asked for. With blend weights w and depths z along a ray, in the capture's units:

    rgb [H, W, 3]        Σ w colour, over the background; not clamped
    alpha [H, W]         Σ w
    depth [H, W]         Σ w z / Σ w, or 0
    median_depth [H, W]  z of the last splat that more than half of the light reaches, or 0
    normal [H, W, 3]     Σ w n, in the camera's frame and facing it; not normalised
    distortion [H, W]    Σ over pairs of w w' (1/z - 1/z')²
    """

    outputs: dict[str, Tensor]

    def __getattr__(self, name: str) -> Tensor:
        if name not in OUTPUTS or name not in self.outputs:
            raise AttributeError(f"'{name}' was not rendered; ask for it with render(..., outputs=['{name}'])")
        return self.outputs[name]


def render(
    model: Model,
    camera: Camera,
    *,
    outputs: Iterable[str] = ("rgb",),
    background: Colour | None = None,
    frequencies: Frequencies | None = None,
    time: float = 0.0,
) -> Rendering:
    """Draw a model from a camera in the capture's frame. Gradients flow to its fields and its texture.

    `frequencies` cuts the outlines of a Fourier model short: to so many terms, or with "auto" to as many as
    each splat's size on the screen can show. `time`, from 0 to 1, is for a texture that reads it.
    """
    wanted = frozenset([outputs] if isinstance(outputs, str) else outputs)
    if not wanted or not wanted <= OUTPUTS.keys():
        raise ImpastoError(f"outputs must be among {', '.join(OUTPUTS)}, not {sorted(wanted)}.")
    primitive = model.primitive
    if frequencies is not None:
        if not isinstance(primitive, FourierSurfel):
            raise ImpastoError(f"Only a Fourier model has frequencies; this one is of {primitive.name} splats.")
        if frequencies == "auto":
            primitive = replace(primitive, pixels_per_frequency=_PIXELS_PER_FREQUENCY)
        else:
            primitive = replace(primitive, frequencies=frequencies)

    texture, tensors = model.texture, (model.splats.blocks, *(model.texture.tensors.values() if model.texture else ()))
    spec = Spec.of(primitive, model.splats.layout, model.sh_degree, wanted, pattern=texture and texture.painter)
    scene = model.frame.own_camera(camera), model.background if background is None else background, spec
    if any(tensor.requires_grad for tensor in tensors) and torch.is_grad_enabled():
        images = _Draw.apply(model, scene, time, *tensors)  # type: ignore[no-untyped-call]
    else:
        workspace = vars(_per_thread).setdefault(str(model.device), Workspace(model.device))
        painting = Painting(texture, model.splats, workspace, time, keeps=True) if texture else None
        images = _copy_outputs(Drawing(model.splats, *scene, workspace, painting))
    named = dict(zip(sorted(wanted), images, strict=True))
    named |= {name: named[name] * model.frame.scale**power for name, power in _LENGTH_POWERS.items() if name in named}
    return Rendering({name: image.squeeze(2) for name, image in named.items()})


def _copy_outputs(drawing: Drawing) -> tuple[Tensor, ...]:
    columns = drawing.spec.planes.columns
    return tuple(drawing.canvas.pixels(columns[name]).clone() for name in sorted(drawing.spec.outputs))


class _Draw(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, model: Model, scene: tuple[Camera, Colour, Spec], time: float, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.save_for_backward(*tensors)
        workspace = Workspace(model.device)
        ctx.model, ctx.painting = model, model.texture and Painting(model.texture, model.splats, workspace, time)
        ctx.drawing = Drawing(model.splats, *scene, workspace, ctx.painting)
        return _copy_outputs(ctx.drawing)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *d_images: Tensor) -> tuple[Tensor | None, ...]:
        model, drawing = ctx.model, ctx.drawing
        spec, canvas = drawing.spec, drawing.canvas
        d_canvas = drawing.workspace.canvas("d_image", spec.planes.size, canvas.width, canvas.height)
        for name, d_image in zip(sorted(spec.outputs), d_images, strict=True):
            d_canvas.pixels(spec.planes.columns[name]).copy_(d_image)
        (rows, d_texels), splats = drawing.record_gradients(d_canvas), model.splats
        d_blocks, *d_tensors = (tensor.new_zeros(tensor.shape) for tensor in ctx.saved_tensors)
        project_adjoint(splats.tasks, splats.blocks, drawing.view, drawing.bounds, rows, d_blocks, spec=spec)
        if model.texture:
            ctx.painting.pull_back(d_texels, dict(zip(model.texture.tensors, d_tensors, strict=True)))
        return None, None, None, d_blocks, *d_tensors
