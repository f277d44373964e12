"""What commands say."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple


class Outcome(NamedTuple):
    """A command's result, for people and for `--json`."""

    text: str
    facts: Mapping[str, object]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    minutes, hours = round(seconds / 60), seconds / 3600
    return f"{seconds:.0f} s" if seconds < 100 else f"{minutes} min" if minutes < 100 else f"{hours:.1f} h"


class _LogMessages(logging.Handler):
    _has_compiled = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"Warning: {record.getMessage()}")
        elif record.name == "impasto.compile" and not self._has_compiled:
            self._has_compiled = True
            say("Compiling kernels for this machine. They are kept, so this wait does not recur.")


@contextmanager
def showing_logs() -> Iterator[None]:
    """Pass on the library's warnings, and its first word of compiling."""
    logger, handler = logging.getLogger("impasto"), _LogMessages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
