"""All of a model but its splats, as the JSON that every format keeps in its header."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from torch import Tensor

from impasto.errors import ImpastoError
from impasto.model import Frame, Model, Protocol
from impasto.primitives import PRIMITIVES, Primitive
from impasto.raster.drawing import Colour


@dataclass(frozen=True)
class Description:
    primitive: Primitive
    frame: Frame
    background: Colour = (0.0, 0.0, 0.0)
    protocol: Protocol | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.primitive, model.frame, model.background, model.protocol)

    def model(self, fields: Mapping[str, Tensor]) -> Model:
        bare = Model.from_fields(self.primitive, fields)
        return replace(bare, frame=self.frame, background=self.background, protocol=self.protocol)

    def to_json(self) -> dict[str, Any]:
        """Numbers are made floats, because 1 and 1.0 are equal but are written differently."""
        return {
            "primitive": {"name": self.primitive.name, "options": asdict(self.primitive)},
            "frame": {"origin": _triple(self.frame.origin), "scale": float(self.frame.scale)},
            "background": _triple(self.background),
            "protocol": self.protocol and asdict(self.protocol) | {"downscale": float(self.protocol.downscale)},
        }

    @classmethod
    def from_json(cls, header: Mapping[str, Any]) -> Self:
        """Raises ValueError, with the reason."""
        try:
            name, protocol = header["primitive"]["name"], header["protocol"]
            if name not in PRIMITIVES:
                raise ValueError(f"its splats are of the kind '{name}', which may need a newer impasto")
            frame = Frame(_triple(header["frame"]["origin"]), float(header["frame"]["scale"]))
            if not 0 < frame.scale < math.inf:
                raise ValueError(f"its frame has the scale {frame.scale}")
            primitive = PRIMITIVES[name](**header["primitive"]["options"])
            return cls(primitive, frame, _triple(header["background"]), protocol and Protocol(**protocol))
        except KeyError as error:
            raise ValueError(f"its header lacks {error}") from error
        except (ImpastoError, TypeError) as error:
            raise ValueError(error) from error


def _triple(values: tuple[float, float, float]) -> tuple[float, float, float]:
    x, y, z = map(float, values)
    return x, y, z
