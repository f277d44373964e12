"""Importing torch keeps one core busy for seconds. Another reads the capture and its first photos meanwhile."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from threading import Event

from impasto.capture import Capture

_MOST_PIXELS = 100_000_000


@contextmanager
def loading_meanwhile(load: Callable[[], Capture]) -> Iterator[Future[Capture]]:
    """Call `load` on another thread, which then decodes training photos until the block ends."""
    ended = Event()

    def preload() -> None:
        pixels = 0
        for view in loading.result().train:
            pixels += view.camera.width * view.camera.height
            if ended.is_set() or pixels > _MOST_PIXELS:
                return
            view.preload()  # a bad photo ends this quietly, and is reported when training reaches it

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        pool.submit(preload)
        try:
            # Numba's own start comes before torch's, so that the other thread can undistort without waiting for it.
            import_module("numba.core.registry").cpu_target.target_context.refresh()
            yield loading
        finally:
            ended.set()
