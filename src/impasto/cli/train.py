"""`impasto train`. Whatever needs torch is imported late, so that the capture can load meanwhile."""

import shlex
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import impasto
from impasto.capture import Capture, load_capture
from impasto.capture.report import describe
from impasto.cli.inspect import in_words
from impasto.cli.loading import given_protocol, set_up_hardware
from impasto.cli.messages import Outcome, duration, say
from impasto.errors import ImpastoError

if TYPE_CHECKING:
    import torch

_LONGEST_SIDE = {"cpu": 1024, "cuda": 2048}


def run(arguments: Namespace) -> Outcome:
    path, protocol, device_name = _request(arguments)
    limits = {} if "downscale" in protocol else _LONGEST_SIDE
    load, expected = partial(load_capture, path, **protocol), "cpu" if device_name in (None, "cpu") else "cuda"
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load, longest_side=limits.get(expected))
        device = set_up_hardware(device_name, arguments.threads)
        import_module("impasto.training.api")
    capture = loading.result()
    if limits and capture.downscale > 1 and device.type != expected:
        capture = load(longest_side=limits[device.type])
    if limits and capture.downscale > 1:
        say(
            f"Photos are reduced {capture.downscale:g} times, to fit {limits[device.type]} pixels. "
            "--downscale 1 keeps them as they are."
        )
    choices = {"resume": arguments.resume, "background": arguments.background, "start_from": arguments.origin}
    return train_and_score(capture, device, arguments, **choices)


def train_and_score(capture: Capture, device: "torch.device", arguments: Namespace, **choices: Any) -> Outcome:
    from impasto.cli.ending import score_and_picture
    from impasto.cli.progress import showing_progress
    from impasto.training.run import Run

    folder = Run(arguments.output)
    try:
        with showing_progress(device, opening=in_words(capture, describe(capture))) as on_progress:
            model = impasto.train(
                capture,
                method=arguments.method,
                texture=arguments.texture,
                paper=arguments.paper,
                steps=arguments.steps,
                budget=arguments.budget,
                seed=arguments.seed,
                device=device,
                settings=dict(arguments.settings),
                run=folder.folder,
                overwrite=arguments.overwrite,
                on_progress=on_progress,
                **choices,
            )
        with folder.locked():
            record, ending = folder.read_record(), score_and_picture(model, capture, folder.picture)
    except KeyboardInterrupt:
        if not folder.record.exists():
            raise
        raise KeyboardInterrupt(f"To carry on: impasto train -o {shlex.quote(str(folder.folder))} --resume") from None

    assert record is not None
    steps, seconds = record.settings["steps"], time.monotonic() - arguments.started
    text = f"Model     {folder.model}: {len(model):,} splats after {steps:,} steps ({duration(seconds)})"
    facts = {"steps": steps, "primitives": len(model), "seconds": round(seconds, 2), "model": str(folder.model)}
    return Outcome(f"{text}\n{ending.text}", {**facts, **ending.facts})


def _request(arguments: Namespace) -> tuple[Path, dict[str, Any], str | None]:
    """The capture's path, its protocol and the device. What the options leave out comes from the earlier run."""
    path, protocol, device = arguments.capture, given_protocol(arguments), arguments.device
    if arguments.resume:
        from impasto.training.run import Run

        if record := Run(arguments.output).read_record():
            return path or Path(record.capture), record.protocol | protocol, device or record.device
        if path is None and not arguments.origin:
            raise ImpastoError(f"{arguments.output} holds no run to resume. Start one with `impasto train CAPTURE`.")
        say(f"{arguments.output} holds no run to resume, so one starts now.")
    if arguments.origin:
        from impasto.training.run import Run

        if record := Run(arguments.origin).read_record():
            return path or Path(record.capture), record.protocol | protocol, device
        if trained := impasto.load_model(arguments.origin).protocol:
            protocol = asdict(trained) | protocol
    if path is None:
        raise ImpastoError("Name the capture to train on: impasto train CAPTURE -o RUN.")
    return path, protocol, device
