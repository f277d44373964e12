"""Nested frozen dataclasses as flat `dotted.key = value` settings."""

import difflib
import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar

from impasto.errors import ImpastoError

Part = TypeVar("Part")


class Limit(NamedTuple):
    least: float
    most: float
    meaning: str = ""


def flatten(part: Any, prefix: str = "") -> dict[str, Any]:
    """Leaves out fields with the metadata `scheduled`, which a recipe sets step by step, and parts that are None."""
    flat: dict[str, Any] = {}
    for field in fields(part):
        value, key = getattr(part, field.name), prefix + field.name
        if value is not None and not field.metadata.get("scheduled"):
            flat |= flatten(value, f"{key}.") if is_dataclass(value) else {key: value}
    return flat


def check_limits(part: Any, limits: Mapping[str, Limit]) -> None:
    """The keys of `limits` are shell patterns. A setting must keep within all that it matches."""
    for (key, value), (pattern, limit) in itertools.product(flatten(part).items(), limits.items()):
        numbers = value if isinstance(value, tuple) else [value]
        if fnmatchcase(key, pattern) and not all(limit.least <= number <= limit.most for number in numbers):
            meaning = f" It is {limit.meaning}." if limit.meaning else ""
            raise ImpastoError(f"{key} must be between {limit.least:,} and {limit.most:,}, not {value}.{meaning}")


def override(part: Part, settings: Mapping[str, object]) -> Part:
    """A copy with some settings changed. Each takes the type of the value that it replaces, and may be text."""
    current = flatten(part)
    for key in settings.keys() - current.keys():
        close = difflib.get_close_matches(key, current, cutoff=0.5) or current
        raise ImpastoError(f"There is no setting '{key}'. Try one of: {', '.join(close)}.")
    changed: Part = _rebuilt(part, {key: _like(current[key], value, key) for key, value in settings.items()}, "")
    return changed


def _rebuilt(part: Any, values: dict[str, Any], prefix: str) -> Any:
    changes = {}
    for field in fields(part):
        value, key = getattr(part, field.name), prefix + field.name
        changes[field.name] = _rebuilt(value, values, f"{key}.") if is_dataclass(value) else values.get(key, value)
    return replace(part, **changes)


def _like(example: Any, value: Any, key: str) -> Any:
    if isinstance(example, tuple):
        parts = value.strip("[]() ").split(",") if isinstance(value, str) else value
        if not isinstance(parts, list | tuple) or len(parts) != len(example):
            raise ImpastoError(f"The setting '{key}' needs {len(example)} numbers with commas between, not {value!r}.")
        return tuple(_like(*pair, key) for pair in zip(example, parts, strict=True))
    try:
        parsed = json.loads(value.lower()) if isinstance(value, str) and isinstance(example, bool) else value
        parsed = parsed if isinstance(example, bool) else float(parsed)
        if isinstance(example, bool) and parsed in (True, False):
            return bool(parsed)
        if not isinstance(example, bool) and 0 <= parsed < math.inf and type(example)(parsed) == parsed:
            return type(example)(parsed)
    except (TypeError, ValueError):
        pass
    wanted = {bool: "true or false", int: "a whole number, 0 or more", float: "a number, 0 or more"}[type(example)]
    raise ImpastoError(f"The setting '{key}' needs {wanted}, not {value!r}.")
