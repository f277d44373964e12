"""What the reference of a primitive hands to blending."""

from dataclasses import dataclass

from torch import Tensor

MIN_ALPHA = 1 / 255


@dataclass(frozen=True)
class Layers:
    """Each splat as an image of its own."""

    alpha: Tensor  # [N, H, W], before it is cut off and clamped
    depth: Tensor  # [N, H, W]
    normal: Tensor  # in the camera's frame: [N, 3] either way up, or [N, H, W, 3] facing it
    point: Tensor  # [N, H, W, 2 or 3]: where the ray meets it, in deviations along its own axes
    ghost: Tensor | None = None  # [N, H, W] zeros that stand in for alpha where it is not drawn, to carry a gradient
    borderline: Tensor | None = None  # [N, H, W]: where rounding may decide one of the primitive's own branches
    reached: Tensor | None = None  # [N, H, W]: the pixels that give it a gradient, if more than it is drawn on


def near(values: Tensor, threshold: float, tolerance: float = 1e-4) -> Tensor:
    """Where float32 could put a value on the other side of a threshold."""
    return (values - threshold).abs() < tolerance * abs(threshold)
