"""From surfels in the scene to the children that can replace them."""

import torch
from torch import Tensor

from impasto.primitives.series import equal_area_radii, terms_of
from impasto.training.densify.base import displaced_means, rows_where, select
from impasto.training.densify.lobes.comparison import relative_errors
from impasto.training.densify.lobes.network import pretrained
from impasto.training.densify.lobes.shapes import Shapes
from impasto.training.densify.lobes.valleys import find_lobes
from impasto.training.population import Children

MAX_ERROR = 0.35  # relative, in the L2 norm of alpha
_CHECK_SIDE = 20  # pixels, which measure the error to about 0.03


@torch.no_grad()
def decompose(splats: dict[str, Tensor], dome: bool) -> Children:
    """A child for each lobe of each surfel that has two or more, if together they draw nearly what it drew.

    `dome` is the primitive's. Parents are in ascending order. Children keep their parent's orientation and aspect.
    """
    terms = terms_of(splats)
    shapes = Shapes.standard(terms, splats["log_sigmas"], splats["opacity_logits"], dome)
    lobes = find_lobes(shapes)
    children = pretrained(terms.device, dome)(shapes, lobes)

    lobed, families = lobes.parents.unique_consecutive(return_inverse=True)  # type: ignore[no-untyped-call]
    errors = relative_errors(shapes.take(lobed), children, families, _CHECK_SIDE)
    faithful = rows_where(errors[families] <= MAX_ERROR)
    rows, children = lobes.parents[faithful], children.take(faithful)

    parents, units = select(splats, rows), equal_area_radii(terms[rows])
    offsets, aspects = children.centres * units, parents["log_aspects"].exp()
    stretched = torch.cat([offsets.real * aspects, offsets.imag / aspects, torch.zeros_like(aspects)], dim=1)
    fields = children.fields(units, cartesian="terms" in splats)
    return Children(rows, fields | {"means": displaced_means(parents, stretched)})
