"""Time `vialscope tasks generate` as a user runs it. The target is 1,000 tasks in 180 s on two cores.

    python benchmarks/generate.py [--count 1000] [--difficulty medium]

On a larger machine, put `taskset -c 0,1` in front.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from vialscope.authoring.generate.write import useful_workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--difficulty", default="medium")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-o", folder, f"--count={options.count}", f"--difficulty={options.difficulty}", "--seed=1"]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "vialscope", "tasks", "generate", *flags], check=True)
        seconds = time.perf_counter() - started
        sizes = [image.stat().st_size for image in Path(folder, "images").iterdir()]
    cpu_seconds = os.times().children_user + os.times().children_system
    print(
        f"{len(sizes)} {options.difficulty} tasks, {useful_workers(options.count)} workers: {seconds:.1f} s, "
        f"{cpu_seconds / len(sizes):.3f} CPU-s a task, {sum(sizes) / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main()
