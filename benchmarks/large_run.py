"""Times `report`, `audit` and `export` on runs of 10,000 attempts.

python -m benchmarks.large_run [FOLDER]

With a folder, the runs are kept there and reused.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.example_runs import EXAMPLE_MODELS, example_run

REPORT_LIMIT_S = 5
REPEATS = 3
SHAPES = {
    "556 tasks, 6 arms, 3 rollouts": {"tasks": 556},
    "84 tasks, 40 arms, 3 rollouts": {
        "tasks": 84,
        "models": [f"openai/model-{number}" for number in range(10)],
        "agents": ("direct", "codex", "claude-code", "opencode"),
    },
    "5,000 tasks, 2 arms, 1 rollout": {
        "tasks": 5000,
        "models": EXAMPLE_MODELS[:1],
        "agents": ("direct", "loop"),
        "k": 1,
    },
}
COMMANDS = [
    *(("report", "--format", form) for form in ("table", "json", "csv", "markdown", "html")),
    ("audit",),
    ("export", "--format", "jsonl"),
]


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command, run):
    wall, cpu = time.perf_counter(), children_cpu_s()
    arguments = [sys.executable, "-m", "vialscope", command[0], str(run), *command[1:]]
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - wall, children_cpu_s() - cpu


def main(folder):
    slowest = 0.0
    for number, (shape, settings) in enumerate(SHAPES.items(), 1):
        run = folder / f"large-{number}"
        if not run.exists():
            example_run(run, steps=False, **settings)
        print(f"{shape}: median of {REPEATS}")
        for command in COMMANDS:
            wall, cpu = sorted(timed(command, run) for _ in range(REPEATS))[REPEATS // 2]
            print(f"  {' '.join(command):26} {wall:5.2f} s, {cpu:5.2f} s of CPU", flush=True)
            slowest = max(slowest, wall if command[0] == "report" else 0)
    print(f"The slowest report took {slowest:.2f} s, against a limit of {REPORT_LIMIT_S} s.")
    return slowest > REPORT_LIMIT_S


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
