"""Putting off Ctrl-C until the work is safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def holding_signals() -> Iterator[list[int]]:
    """Keep back the first Ctrl-C or SIGTERM until the block ends; a second gets through at once.

    The list that is yielded holds the signal once it has come.
    """
    held: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # no other thread gets signals
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def hold(number: int, _frame: object) -> None:
        held.append(number)
        restore()

    for number in handlers:
        signal.signal(number, hold)
    try:
        yield held
    finally:
        restore()
    if held:
        signal.raise_signal(held[0])
