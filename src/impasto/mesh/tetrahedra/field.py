"""The opacity field of Yu et al. 2024: a point is outside if at least half of some camera's light reaches it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.capture import View
from impasto.lanes import target_for
from impasto.mesh.depth_maps import camera_of, mask_of
from impasto.mesh.tetrahedra.light import Frustum, trace_light
from impasto.model import Model
from impasto.raster.drawing import Projection
from impasto.raster.spec import Spec
from impasto.table import padded
from impasto.textures.painting import Painting
from impasto.workspace import Workspace

LEVEL = 0.5
_WORTH_DROPPING = 0.05  # the share of settled points that pays for copying the rest


@dataclass(frozen=True)
class ViewField:
    """What one view says of points [N, 3] in the model's own frame. Neighbours should follow one another."""

    projection: Projection
    frustum: Frustum

    def light(self, points: Tensor, least: float = LEVEL) -> Tensor:
        """[N]: NaN outside the view, and only an upper bound where it is below `least`."""
        projection, count = self.projection, len(points)
        lights, tasks = points.new_empty(padded(count)), -(-count // target_for(points.device).width)
        splats = projection.records, projection.bins, len(projection.bins.stops).bit_length()
        choices = {"spec": projection.spec, "tiling": projection.tiling}
        trace_light(tasks, points.contiguous(), count, self.frustum, *splats, least, lights, **choices)
        return lights[:count]

    def finds_outside(self, points: Tensor) -> Tensor:
        return self.light(points) >= LEVEL


@dataclass(frozen=True)
class OpacityField:
    """May be gone through many times. Each view is good until the next is taken."""

    solids: Model
    views: Sequence[View | Camera]
    max_depth: float | None = None  # in the capture's units

    def __iter__(self) -> Iterator[ViewField]:
        model, texture, workspace = self.solids, self.solids.texture, Workspace(self.solids.device)
        pattern = texture.painter if texture and texture.painter.alpha else None
        spec = Spec.of(model.primitive, model.splats.layout, 0, frozenset({"depth"}), pattern=pattern)
        far = (self.max_depth or math.inf) / model.frame.scale
        # Neighbouring views say much the same, so a shuffle settles most points sooner.
        for index in np.random.default_rng(0).permutation(len(self.views)):
            camera, mask = model.frame.own_camera(camera_of(self.views[index])), mask_of(self.views[index])
            mask = torch.ones(camera.height, camera.width, dtype=torch.bool) if mask is None else mask
            painting = Painting(texture, model.splats, workspace, keeps=True) if texture and pattern else None
            projection = Projection(model.splats, camera, spec, workspace, painting)
            yield ViewField(projection, Frustum(projection.view, far, mask.to(model.device, torch.int32).contiguous()))

    def sides(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Which points [N, 3] are inside, and which outside. One that is in no view is neither."""
        is_inside, is_outside = points.new_zeros((2, len(points)), dtype=torch.bool)
        rows, is_seen = torch.arange(len(points), device=points.device), torch.zeros_like(is_inside)
        for view in self:
            light = view.light(points)
            is_seen |= light < LEVEL
            is_lit = light >= LEVEL
            is_outside[rows[is_lit]] = True
            if is_lit.count_nonzero() > _WORTH_DROPPING * len(rows):
                stays = (~is_lit).nonzero().flatten()
                rows, points, is_seen = rows[stays], points[stays], is_seen[stays]
        is_inside[rows] = is_seen
        return is_inside & ~is_outside, is_outside
