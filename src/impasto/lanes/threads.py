"""The threads that CPU kernels run on. Kernels release the GIL, so plain Python threads use every core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


def thread_count() -> int:
    """Follows `torch.set_num_threads`, so that one setting governs everything."""
    return torch.get_num_threads()


@cache
def _pool(process: int, helpers: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(helpers, thread_name_prefix="impasto")


def on_every_thread(work: Callable[[int, int], object]) -> None:
    """Call `work(index, count)` once on each of `count` threads, and wait for them all."""
    count = thread_count()
    others = [_pool(os.getpid(), count - 1).submit(work, index, count) for index in range(1, count)]
    try:
        work(0, count)
    finally:
        # Also after Ctrl-C: the others are still writing to the caller's tensors.
        for other in others:
            other.result()
