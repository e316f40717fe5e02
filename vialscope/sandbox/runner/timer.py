"""How much of its time limit a command has used. A pause, or a wait for a busy machine's CPU, uses none."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from vialscope.sandbox.runner.processes import Processes, process_stat, read_or_empty

_LONGEST_TICK_S = 1.0
_SHORTEST_TICK_S = 0.01
_FEWEST_TICKS = 20


class CommandTimer:
    def __init__(self, processes: Processes, limit_s: float) -> None:
        self.left_s = limit_s
        self._processes = processes
        self._tick_s = min(_LONGEST_TICK_S, limit_s / _FEWEST_TICKS)
        self._at = time.monotonic()
        self._cpu_s, self._waits, _ = self._sample()

    @property
    def next_tick_s(self) -> float:
        return max(_SHORTEST_TICK_S, min(self._tick_s, self.left_s))

    def tick(self) -> float:
        """The seconds that count, of those since the last tick."""
        now, (cpu_s, waits, runnable) = time.monotonic(), self._sample()
        elapsed_s, worked_s = now - self._at, max(0.0, cpu_s - self._cpu_s)
        waited_s = sum(max(0.0, wait - self._waits.get(thread, 0.0)) for thread, wait in waits.items())
        if runnable and not worked_s:
            waited_s = elapsed_s  # the kernel counts a wait only once it is over
        self._at, self._cpu_s, self._waits = now, cpu_s, waits
        # A late tick means that everything stood still. Processes that wait for each other have had the
        # sandbox's share of the CPU, and that always counts.
        unhindered_s = min(elapsed_s, 2 * self.next_tick_s) - waited_s
        counted_s = min(elapsed_s, max(unhindered_s, worked_s / self._processes.cpus))
        self.left_s -= counted_s
        return counted_s

    def _sample(self) -> tuple[float, dict[str, float], bool]:
        """CPU seconds so far, each thread's seconds of waiting for a CPU, and whether any wants one."""
        cpu_s, waits, runnable = sum(os.times()[2:4]), {}, False
        for pid in self._processes.descendants():
            with suppress(OSError, IndexError):
                fields = process_stat(pid)
                cpu_s += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
                runnable |= fields[0] == b"R"
                for thread in os.listdir(f"/proc/{pid}/task"):
                    waited_ns = read_or_empty(f"/proc/{pid}/task/{thread}/schedstat").split()[1]
                    waits[thread] = int(waited_ns) / 1e9
        return cpu_s, waits, runnable
