"""The command line. A command is a parser in `arguments`, and a module of its name with a function `run`.

Only the command that runs is imported, so that help never waits for torch.
"""

import gc
import json
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from impasto.cli.arguments import build_parser
from impasto.cli.messages import Outcome, say, showing_logs
from impasto.errors import ImpastoError

_FAILED, _INTERRUPTED = 1, 130


def main() -> None:
    """Be the `impasto` process."""
    # Otherwise torch's idle threads spin on the cores that our kernels are about to use.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Kernels read large tables out of order, which is faster in huge pages.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # torch is many objects and little garbage, and searching it for cycles slows the start.
    gc.set_threshold(1_000_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves the terminal tidy
    status = execute(sys.argv[1:])
    os._exit(status)  # every file is closed by now, and taking torch apart is slow


def execute(words: Sequence[str]) -> int:
    """Run one command line, and return its exit status. Results go to stdout, and all else to stderr."""
    try:
        arguments = build_parser().parse_args(words, Namespace(started=time.monotonic()))
        with showing_logs():
            outcome: Outcome = import_module(f"impasto.cli.{arguments.command}").run(arguments)
    except ImpastoError as error:
        say(f"Error: {error}")
    except (FileExistsError, NotADirectoryError) as error:
        say(f"Error: {error.filename} cannot be a folder, as a file is in the way. Choose another name.")
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}" if error.filename else error
        say(f"Error: {reason}. Check the path, its permissions and the space on its disk.")
    except KeyboardInterrupt as interruption:
        say(f"Stopped. {interruption}".strip())
        return _INTERRUPTED
    else:
        with suppress(BrokenPipeError):  # as after `| head`
            print(json.dumps(outcome.facts) if arguments.json else outcome.text, flush=True)
        return 0
    return _FAILED
