"""All of a model but its splats, as the JSON that every format keeps in its header."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from torch import Tensor

from impasto.errors import ImpastoError
from impasto.model import Frame, Model, Protocol
from impasto.primitives import PRIMITIVES, Primitive
from impasto.raster.drawing import Colour
from impasto.textures import Painter

_LARGEST = 1e100  # so that squares are finite too

Part = TypeVar("Part", bound=Primitive | Painter)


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
            "primitive": options_to_json(self.primitive),
            "frame": {"origin": _triple(self.frame.origin), "scale": float(self.frame.scale)},
            "background": _triple(self.background),
            "protocol": self.protocol and asdict(self.protocol) | {"downscale": float(self.protocol.downscale)},
        }

    @classmethod
    def from_json(cls, header: Mapping[str, Any]) -> Self:
        """Raises ValueError, with the reason."""
        try:
            primitive, protocol = options_from_json(header["primitive"], PRIMITIVES, "splats"), header["protocol"]
            origin = _triple([number(part, "origin") for part in header["frame"]["origin"]])
            frame = Frame(origin, number(header["frame"]["scale"], "scale", least=1 / _LARGEST))
            background = _triple([number(part, "background") for part in header["background"]])
            return cls(primitive, frame, background, None if protocol is None else _protocol(protocol))
        except KeyError as error:
            raise ValueError(f"its header lacks {error}") from error
        except (ImpastoError, TypeError) as error:
            raise ValueError(error) from error


def check_untextured(model: Model, path: Path) -> None:
    """For a format that has no place for a texture."""
    if model.texture:
        raise ImpastoError(
            f"{path} cannot hold this model's texture, and its splats were trained to be drawn with it.\n"
            "Keep the .safetensors file, or retrain them first: impasto train --from RUN --texture none -o NEW."
        )


def number(value: object, name: str, least: float = -_LARGEST) -> float:
    """An entry of a header, which may hold anything. Raises ValueError."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= _LARGEST:
        raise _wrong(name, value)
    return float(value)


def whole_number(value: object, name: str, least: float = -_LARGEST) -> int:
    if not isinstance(value, int):
        raise _wrong(name, value)
    number(value, name, least)
    return value


def options_to_json(part: Primitive | Painter) -> dict[str, Any]:
    return {"name": part.name, "options": asdict(part)}


def options_from_json(entry: Mapping[str, Any], kinds: Mapping[str, type[Part]], what: str) -> Part:
    """Each option must be of the type of its default, since kernels are traced with it."""
    if entry["name"] not in kinds:
        raise ValueError(f"its {what} are of the kind {reprlib.repr(entry['name'])}, which may need a newer impasto")
    kind, options = kinds[entry["name"]], entry["options"]
    defaults = asdict(kind())
    for name, value in {**options}.items():
        if name not in defaults:
            raise ValueError(f"its {what} have the option {reprlib.repr(name)}, which may need a newer impasto")
        if isinstance(defaults[name], bool):
            if value not in (False, True):
                raise _wrong(name, value)
        elif isinstance(defaults[name], int):
            whole_number(value, name)
        elif isinstance(defaults[name], float):
            number(value, name)
    return kind(**defaults | options)


def _protocol(entries: Mapping[str, Any]) -> Protocol:
    downscale, test_every = number(entries["downscale"], "downscale"), whole_number(entries["test_every"], "test_every")
    if not isinstance(images := entries.get("images"), str | None):
        raise _wrong("images", images)
    return Protocol(downscale, test_every, images)


def _wrong(name: str, value: object) -> ValueError:
    return ValueError(f"its header has the {name} {reprlib.repr(value)}")


def _triple(values: Sequence[float]) -> tuple[float, float, float]:
    x, y, z = map(float, values)
    return x, y, z
