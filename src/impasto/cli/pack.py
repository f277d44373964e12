"""`impasto pack`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from impasto.camera import Camera
from impasto.capture import Capture
from impasto.cli.loading import capture_of, check_not_the_model, given_protocol, named_model
from impasto.cli.messages import Outcome, say
from impasto.errors import ImpastoError
from impasto.metrics import to_bytes
from impasto.model import Model
from impasto.rendering import render
from impasto.stream.ladder import ladder
from impasto.stream.packing import pack
from impasto.stream.viewpoints import guessed_cameras
from impasto.training.run import Run

_MOST_OWN_PICTURES = 16


def run(arguments: Namespace) -> Outcome:
    check_not_the_model(arguments)
    model = named_model(arguments)
    capture = _capture(model, arguments)
    cameras = [view.camera for view in capture.train or capture.views] if capture else model.cameras
    say(f"Packing {len(model):,} splats, which takes about as long as 2,000 steps of training")
    packed = pack(model, arguments.output, cameras=cameras, max_bytes=arguments.max_bytes)

    facts: dict[str, object] = {"file": str(arguments.output), **asdict(packed)}
    lines = [
        f"Wrote {packed.primitives:,} splats to {arguments.output} "
        f"({packed.bytes:,} bytes, {packed.bytes / packed.primitives:.1f} a splat)",
        f"Fidelity  {packed.fidelity:.1f} dB against the model's own pictures",
    ]
    if arguments.ladder:
        say("Scoring each prefix")
        against, pictures = _pictures(model, capture)
        prefixes = ladder(arguments.output, pictures)
        facts |= {"ladder": [asdict(prefix) for prefix in prefixes], "ladder_against": against}
        lines.append(f"{'Bytes':>13} {'Splats':>11}  PSNR against {against}")
        lines += [f"{prefix.bytes:>13,} {prefix.primitives:>11,}  {prefix.psnr:.2f} dB" for prefix in prefixes]
    return Outcome("\n".join(lines), facts)


def _capture(model: Model, arguments: Namespace) -> Capture | None:
    """The one that is named. Otherwise the run's own, if it is needed and is still there."""
    is_needed = arguments.ladder or not model.cameras or given_protocol(arguments)
    path = arguments.capture
    if not path and is_needed and (record := Run(arguments.model).read_record()) and Path(record.capture).exists():
        path = Path(record.capture)
    if not path and given_protocol(arguments):
        raise ImpastoError("--downscale, --test-every and --images apply to a capture. Name it with --cameras.")
    return capture_of(model, path, arguments) if path else None


def _pictures(model: Model, capture: Capture | None) -> tuple[str, list[tuple[Camera, Tensor]]]:
    if capture and capture.test:
        photos = [(view.camera, torch.from_numpy(view.rgb(model.background)).to(model.device)) for view in capture.test]
        return "held-out photos", photos
    cameras = [view.camera for view in capture.views] if capture else model.cameras or guessed_cameras(model)
    cameras = cameras[:: -(-len(cameras) // _MOST_OWN_PICTURES)]
    return "the model's own pictures", [(camera, to_bytes(render(model, camera).rgb)) for camera in cameras]
