"""Time limits that run out when the test says so, however fast or slow the machine is."""

import asyncio

import pytest

from vialscope.sandbox.launch import RunnerSettings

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
        clock = f"import os, time; time.monotonic = lambda: float(os.path.exists({file!a})); "
        return clock.encode() + program(settings)

    monkeypatch.setattr(RunnerSettings, "program", with_stopped_clock)


class LongLimit:
    """Give `SECONDS` as an attempt's or a request's time limit. The methods are about the latest to begin."""

    SECONDS = 4321

    def __init__(self):
        self._timeout = asyncio.timeout

    def timeout(self, seconds):
        timeout = self._timeout(seconds)
        if seconds == self.SECONDS:
            self._latest, self._first_due, self._loop = timeout, timeout.when(), asyncio.get_running_loop()
        return timeout

    def run_out(self):
        """From any thread."""
        self._loop.call_soon_threadsafe(self._latest.reschedule, 0)

    @property
    def postponed_s(self):
        return self._latest.when() - self._first_due


@pytest.fixture
def long_limit(monkeypatch):
    limit = LongLimit()
    monkeypatch.setattr(asyncio, "timeout", limit.timeout)
    return limit
