"""This process's own settings, for a run with hundreds of calls in flight."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_NEW_OBJECTS_A_COLLECTION = 20_000
_OPEN_FILES = (65_536, 10_240)  # macOS may turn the first down, though it states no hard limit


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


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """At Python's usual pace, the cycle collector takes a tenth of a run walking over calls in flight."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], _NEW_OBJECTS_A_COLLECTION))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
