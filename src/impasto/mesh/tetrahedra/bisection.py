"""Where the field crosses its level along edges.

What is outside is the union of what the views find outside, so a crossing is the innermost of theirs. Each view is
asked about the step just inside the best crossing so far, and bisects only the edges on which it does better.
That takes one pass over the views, where bisecting their minimum takes one for each halving.
"""

import torch
from torch import Tensor

from impasto.mesh.tetrahedra.field import OpacityField, ViewField

_HALVINGS = 8
_STEPS = 2**_HALVINGS


def crossings(field: OpacityField, inner: Tensor, outer: Tensor, reaches: Tensor) -> tuple[Tensor, Tensor]:
    """A point [E, 3] on each edge from an inner end to an outer one, and whether a surface is there [E].

    There is none where the view that reaches farthest in is stopped by the border of its picture, or by the shadow of
    something more than `reaches` [E] in front. Those only bound the space that no camera sees.
    """
    strides, probes = (outer - inner) / _STEPS, outer.clone()
    steps, is_surface = torch.full_like(reaches, _STEPS), torch.zeros_like(reaches, dtype=torch.bool)
    for view in field:
        rows = view.finds_outside(probes).nonzero().flatten()
        starts, own_strides = inner[rows], strides[rows]
        steps[rows] = last_inside = _bisect(view, starts, own_strides, steps[rows])
        probes[rows] = found = starts.addcmul(own_strides, last_inside[:, None])
        to_camera = found.new_tensor(view.frustum.view.position) - found
        # A real surface lets the light through to a point that is a little nearer along the same ray.
        share = (reaches[rows] / to_camera.norm(dim=1)).clamp(max=0.5)
        is_surface[rows] = view.finds_outside(found.addcmul(to_camera, share[:, None]))
    return probes + strides / 2, is_surface


def _bisect(view: ViewField, starts: Tensor, strides: Tensor, outside: Tensor) -> Tensor:
    """A step that is inside, and followed by one that is outside. Step 0 is inside, and the step `outside` is not."""
    inside = torch.zeros_like(outside)
    for _ in range(_HALVINGS):
        middle = ((inside + outside) / 2).floor()
        is_outside = view.finds_outside(starts.addcmul(strides, middle[:, None]))
        inside, outside = inside.where(is_outside, middle), middle.where(is_outside, outside)
    return inside
