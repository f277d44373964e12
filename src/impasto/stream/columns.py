"""The numbers that a stream holds for each splat: its fields, in forms where even steps suit the whole range."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from impasto.primitives import Primitive
from impasto.raster.harmonics import rest_size
from impasto.table import Layout

_LEAST_OPACITY = 1e-4
# Orthonormal rows: brightness, and two differences that are mostly near zero.
_OPPONENT_COLOURS = torch.nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


@dataclass(frozen=True, eq=False)
class Columns:
    primitive: Primitive
    sh_degree: int
    basis: Tensor  # [B, B], lower triangular: row j has the harmonics that the j-th colour of a splat stands for

    @cached_property
    def layout(self) -> Layout:
        own, details = dict(self.primitive.layout.sizes), self.primitive.details
        needed = {name: size for name, size in own.items() if name not in details}
        optional = {name: size for name, size in own.items() if name in details}
        rest = rest_size(self.sh_degree)
        return Layout.of(position=3, rotation=3, opacity=1, **needed, sh_dc=3, **optional, sh_rest=rest)

    @cached_property
    def layers(self) -> list[slice]:
        """Runs of columns that arrive together: the base, each level of the primitive's details, and each band."""
        columns, details = self.layout.columns, self.primitive.details
        starts = [0, *(start for name in details for start in columns[name][:: details[name]])]
        starts += [columns["sh_rest"].start + rest_size(degree) for degree in range(self.sh_degree + 1)]
        return list(map(slice, starts, starts[1:]))

    def values(self, fields: dict[str, Tensor]) -> Tensor:
        """[columns, N]."""
        quats = torch.nn.functional.normalize(fields["quats"], eps=1e-30)
        quats = quats.where(quats[:, :1] >= 0, -quats)
        coded = fields | _mixed(fields, self._harmonics_of_colours.inverse())
        coded |= {
            "position": fields["means"].asinh(),  # far splats are seen from afar
            "rotation": quats[:, 1:] / (1 + quats[:, :1]),
            "opacity": fields["opacity_logits"].sigmoid(),
        }
        return torch.cat([coded[name].T for name in self.layout.columns])

    def fields(self, values: Tensor) -> dict[str, Tensor]:
        """The inverse of `values`. It is differentiable."""
        parts = values.split_with_sizes([size for _, size in self.layout.sizes])
        fields = {name: part.T for name, part in zip(self.layout.columns, parts, strict=True)}
        rotation = fields.pop("rotation")
        squared = rotation.square().sum(1, keepdim=True)
        placed = {
            "means": fields.pop("position").sinh(),
            "quats": torch.cat([1 - squared, 2 * rotation], dim=1) / (1 + squared),
            "opacity_logits": fields.pop("opacity").logit(_LEAST_OPACITY),
        }
        return fields | placed | _mixed(fields, self._harmonics_of_colours)

    def unsaturated(self, values: Tensor) -> Tensor:
        """With full opacity just inside the range where `fields` has a slope."""
        values = values.clone()
        values[self.layout.columns["opacity"].start].clamp_(max=1 - 2 * _LEAST_OPACITY)
        return values

    @property
    def _harmonics_of_colours(self) -> Tensor:
        return torch.kron(self.basis.cpu().contiguous(), _OPPONENT_COLOURS)


def _mixed(fields: dict[str, Tensor], matrix: Tensor) -> dict[str, Tensor]:
    colours = torch.cat([fields["sh_dc"], fields["sh_rest"]], dim=1)
    mixed = colours @ matrix.to(colours)
    return {"sh_dc": mixed[:, :3], "sh_rest": mixed[:, 3:]}
