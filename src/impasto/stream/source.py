"""A model made ready to be sent: its values in tiers, and what each is worth."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import torch
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.model import Model
from impasto.primitives import FourierSurfel, RayGaussian
from impasto.primitives.ray_gaussian import baked
from impasto.primitives.series import POLAR_FIELDS, fields_of, minimum_phase, terms_of
from impasto.stream.columns import Columns
from impasto.stream.judge import Judge
from impasto.stream.plan import Block
from impasto.stream.reader import BASIS_DECIMALS
from impasto.stream.tiers import ranked_tiers

_HUGE = 30.0  # stands in for an infinite logarithm
_LARGEST = 1e4  # far beyond any trained value, and well within what a piece can hold
_LEAST_CURVATURE = 0.01  # of a column's mean: a splat that these cameras hardly see may fill another's view
_ANY_DIRECTION = 0.05  # the weight of all directions beside those in use, for the same reason


def streamable(model: Model) -> Model:
    """The splats that can be drawn, with outlines in the form that can be cut short."""
    primitive, fields = model.primitive, {name: field.detach() for name, field in model.splats.fields().items()}
    is_sound = torch.cat([fields[name] for name in ("means", "sh_dc", "sh_rest")], dim=1).isfinite().all(1)
    is_sound &= fields["quats"].square().sum(1).log().isfinite()
    is_sound &= ~torch.cat(list(fields.values()), dim=1).isnan().any(1)
    fields = {name: _bounded(name, field[is_sound]) for name, field in fields.items()}
    if not is_sound.any():
        raise ImpastoError("The model has no splat that can be drawn, so there is nothing to pack.")
    if isinstance(primitive, RayGaussian):  # its filter has no gradient, by which the judge could weigh it
        fields = baked(fields)
    if isinstance(primitive, FourierSurfel) and not primitive.cartesian:
        outlines = fields_of(minimum_phase(terms_of(fields)).to(model.device), cartesian=True)
        fields = {name: field for name, field in fields.items() if name not in POLAR_FIELDS}
        fields |= {name: _bounded(name, field) for name, field in outlines.items()}
        primitive = replace(primitive, cartesian=True)
    return replace(model, primitive=primitive, splats=Model.from_fields(primitive, fields).splats)


def _bounded(name: str, field: Tensor) -> Tensor:
    """Means and quaternions are made small by the form that they are sent in."""
    return field if name in ("means", "quats") else field.nan_to_num(0.0, _HUGE, -_HUGE).clamp(-_LARGEST, _LARGEST)


@dataclass(frozen=True)
class Source:
    columns: Columns
    values: Tensor  # [columns, N], tier after tier
    tiers: list[slice]
    blocks: list[Block]

    @classmethod
    def of(cls, judge: Judge) -> Self:
        model, ranked = judge.model, ranked_tiers(judge)
        columns = Columns(model.primitive, model.sh_degree, _colour_basis(judge))
        values = columns.values(model.splats.fields())[:, torch.cat([tier.rows for tier in ranked])]
        curvatures = judge.curvatures(columns, values)
        if not curvatures.any():
            raise ImpastoError(
                "None of the cameras sees the model. Unless it is transparent, name its own capture with --cameras."
            )
        # A column that is clamped in every splat, as black is, has no slope, and yet cannot be left out.
        is_flat = ~curvatures.any(1)
        curvatures[is_flat] = curvatures.mean(1)[~is_flat].median()
        curvatures += _LEAST_CURVATURE * curvatures.mean(1, keepdim=True)
        errors = curvatures * values.square()
        for layer in columns.layers[1:]:
            # Neighbours lack a layer in the same way, so their errors add up to more than curvatures say.
            without = values.slice_scatter(torch.zeros_like(values[layer]), 0, layer.start, layer.stop)
            errors[layer] *= max(judge.error(judge.decoded(columns, without)) / (float(errors[layer].sum()) + 1e-30), 1)

        tiers = [slice(*ends) for ends in pairwise(accumulate((len(tier.rows) for tier in ranked), initial=0))]
        blocks = [
            Block(
                number,
                layer.start,
                values[layer, rows].cpu().numpy(),
                curvatures[layer, rows].cpu().numpy(),
                float(errors[layer, rows].sum()) if layer.start else tier.gain,
            )
            for number, (tier, rows) in enumerate(zip(ranked, tiers, strict=True))
            for layer in columns.layers
        ]
        return cls(columns, values, tiers, blocks)


def _colour_basis(judge: Judge) -> Tensor:
    """Harmonics made orthonormal, band by band, over the directions in use. The first is then the mean colour."""
    products = judge.harmonic_products()
    basis: Tensor = torch.linalg.cholesky(products + _ANY_DIRECTION * torch.eye(len(products))).inverse()
    return basis.tril().round(decimals=BASIS_DECIMALS).float()
