"""What a run was asked to do, in enough detail to carry on with it and to notice when that would be wrong."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self, get_origin

import numpy as np
import torch
from numpy.typing import ArrayLike

from impasto.capture import Capture, View
from impasto.errors import ImpastoError
from impasto.files import replacing
from impasto.formats.container import check_version
from impasto.training.recipe import Recipe

_VERSION = 3
# What runs of version 1 did, by settings that they did not have.
_SINCE_VERSION_1 = {"paper": False, "plain_adam": False}
_FOURIER_SINCE_VERSION_1 = {
    "primitive.cartesian": False,
    "primitive.dome": False,
    "densifier.split_share": 0.0,
    "level_every": 0,
}


@dataclass(frozen=True)
class Record:
    """Plain JSON values, so that one that was read equals the one that was written."""

    capture: str
    protocol: dict[str, Any]  # the arguments of `load_capture`
    method: str
    device: str
    settings: dict[str, Any]
    points: str  # a fingerprint
    train_views: dict[str, str]  # fingerprints, by name
    test_views: dict[str, str]
    texture: str = "none"
    origin: str = ""  # the run or the model that it started from

    @classmethod
    def of(cls, capture: Capture, recipe: Recipe, device: torch.device, origin: str = "") -> Self:
        return cls(
            capture=str(capture.path),
            protocol={"downscale": capture.downscale, "test_every": capture.test_every, "images": capture.images},
            method=recipe.method,
            device=device.type,
            settings=json.loads(json.dumps(recipe.settings())),
            points=_fingerprint(capture.points, capture.point_colours),
            train_views={view.name: _view_fingerprint(view) for view in capture.train},
            test_views={view.name: _view_fingerprint(view) for view in capture.test},
            texture=recipe.texture.name if recipe.texture else "none",
            origin=origin,
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            entries = json.loads(path.read_bytes())
            check_version(path, version := entries.pop("version"), _VERSION)
            record = cls(**entries)
            for field in fields(cls):
                if not isinstance(getattr(record, field.name), get_origin(field.type) or field.type):  # type: ignore[arg-type]
                    raise TypeError(f"its {field.name} is of the wrong type")
            if version == 1:
                record.settings.update(
                    _SINCE_VERSION_1, **_FOURIER_SINCE_VERSION_1 if record.method == "fourier" else {}
                )
            if version <= 2 and record.method in ("3dgs", "2dgs", "mcmc"):
                record.settings.update({"densifier.min_views": 0, "densifier.min_weight": 0.0})
                record.settings["start.whole_object"] = False
            return record
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ImpastoError(
                f"{path} is damaged, or is not the record of a run ({error}).\nTrain again in another folder."
            ) from error

    def write(self, path: Path) -> None:
        with replacing(path) as temporary:
            temporary.write_text(json.dumps({"version": _VERSION, **asdict(self)}, indent=2) + "\n")

    def check_same(self, asked: Self) -> None:
        """Refuse to carry on with something else. The capture may have moved, but must not have changed."""
        check_same_choices(self._choices(), asked._choices())
        views, views_now = self.train_views | self.test_views, asked.train_views | asked.test_views
        changed = {name for name, _ in views.items() ^ views_now.items()} or self.test_views.keys() ^ asked.test_views
        if changed or self.points != asked.points:
            what = f"{len(changed)} of its views, such as {min(changed)}" if changed else "its points"
            raise ImpastoError(
                f"{asked.capture} is not the capture that the run started with: it differs in {what}.\n"
                "Restore the capture, or start again with --overwrite."
            )

    def _choices(self) -> dict[str, object]:
        flags = {"device": self.device, **self.protocol}
        return {f"--{name.replace('_', '-')}": value for name, value in flags.items()} | self.settings


def check_same_choices(recorded: dict[str, object], asked: dict[str, object]) -> None:
    for name, value in asked.items():
        if name in recorded and value != recorded[name]:
            raise ImpastoError(
                f"The run was started with {name} {recorded[name]}, so it cannot resume with {name} {value}.\n"
                "Leave that out, or start again with --overwrite."
            )


def _view_fingerprint(view: View) -> str:
    """Takes a photo's length for its contents, since reading gigabytes would delay every start."""
    camera = view.camera
    return _fingerprint(
        [view.photo.path.stat().st_size, camera.fx, camera.fy, camera.cx, camera.cy], camera.cam_from_world
    )


def _fingerprint(*arrays: ArrayLike) -> str:
    # Rounded, and with no negative zeros, because another machine may invert a pose differently in the last bit.
    rounded = (np.asarray(array, np.float64).round(6) + 0.0 for array in arrays)
    return hashlib.sha256(b"".join(array.tobytes() for array in rounded)).hexdigest()[:16]
