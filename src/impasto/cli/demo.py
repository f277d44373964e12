"""`impasto demo`."""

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
    device, scene = set_up_hardware(arguments.device, arguments.threads), arguments.output / "capture"
    for name, value in _DEFAULTS.items():
        if getattr(arguments, name) is None and name not in dict(arguments.settings):
            setattr(arguments, name, value)
    if not arguments.overwrite and any(path.exists() for path in (scene, Run(arguments.output).record)):
        raise ImpastoError(f"{arguments.output} is in use. Replace it with --overwrite, or choose another with -o.")

    with Run(arguments.output).locked():
        say(f"Ray tracing a still life into {scene}")
        write_scene(scene)
    return train_and_score(load_capture(scene), device, arguments)
