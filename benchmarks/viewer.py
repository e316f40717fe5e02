"""Times the first visit to each of the viewer's pages on runs of 10,000 attempts, finished and live.

python -m benchmarks.viewer [FOLDER]

With a folder, the runs are kept there and reused. A page's time is until its HTML has arrived.
"""

import shutil
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.large_run import SHAPES
from tests.support.example_runs import example_run
from tests.support.runs import JUDGE, RunBuilder, used
from tests.support.viewing import at, viewer
from vialscope.store.folder import open_run

LIMIT_S = 1
LIVE_S = 15
TURNS = 200


def with_a_long_attempt(folder):
    with open_run(folder, "own") as store, store.transaction():
        run = RunBuilder(store, JUDGE)
        return run.attempt(list(run.arms)[1], run.task("long"), usages=[used()] * TURNS, steps=True).id


@contextmanager
def going(folder):
    """Holds the run's lock, and ends ten attempts a second."""
    stop = threading.Event()

    def write():
        with open_run(folder, "own") as store:
            run = RunBuilder(store, JUDGE)
            while not stop.wait(0.1):
                with store.transaction():
                    run.attempt(next(iter(run.arms)), run.task(f"live-{len(run.tasks)}"))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def fetched(url, process):
    """Seconds on the clock, and of CPU in the thread that renders pages."""
    wall, cpu = time.perf_counter(), sum(process.threads()[0][1:])
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        page = response.read()
    return time.perf_counter() - wall, sum(process.threads()[0][1:]) - cpu, page


def measure(folder):
    pages = ["/", "/audit", "/tasks", "/tasks?q=cells&show=rescued&sort=hardest", "/task?id=task-7"]
    pages += ["/attempts?sort=cost", f"/attempt?id={with_a_long_attempt(folder)}&subset=scored"]
    started = time.perf_counter()
    with viewer(folder) as (url, child):
        process = psutil.Process(child.pid)
        ready = time.perf_counter()
        print(f"  URL printed after {ready - started:.1f} s, {sum(process.cpu_times()[:2]):.1f} s of CPU")
        first = {page: fetched(at(url, page), process)[:2] for page in pages}
        while b"/figure?" not in fetched(url, process)[2]:
            time.sleep(0.2)
        print(f"  figures drawn {time.perf_counter() - ready:.1f} s later")
        live = {page: [] for page in pages}
        with going(folder):
            until = time.perf_counter() + LIVE_S
            while time.perf_counter() < until:
                for page in pages:
                    time.sleep(0.1)
                    live[page].append(fetched(at(url, page), process)[:2])
    for page in pages:
        times = (*first[page], *map(max, zip(*live[page], strict=True)))
        print(
            f"  {page:42}", "first {:.2f} s ({:.2f} CPU); live, at worst {:.2f} s ({:.2f} CPU)".format(*times)
        )
    return max(wall for page in pages for wall, _ in (first[page], *live[page]))


def main(folder, scratch):
    slowest = 0.0
    for number, (shape, settings) in enumerate(SHAPES.items(), 1):
        run = folder / f"large-{number}"
        if not run.exists():
            example_run(run, steps=False, **settings)
        print(shape, flush=True)
        slowest = max(slowest, measure(shutil.copytree(run, scratch / f"viewed-{number}")))
    print(f"The slowest page took {slowest:.2f} s, against a limit of {LIMIT_S} s.")
    return slowest > LIMIT_S


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch), Path(scratch)))
