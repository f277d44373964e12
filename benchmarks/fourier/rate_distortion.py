"""What a model is worth at each size: as a stream, by truncation alone, and by pruning alone.

The last two use the stream's coder, tiers and final steps, with no refitting. So does "order alone", which tells
what the stream gains by its order from what it gains by refitting.
"""

import math
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

import impasto
from benchmarks.runs import Runs, Trained, print_heading, print_row, with_mean
from impasto.primitives.fourier import FREQUENCIES
from impasto.stream.judge import Judge
from impasto.stream.ladder import ladder
from impasto.stream.packer import Packer
from impasto.stream.plan import Offer
from impasto.stream.source import Source

_FITTED_SIZES = 4, 8, 16  # bytes a splat, for --max-bytes

Curve = list[tuple[float, float]]  # bytes for each splat of the whole model, and PSNR


class _Curves(NamedTuple):
    whole: float  # the PSNR of the model itself
    seconds: float  # to pack
    stream: Curve
    fitted: Curve
    order: Curve
    pruning: Curve
    truncation: Curve

    def loss_with(self, share: float) -> float:
        return self.whole - [score for size, score in self.stream if size <= share * self.stream[-1][0]][-1]

    def worst_relapse(self) -> float:
        scores = np.array(self.stream)[:, 1]
        return float((np.maximum.accumulate(scores) - scores).max())


def report(runs: Runs, picture: Path) -> None:
    curves = [_measured(run) for run in runs.of("fourier")]
    rows: dict[str, Callable[[_Curves], float]] = {
        "Bytes a splat": lambda c: c.stream[-1][0],
        "dB lost: the whole stream": lambda c: c.loss_with(1),
        "Its first 50%": lambda c: c.loss_with(0.5),
        "Its first 25%": lambda c: c.loss_with(0.25),
        "Its first 5%": lambda c: c.loss_with(0.05),
        **{
            f"`--max-bytes` of {size} a splat": lambda c, index=index: c.whole - c.fitted[index][1]
            for index, size in enumerate(_FITTED_SIZES)
        },
        "Most that a longer prefix loses to a shorter": _Curves.worst_relapse,
    }
    print_heading(f"The stream: {runs.title}", "", *runs.names, "Mean")
    for name, figure in rows.items():
        print_row(name, *with_mean(map(figure, curves)))
    print(f"\nPacking takes {fmean(c.seconds for c in curves):.0f} s.")
    _plot(dict(zip(runs.names, curves, strict=True)), picture)


def _measured(run: Trained) -> _Curves:
    model, path, started = run.model, run.path.with_suffix(".imp"), time.perf_counter()
    impasto.pack(model, path)
    seconds = time.perf_counter() - started
    photos = [(view.camera, torch.from_numpy(view.rgb(model.background))) for view in run.capture.test]
    stream = [(prefix.bytes / len(model), prefix.psnr) for prefix in ladder(path, photos)]

    judge = Judge(model, model.cameras)
    packer = Packer(judge, Source.of(judge))
    offers, terms = packer.whole_plan.chosen(math.inf), packer.source.columns.layout.columns["terms"]

    def point(sent: list[Offer]) -> tuple[float, float]:
        return sum(offer.size for offer in sent) / len(model), run.score(packer.decoded([o.payload for o in sent]))

    fitted = []
    for size in _FITTED_SIZES:
        (limited := path.with_suffix(f".{size}.imp")).write_bytes(packer.within(size * len(model)).data)
        fitted.append((limited.stat().st_size / len(model), run.score(impasto.load_model(limited))))
    order = [point(offers[:count]) for count in range(len(offers), 0, -len(offers) // 16)]
    pruning = [point([o for o in offers if o.block.tier <= last]) for last in range(len(packer.source.tiers))]
    truncation = [point([o for o in offers if o.block.first_column not in terms[2 * k :]]) for k in range(FREQUENCIES)]
    return _Curves(run.score(), seconds, stream, fitted, order, pruning, truncation)


def _plot(curves: dict[str, _Curves], path: Path) -> None:
    from matplotlib.figure import Figure  # only this part needs it

    figure = Figure(figsize=(3.6 * len(curves), 3.4), layout="constrained")
    for axes, (name, c) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        axes.axhline(c.whole, color="grey", linestyle=":", label="the model")
        axes.plot(*zip(*c.stream, strict=True), drawstyle="steps-post", label="prefixes of the stream")
        axes.plot(*zip(*c.order, strict=True), "C0--", linewidth=1, label="its order alone")
        axes.plot(*zip(*c.pruning, strict=True), ".-", label="pruning alone")
        axes.plot(*zip(*c.truncation, strict=True), ".-", label="truncation alone")
        axes.plot(*zip(*c.fitted, strict=True), "k*", label="--max-bytes")
        axes.set(title=name, xlabel="bytes a splat of the model", ylabel="held-out PSNR (dB)", xlim=(0, None))
        axes.set_ylim(c.whole - 10, c.whole + 0.5)
    axes.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=90)
