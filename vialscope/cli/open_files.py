"""The limit on open files, which only the command line may raise."""

import sys
from contextlib import suppress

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
