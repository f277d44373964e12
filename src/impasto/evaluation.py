"""Scoring a model against photos, and saying exactly how."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from impasto.capture import Capture, View
from impasto.errors import ImpastoError
from impasto.metrics import Lpips, LpipsForm, psnr, ssim, to_bytes
from impasto.model import Model
from impasto.parallel import map_ahead
from impasto.raster.drawing import Colour
from impasto.rendering import Frequencies, render
from impasto.workspace import Workspace

Split: TypeAlias = Literal["test", "train", "all"]

_log = logging.getLogger("impasto")


@dataclass(frozen=True)
class ViewScore:
    name: str
    psnr: float
    ssim: float
    lpips: float | None


@dataclass(frozen=True)
class Conditions:
    """What two scores must share before they are compared."""

    split: Split
    test_every: int  # 0 if the capture has its own split, or no view is held out
    downscale: float
    images: str | None
    background: Colour
    frequencies: Frequencies | None
    lpips: str | None  # the network and its input range


@dataclass(frozen=True)
class Scores:
    """Means over the views. `dataclasses.asdict` gives JSON."""

    psnr: float
    ssim: float
    lpips: float | None
    views: int
    trained_on: int | None  # how many of those views the model was trained on, if that is known
    protocol: Conditions
    per_view: tuple[ViewScore, ...]


def evaluate(
    model: Model,
    capture: Capture,
    *,
    split: Split = "test",
    frequencies: Frequencies | None = None,
    lpips: LpipsForm | None = None,
    trained_on: Collection[str] | None = None,
) -> Scores:
    """Score a model on a capture's views, with renders clamped and rounded to 8 bits.

    Args:
        split: Which views to score. A warning is logged if test views may have been trained on.
        frequencies: A Fourier model's level of detail.
        lpips: Which form of LPIPS to add. It stays None, with a warning, if the `lpips` extra is not installed.
        trained_on: The names of the views that the model was trained on, if its protocol does not imply them.
    """
    views = views_of(capture, split)
    if trained_on is None:
        trained_on = implied_training_views(model, capture)
    seen = None if trained_on is None else len({view.name for view in views}.intersection(trained_on))
    if trained_on and not any(view.name in trained_on for view in capture.views):
        _log.warning("The model was trained on no view of %s by name. Is this its capture?", capture.path)
    elif split == "test" and seen is None:
        _log.warning("The model does not record which views it was trained on, so these may be among them.")
    elif split == "test" and seen:
        _log.warning("The model was trained on %d of these %d views, so the score flatters it.", seen, len(views))

    perceptual = Lpips(lpips, model.device) if lpips and Lpips.is_installed() else None
    if lpips and not perceptual:
        _log.warning('LPIPS is left out, as its extra is not installed: pip install ".[lpips]" in impasto\'s folder.')

    workspace = Workspace(model.device)
    scores = tuple(
        ViewScore(view.name, psnr(*pair), ssim(*pair, workspace), perceptual(*pair) if perceptual else None)
        for view, pair in zip(views, renders_and_photos(model, views, frequencies), strict=True)
    )
    loading = capture.test_every, capture.downscale, capture.images
    return Scores(
        psnr=fmean(score.psnr for score in scores),
        ssim=fmean(score.ssim for score in scores),
        lpips=fmean(score.lpips for score in scores if score.lpips is not None) if perceptual else None,
        views=len(views),
        trained_on=seen,
        protocol=Conditions(split, *loading, model.background, frequencies, perceptual.label if perceptual else None),
        per_view=scores,
    )


def views_of(capture: Capture, split: Split) -> Sequence[View]:
    splits = {"test": capture.test, "train": capture.train, "all": capture.views}
    if split not in splits:
        raise ImpastoError(f"split must be among {', '.join(splits)}, not {split!r}.")
    if not splits[split]:
        raise ImpastoError(
            f"{capture.path} has no {split} views with --test-every {capture.test_every}. Use --split all."
        )
    return splits[split]


def renders_and_photos(
    model: Model, views: Sequence[View], frequencies: Frequencies | None = None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Pairs of bytes [H, W, 3] on the model's device, both over the model's background."""
    for view, photo in zip(views, map_ahead(lambda view: view.rgb(model.background), views), strict=True):
        with torch.no_grad():
            image = render(model, view.camera, frequencies=frequencies).rgb
        yield to_bytes(image), torch.from_numpy(photo).to(model.device)


def implied_training_views(model: Model, capture: Capture) -> set[str] | None:
    """The training views that the model's protocol would make of this capture."""
    if model.protocol is None:
        return None
    if capture.test and not capture.test_every:  # the capture's own split, which no protocol changes
        return {view.name for view in capture.train}
    every = model.protocol.test_every
    return {view.name for index, view in enumerate(capture.views) if not every or index % every}
