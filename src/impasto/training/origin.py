"""Starting a run from what another has learnt."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.capture import Capture
from impasto.errors import ImpastoError
from impasto.evaluation import implied_training_views
from impasto.formats import load_model
from impasto.model import Model
from impasto.training.checkpoint import read_checkpoint
from impasto.training.population import Population
from impasto.training.recipe import Recipe
from impasto.training.record import Record
from impasto.training.run import Run
from impasto.training.settings import flatten
from impasto.training.state import State, prefixed, state_of

Source = Model | str | PathLike[str]

_AFTER_THE_END = 0.6  # the point of the schedule that a finished model goes back to, where images are whole
# That train each primitive. A model with no record does not say which it was, and gets the first.
_METHODS = {
    "gaussian": ["mcmc", "3dgs"],
    "ray-gaussian": ["gof"],
    "surfel": ["2dgs-mcmc", "2dgs"],
    "fourier": ["fourier"],
}
_INHERITED = "primitive.", "losses.", "appearance.", "budget", "paper", "plain_adam", "random_background", "filter_"
# The settings that each part of the state depends on. The inherited ones would undo a change of `paper`.
_LEARNT_FOR = {
    "splats": ["primitive.", "sh_degree", "plain_adam", "paper"],
    "texture": ["texture."],
    "appearance": ["appearance.network"],
}


@dataclass(frozen=True)
class Origin:
    """A model or a checkpoint, with the choices that a new run inherits from it."""

    path: Path | None
    method: str
    texture: str
    settings: dict[str, Any]
    _source: Model | Mapping[str, Tensor]
    _record: Record | None = None

    @classmethod
    def of(cls, source: Source) -> Self:
        """A model, a model file, or a run's folder. A run that was stopped is carried on from its checkpoint."""
        if isinstance(source, Model):
            return cls._of_model(source, None, None)
        run = Run(Path(source).expanduser().resolve())
        record = run.read_record()
        if not record or run.model.exists() or (state := read_checkpoint(run.checkpoint)) is None:
            return cls._of_model(load_model(run.folder), run.folder, record)
        begin = record.settings.get("begin", 0.0)
        progress = begin + (1 - begin) * int(state["step"]) / record.settings["steps"]
        rest = {"begin": min(progress, 0.999), "steps": record.settings["steps"] - int(state["step"])}
        return cls(run.folder, record.method, record.texture, record.settings | rest, state, record)

    @classmethod
    def _of_model(cls, model: Model, path: Path | None, record: Record | None) -> Self:
        if not len(model):
            raise ImpastoError(f"{path or 'The model'} has no splats to start from.")
        recorded = {
            key: value for key, value in (record.settings if record else {}).items() if key.startswith(_INHERITED)
        }
        settings = {"budget": len(model)} | recorded | flatten(model.primitive, "primitive.")
        settings |= flatten(model.texture.painter, "texture.") if model.texture else {}
        settings |= {"begin": _AFTER_THE_END, "sh_degree": model.sh_degree, "background": model.background}
        method = record.method if record else _METHODS[model.primitive.name][0]
        return cls(path, method, model.texture.painter.name if model.texture else "none", settings, model, record)

    def settings_for(self, method: str, texture: str) -> dict[str, object]:
        """What a new run inherits. Another texture starts afresh."""
        if isinstance(self._source, Model) and not self._record:
            kind = self._source.primitive.name
            if method not in (methods := _METHODS[kind]):
                raise ImpastoError(f"{self._name} has {kind} splats, which need --method {' or '.join(methods)}.")
        elif method != self.method:
            raise ImpastoError(f"{self._name} was trained by {self.method}, not {method}. Leave out --method.")
        keeps = texture == self.texture
        return {key: value for key, value in self.settings.items() if keeps or not key.startswith("textur")}

    def settling(self, recipe: Recipe) -> dict[str, object]:
        """A finished model that is given no larger budget keeps its splats, and so needs no pressure to give any up."""
        if not isinstance(self._source, Model) or recipe.budget > self.settings["budget"]:
            return {}
        return {key: 0 for key in recipe.settings() if key == "densifier.stop" or key.endswith("_penalty")}

    def state(self, capture: Capture, recipe: Recipe) -> dict[str, Tensor]:
        """The trainer's, at step 0."""
        source = self._source
        if isinstance(source, Model):
            population = Population.of(source.splats, recipe.plain_adam)
            tensors = {name: part.detach() for name, part in source.texture.tensors.items()} if source.texture else {}
            source = state_of(0, source.frame, population) | prefixed("texture", tensors)
        has_its_views = self._record and [*self._record.train_views] == [view.name for view in capture.train]
        keeps = {"texture": recipe.texture and recipe.texture.name == self.texture, "appearance": has_its_views}
        kept = {name: part for name, part in source.items() if keeps.get(name.partition(".")[0], True)}
        self._check_fits(kept, recipe)
        self._check_world(capture)
        if seen := self._seen_test_views(capture):
            raise ImpastoError(
                f"{self._name} was trained on {seen[0]}, so it cannot be held out. Keep its --test-every."
            )
        return kept | {"step": torch.tensor(0)}

    def _check_fits(self, state: State, recipe: Recipe) -> None:
        fixed = tuple(start for name in state for start in _LEARNT_FOR.get(name.partition(".")[0], ()))
        for key, value in recipe.settings().items():
            if (
                key.startswith(fixed)
                and not key.startswith("texture.least_")
                and self.settings.get(key, value) != value
            ):
                raise ImpastoError(f"{self._name} was trained with {key} {self.settings[key]}, which cannot change.")
        if (count := int(state["count"])) > recipe.budget:
            raise ImpastoError(f"{self._name} has {count:,} splats, more than the budget of {recipe.budget:,}.")

    def _seen_test_views(self, capture: Capture) -> list[str]:
        """With no record, views are known by their poses, which several photos may share, or else by the protocol."""
        names = set(self._record.train_views) if self._record else set()
        if isinstance(self._source, Model) and not self._record:
            poses = {_pose(camera) for camera in self._source.cameras} - {_pose(view.camera) for view in capture.train}
            names = {view.name for view in capture.test if _pose(view.camera) in poses}
            names |= set() if self._source.cameras else implied_training_views(self._source, capture) or set()
        return [view.name for view in capture.test if view.name in names]

    def _check_world(self, capture: Capture) -> None:
        known = self._source.cameras if isinstance(self._source, Model) else ()
        if known and {_pose(camera) for camera in known}.isdisjoint(_pose(view.camera) for view in capture.views):
            raise ImpastoError(
                f"{self._name} shares no pose with {capture.path}, so it may lie in another world.\n"
                "Name the capture that it was trained on, or train from the start."
            )

    @property
    def _name(self) -> str:
        return str(self.path or "The model")


def _pose(camera: Camera) -> tuple[float, ...]:
    return tuple(camera.cam_from_world.round(6).flat)
