"""Ctrl-C and SIGTERM: the first lets a command tidy up, and later ones never break into that."""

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


@contextmanager
def interrupting_once() -> Iterator[None]:
    """After an interrupt the handlers stay, since the process has yet to shut down."""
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

    heeded = [one for one in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(one) != signal.SIG_IGN]
    before = {one: signal.signal(one, interrupt) for one in heeded}
    try:
        yield
    finally:
        if first_at is None:
            for one, handler in before.items():
                signal.signal(one, handler)
