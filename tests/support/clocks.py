"""Time limits that run out when the test says so, however fast or slow the machine is."""

import asyncio
import time

import pytest

from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.stopwatch import Stopwatch

SECOND_FILE = "a-second-has-passed"
PASS_A_SECOND = f"touch {SECOND_FILE}"


@pytest.fixture
def stopped_sandbox_clock(monkeypatch):
    """In new sandboxes time stands still, but for the one second that PASS_A_SECOND lets go by.

    A command with a deadline of up to a second is killed at that point, and no other command ever is.
    """
    program = RunnerSettings.program

    def with_stopped_clock(settings):
        file = f"{settings.task_dir}/{SECOND_FILE}"
        stop = f"""
timer = sys.modules["vialscope.sandbox.runner.timer"].CommandTimer
def tick(self):
    if os.path.exists({file!a}) and not hasattr(timer, "has_passed"):
        timer.has_passed, self.left_s = True, self.left_s - 1
    return 0.0
timer.tick = tick
"""
        return program(settings).replace(b"; module.main(", f"; exec({stop!a}); module.main(".encode())

    monkeypatch.setattr(RunnerSettings, "program", with_stopped_clock)


class LongLimit:
    """Give `SECONDS` as an attempt's or a request's time limit. The methods are about the latest to begin."""

    SECONDS = 4321

    def __init__(self, monkeypatch):
        plain_timeout, timeout = asyncio.timeout, Stopwatch.timeout

        def watch_plain(seconds):
            made = plain_timeout(seconds)
            self._begin(seconds, lambda: made.reschedule(0))
            return made

        def watch(stopwatch, seconds):
            if self._begin(seconds, lambda: stopwatch.refund(-seconds)):
                self.stopwatch = stopwatch
            return timeout(stopwatch, seconds)

        monkeypatch.setattr(asyncio, "timeout", watch_plain)
        monkeypatch.setattr(Stopwatch, "timeout", watch)

    def _begin(self, seconds, end):
        if seconds == self.SECONDS:
            self._end, self._loop, self._began = end, asyncio.get_running_loop(), time.monotonic()
        return seconds == self.SECONDS

    def run_out(self):
        """From any thread."""
        self._loop.call_soon_threadsafe(self._end)

    @property
    def postponed_s(self):
        return time.monotonic() - self._began - self.stopwatch.used_s


@pytest.fixture
def long_limit(monkeypatch):
    return LongLimit(monkeypatch)
