"""Holding a render and its gradients to the reference.

Two things that float32 cannot do are measured on the reference, never on the kernels, and allowed for. It cannot say
on which side of a cut-off a borderline pixel lies, so those few are left out. And at a hard edge or the tip of a cone
it cannot do better than its inputs, so a tolerance widens by how far the reference moves when they are nudged.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from impasto.raster.spec import OUTPUTS
from impasto.rendering import render
from tests import reference
from tests.scenes import Scene

BACKGROUND = (0.2, 0.7, 0.4)
VALUE_TOLERANCE = 5e-5  # at any pixel, as a share of the output's range
GRADIENT_TOLERANCE = 1e-4  # as a share of the norm of a field's gradient
MOST_BORDERLINE = 0.03  # the share of the pixels that a scene may leave out of the comparison

Tensors = Mapping[str, Tensor]


class Result(NamedTuple):
    outputs: dict[str, Tensor]
    gradients: dict[str, Tensor]


def random_pulls(scene: Scene, outputs: Iterable[str] = OUTPUTS) -> dict[str, Tensor]:
    """dL/doutput at every pixel."""
    generator, size = torch.Generator().manual_seed(1), (scene.camera.height, scene.camera.width)
    return {name: torch.randn(*size, OUTPUTS[name], generator=generator).squeeze(2) for name in outputs}


def leaves(fields: Tensors, dtype: torch.dtype) -> dict[str, Tensor]:
    return {name: field.to(dtype, copy=True).requires_grad_() for name, field in fields.items()}


def pulled(outputs: Tensors, pulls: Tensors, inputs: Tensors) -> Result:
    loss = sum((outputs[name].cpu() * pull).sum() for name, pull in pulls.items())
    gradients = torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True)
    return Result({name: outputs[name].detach().cpu() for name in pulls}, dict(zip(inputs, gradients, strict=True)))


def run_kernels(scene: Scene, pulls: Tensors | None = None) -> Result:
    pulls, fields = pulls or random_pulls(scene), leaves(scene.learnt, torch.float32)
    model = scene.with_learnt(fields).model()
    rendering = render(model, scene.camera, outputs=pulls, background=BACKGROUND, time=scene.time)
    return pulled(rendering.outputs, pulls, fields)


def run_reference(scene: Scene, **options) -> tuple[reference.Reference, Tensors]:
    """And the leaves that it was computed from."""
    fields = leaves(scene.learnt, torch.float64)
    scene = scene.with_learnt(fields)
    options |= {"painter": scene.painter, "tensors": scene.tensors, "time": scene.time}
    return reference.render(scene.primitive, scene.in_world(), scene.camera, BACKGROUND, **options), fields


def nudged(scene: Scene) -> Scene:
    """Each column of each field moved by about one step of float32. Equal values stay equal."""
    generator, step = torch.Generator().manual_seed(2), torch.finfo(torch.float32).eps
    noise = {name: torch.randn(field.shape[1], generator=generator).double() for name, field in scene.fields.items()}
    return scene.with_fields(**{name: field * (1 + step * noise[name]) for name, field in scene.fields.items()})


def without_borderline(images: Tensors, expected: reference.Reference) -> dict[str, Tensor]:
    """Zero at the few pixels where rounding decides whether a splat counts."""
    share = expected.borderline.float().mean()
    assert share <= MOST_BORDERLINE, f"{share:.1%} of the pixels are borderline"
    return {name: image.index_put((expected.borderline,), image.new_zeros(())) for name, image in images.items()}


def assert_agrees(scene: Scene, outputs: Iterable[str] = OUTPUTS) -> reference.Reference:
    """In value and gradient. Returns the reference, for a test to check that its scene is what it was meant to be."""

    def assert_close(*results: Result) -> None:
        assert_images_close(*(without_borderline(result.outputs, expected) for result in results))
        assert_norms_close(*(result.gradients for result in results))

    expected, fields = run_reference(scene)
    assert expected.weights.any(), "the scene is out of view"
    pulls = without_borderline(random_pulls(scene, outputs), expected)
    results = run_kernels(scene, pulls), pulled(expected.outputs, pulls, fields)
    try:
        assert_close(*results)
    except AssertionError:  # the reference is slow, and most scenes need no wider tolerance
        moved, fields = run_reference(nudged(scene))
        assert_close(*results, pulled(moved.outputs, pulls, fields))
    return expected


def assert_images_close(actual: Tensors, wanted: Tensors, if_nudged: Tensors | None = None) -> None:
    _assert_close(actual, wanted, if_nudged, lambda image: image.abs().max(), 1e-2, VALUE_TOLERANCE)


def assert_norms_close(actual: Tensors, wanted: Tensors, if_nudged: Tensors | None = None) -> None:
    """Field by field. One whose true value is zero need only vanish beside the others."""
    floor = 1e-3 * max(field.norm().item() for field in wanted.values())
    _assert_close(actual, wanted, if_nudged, Tensor.norm, floor, GRADIENT_TOLERANCE)


def _assert_close(
    actual: Tensors,
    wanted: Tensors,
    if_nudged: Tensors | None,
    size: Callable[[Tensor], Tensor],
    least_size: float,
    tolerance: float,
) -> None:
    for name, values in wanted.items():
        assert actual[name].shape == values.shape, f"{name} has the shape {actual[name].shape}"
        unit = size(values).clamp(min=least_size)
        error, unsteadiness = (size(other[name].cpu() - values) / unit for other in (actual, if_nudged or wanted))
        allowed = min(tolerance + 5 * unsteadiness, 30 * tolerance)
        assert error <= allowed, f"{name} is off by {error:.1e} of its size, more than {allowed:.1e}"


def assert_identical(actual: Result, wanted: Result, device: torch.device) -> None:
    """Bit for bit, except that a real GPU adds gradients up in no fixed order."""
    torch.testing.assert_close(actual.outputs, wanted.outputs, rtol=0, atol=0)
    if device.type == "cpu":
        torch.testing.assert_close(actual.gradients, wanted.gradients, rtol=0, atol=0)
    else:
        assert_norms_close(actual.gradients, wanted.gradients)
