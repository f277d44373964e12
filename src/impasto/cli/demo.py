"""`impasto demo`."""

import shutil
from argparse import Namespace

from impasto.capture import load_capture
from impasto.cli.loading import set_up_hardware
from impasto.cli.messages import Outcome, say
from impasto.cli.train import train_and_score
from impasto.demo import write_scene
from impasto.errors import ImpastoError
from impasto.training.run import Run

_DEFAULTS = {"steps": 800, "budget": 8000}


def run(arguments: Namespace) -> Outcome:
    device = set_up_hardware(arguments.device, arguments.threads)
    folder, scene = Run(arguments.output), arguments.output / "capture"
    for name, value in _DEFAULTS.items():
        if getattr(arguments, name) is None and name not in dict(arguments.settings):
            setattr(arguments, name, value)
    if not arguments.overwrite and any(path.exists() for path in (scene, folder.record)):
        raise ImpastoError(f"{arguments.output} is in use. Replace it with --overwrite, or choose another with -o.")

    with folder.locked():
        is_new = not scene.exists()
        say(f"Ray tracing a still life into {scene}")
        write_scene(scene)
    try:
        return train_and_score(load_capture(scene), device, arguments)
    finally:
        if is_new and not folder.record.exists():  # or a mistyped option would leave the folder in use
            shutil.rmtree(scene)
