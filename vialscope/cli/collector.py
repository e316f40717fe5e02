"""Python's cycle collector, kept out of the way of commands that make or read a whole run."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records hold no cycles, yet walking them again and again takes a third of a large report's time."""
    was_running = gc.isenabled()
    gc.disable()
    atexit.register(gc.freeze)  # or Python walks them all several times more as it shuts down
    try:
        yield
    finally:
        # This ages what is left without a look at it, which spares the collection that has fallen due.
        gc.freeze()
        gc.unfreeze()
        if was_running:
            gc.enable()


@contextmanager
def collector_slowed() -> Iterator[None]:
    """With hundreds of calls in flight, the usual pace spends a tenth of the time on objects still in use."""
    before = gc.get_threshold()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*before)
