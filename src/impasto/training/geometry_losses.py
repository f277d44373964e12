"""The distortion and normal losses of 2DGS (Huang et al. 2024) and of GOF (Yu et al. 2024), as gradients of a drawing.

Both are means over pixels. The normal loss is 1 - alpha N · N', with no gradient through alpha; N is the rendered
normal, and N' is that of the expected depth by central differences, or zero on the image's border.
GOF's, which a drawing of the median depth selects, is 1 - N · N' / |N| wherever all five pixels have a depth.
"""

from functools import cache

from impasto.canvas import Canvas
from impasto.lanes import (
    Buffer,
    Program,
    Value,
    cross,
    dot,
    gradients,
    lane_count,
    lane_index,
    normalised,
    target_for,
    total,
    where,
)
from impasto.primitives.viewpoint import Viewpoint
from impasto.raster.drawing import Drawing
from impasto.raster.spec import Spec

_CROSS = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)


def write_geometry_gradients(
    drawing: Drawing, normal_weight: float, distortion_weight: float, d_canvas: Canvas
) -> None:
    """Fill the planes of `d_canvas` for whichever of the normal, the depth and the distortion were drawn."""
    canvas = drawing.canvas
    weights = tuple(weight / (canvas.width * canvas.height) for weight in (normal_weight, distortion_weight))
    tasks = canvas.height * -(-canvas.width // target_for(drawing.workspace.device).width)
    _geometry_gradients(tasks, canvas, drawing.view, weights, d_canvas.data, spec=drawing.spec)


@Program
def _geometry_gradients(
    task: Value, canvas: Canvas, view: Viewpoint, weights: tuple[Value, Value], d_canvas: Buffer, *, spec: Spec
) -> None:
    across = (canvas.width + (lane_count() - 1)) // lane_count()
    left, y = task % across * lane_count(), task // across
    x, depth = left + lane_index(), "median_depth" if spec.wants("median_depth") else "depth"

    @cache
    def read(name: str, dx: int, dy: int) -> list[Value]:
        return [canvas.data.load(canvas.at(channel, left + dx, y + dy)) for channel in spec.planes.columns[name]]

    def point(dx: int, dy: int) -> list[Value]:
        ray = (x + (dx + 0.5) - view.cx) / view.fx, (y + (dy + 0.5) - view.cy) / view.fy, 1.0
        return [read(depth, dx, dy)[0] * part for part in ray]

    def agreement(dx: int, dy: int) -> Value:
        down = [a - b for a, b in zip(point(dx, dy + 1), point(dx, dy - 1), strict=True)]
        right = [a - b for a, b in zip(point(dx + 1, dy), point(dx - 1, dy), strict=True)]
        normal, of_depth = read("normal", dx, dy), normalised(cross(down, right))
        interior = (x + dx > 0) & (x + dx < canvas.width - 1) & (y + dy > 0) & (y + dy < canvas.height - 1)
        if depth == "depth":
            return where(interior, read("alpha", dx, dy)[0] * dot(normal, of_depth), 0.0)
        for across, below in _CROSS:
            interior &= read(depth, dx + across, dy + below)[0] > 0.0
        return where(interior, dot(normalised(normal), of_depth), 0.0)

    d_planes = {"distortion": [weights[1]]}
    if spec.wants("normal"):
        loss = -total(agreement(*offset) for offset in _CROSS)
        d_planes |= {name: gradients([(loss, weights[0])], read(name, 0, 0)) for name in (depth, "normal")}
    for name, values in d_planes.items():
        for channel, value in zip(spec.planes.columns[name], values, strict=False):
            d_canvas.store(canvas.at(channel, left, y), where(x < canvas.width, value, 0.0))
