"""Signals, open files and memory. Only the command line may tune its process."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130
_GRACE_S = 2.0  # presses within this time of the first are taken as part of it
_SHOW_CURSOR = b"\x1b[?25h\n"
_OPEN_FILES = (65_536, 10_240)  # macOS may turn the first down, though it states no hard limit
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


@contextmanager
def interrupting_once() -> Iterator[None]:
    """The first Ctrl-C or SIGTERM lets a command tidy up, and later ones never break into that.

    After an interrupt the handlers stay, since the process has yet to shut down.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    first_at: float | None = None

    def interrupt(*_: object) -> None:
        nonlocal first_at
        if first_at is None:
            first_at = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - first_at > _GRACE_S:
            # A run is safe against a kill, and its sandboxes end with this process.
            with suppress(OSError, ValueError):
                if sys.stderr.isatty():
                    os.write(sys.stderr.fileno(), _SHOW_CURSOR)
            os._exit(INTERRUPTED)

    handled = [one for one in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(one) != signal.SIG_IGN]
    before = {one: signal.signal(one, interrupt) for one in handled}
    try:
        yield
    finally:
        if first_at is None:
            for one, handler in before.items():
                signal.signal(one, handler)


def allow_many_open_files() -> None:
    """Every call in flight holds a connection, and macOS starts a process with 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in _OPEN_FILES:
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            if soft == resource.RLIM_INFINITY or soft >= allowed:
                return
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                return


def tune_allocator() -> None:
    """Before any thread starts. Left alone, glibc keeps a few decoded images' worth for every thread."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 8_000_000)  # a larger block goes back as soon as it is freed
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 16_000_000)  # with less, the heap shrinks too often


def release_freed_memory() -> None:
    """glibc keeps what a run has freed, so its report would come on top of that."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # another C library
            getattr(ctypes.CDLL(None), function)(*arguments)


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
