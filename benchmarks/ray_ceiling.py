"""How many agents can one driver feed? Run it on a quiet machine, from the checkout:

    RAY_ADDRESS=HOST:PORT python -m benchmarks.ray_ceiling                   on your cluster
    python -m tests.support.ray_cluster python -m benchmarks.ray_ceiling     on two nodes on this machine

The driver does its work on one thread, so it is full when it uses a CPU second a second. This runs the real
`vialscope run` against a scripted provider in another process, and takes the driver's CPU time alone.
Start-up is left out, by subtracting a run of one wave of attempts from a run of several.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.cli import vialscope
from tests.support.study import MODEL, bash, turns, view, write_tasks

# The image is sent again with every later turn, as it is in a real attempt.
_REPLIES = [view(), *(bash(f"seq {200 + n}") for n in range(17)), bash("echo 'ANSWER: 101' > answer.txt")]
TURNS = len(_REPLIES) + 1
agent = turns(*_REPLIES)

_EXPERIMENT = """
tasks = "tasks/tasks.jsonl"
models = [{model}]
agents = ["loop"]
judge = "rules"
[resources]
cpus = 0.1
memory_mb = 256
"""


def write_experiment(folder):
    import numpy as np
    from PIL import Image

    write_tasks(folder / "tasks", count=1)
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "tasks" / "1.png")  # 480 kB, like a figure from a paper
    (folder / "experiment.toml").write_text(_EXPERIMENT.format(model=json.dumps(MODEL)))


def measure(folder, name, attempts, options):
    """The CPU seconds of this process, with all its threads, and the seconds on the clock."""
    flags = ["-k", attempts, "-n", options.agents, "--sandbox", options.sandbox, "--max-cost", "none"]
    cpu, wall = time.process_time(), time.monotonic()
    vialscope("run", folder / "experiment.toml", "-o", folder / name, *flags)
    cpu, wall = time.process_time() - cpu, time.monotonic() - wall
    rows = vialscope("export", folder / name, "--format", "jsonl").lines()
    calls = vialscope("audit", folder / name, "--format", "json").json()["total"]["calls"]
    if len(rows) != attempts or not all(row["correct"] for row in rows) or calls < attempts * TURNS:
        sys.exit("Not every attempt succeeded, so there is nothing to report.")
    return cpu, wall


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sandbox", default="ray")
    parser.add_argument("--agents", type=int, default=8, help="attempts at a time")
    parser.add_argument("--waves", type=int, default=4, help="the length of the measured part")
    parser.add_argument("--turn-seconds", type=float, default=10, help="a real model's time for a turn")
    options = parser.parse_args()

    command = [sys.executable, "-m", "tests.support.provider", "benchmarks.ray_ceiling:agent"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as provider,
        tempfile.TemporaryDirectory() as name,
    ):
        os.environ.update(json.loads(provider.stdout.readline())["environment"])
        folder = Path(name)
        write_experiment(folder)
        measure(folder, "imports", 1, options)
        short = measure(folder, "short", options.agents, options)
        long = measure(folder, "long", options.agents * (options.waves + 1), options)

    measured = options.agents * options.waves * TURNS
    cpu, wall = long[0] - short[0], long[1] - short[1]
    print(f"{platform.platform()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"{options.sandbox}, {options.agents} agents at a time: {measured} turns in {wall:.1f} s")
    print(f"driver CPU a turn: {1000 * cpu / measured:.1f} ms")
    print(f"ceiling, extrapolated to one full core: {measured / cpu:.0f} turns a second")
    print(f"that is {measured / cpu * options.turn_seconds:.0f} agents at {options.turn_seconds:g} s a turn")


if __name__ == "__main__":
    main()
