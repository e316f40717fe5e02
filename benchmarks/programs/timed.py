"""Runs a command, and writes its seconds, CPU seconds and peak megabytes to usage.json.

A process of its own, since Linux starts a child's peak memory at its parent's.
"""

import json
import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds, peak_mb = (
    time.perf_counter() - started,
    usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
)
with open("usage.json", "w") as file:  # noqa: PTH123
    json.dump([seconds, usage.ru_utime + usage.ru_stime, peak_mb], file)
sys.exit(os.waitstatus_to_exitcode(status))
