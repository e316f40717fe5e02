"""Start-up, many attempts at a time, growth with the size of a run, and the clean-up after a kill.

    python -m benchmarks.scale [--only PART...]

It exits 1 if a target is missed, and stops if any attempt fails. See docs/benchmarks.md.
"""

import argparse
import asyncio
import functools
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.contenders import VIALSCOPE, Trial, ours
from benchmarks.measuring import FailedError, machine, measure, provider, start, verdict
from benchmarks.workload import JUDGE, MODEL, Workload, write_tasks
from tests.support.sandboxes import containers_of, eventually
from vialscope.records import RULES
from vialscope.store.folder import open_run

MOST_HELP_S = 0.3
LATENCY_S, AT_ONCE, LEAST_BUSY = 2, 500, 0.9
SIZES, MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = (1_000, 10_000), 10, 1.25
SANDBOXES, MOST_CLEAN_UP_S = 8, 5
SMALL_IMAGE = (256, 192)  # 30 kB


def quick_help(folder):
    seconds = statistics.median(measure([*VIALSCOPE, "--help"], folder).seconds for _ in range(9))
    print(f"--help: {seconds:.2f} s; target under {MOST_HELP_S} s: {verdict(seconds < MOST_HELP_S)}")
    return seconds < MOST_HELP_S


def busy_provider(folder, judge=RULES, *, shortcut=True, rollouts=40):
    """The time that the provider spent on the model's calls, as a share of what its places allow."""
    workload = Workload("direct", tasks=250, rollouts=rollouts, at_once=AT_ONCE, judge=judge)
    tasks = write_tasks(folder / "tasks", workload.tasks)
    with provider("for_the_rules" if judge == RULES else "script", LATENCY_S) as served:
        ours(Trial(workload, tasks, None, folder, served), shortcut=shortcut)
    with open_run(folder / "run") as store:
        calls = [call for call in store.calls() if call.role == "solver"]
    span_s = max(call.started_at + call.latency_s for call in calls) - min(call.started_at for call in calls)
    # Not the ledger's latencies, which would count our own delays as the provider's work.
    busy = len(calls) * LATENCY_S / (AT_ONCE * span_s)
    print(
        f"{len(calls):,} attempts, {AT_ONCE} at a time, {LATENCY_S} s a call, judged by {judge}"
        f"{'' if shortcut else ', no shortcut'}: {span_s:.1f} s, so the provider is {busy:.0%} busy; "
        f"target {LEAST_BUSY:.0%} or more: {verdict(busy >= LEAST_BUSY)}"
    )
    return busy >= LEAST_BUSY


def growth(folder):
    """Every attempt has a task, an image and a verdict of its own, which is the worst case."""
    runs = []
    for size in SIZES:
        tasks = write_tasks(folder / f"{size}" / "tasks", size, SMALL_IMAGE)
        with provider() as served:
            runs.append(ours(Trial(Workload("direct", size, 1, 32), tasks, None, folder / f"{size}", served)))
        print(f"{size:,} tasks: {runs[-1].seconds:.1f} s, {runs[-1].peak_mb:.0f} MB at the peak", flush=True)
    longer, memory = runs[1].seconds / runs[0].seconds, runs[1].peak_mb / runs[0].peak_mb
    print(f"time {longer:.1f}×; target {MOST_TIME_GROWTH}× or less: {verdict(longer <= MOST_TIME_GROWTH)}")
    print(
        f"memory {memory:.2f}×; target {MOST_MEMORY_GROWTH}× or less: {verdict(memory <= MOST_MEMORY_GROWTH)}"
    )
    return longer <= MOST_TIME_GROWTH and memory <= MOST_MEMORY_GROWTH


def sandboxes_after_a_kill(folder):
    """Needs Docker. The provider is so slow that every sandbox is in use, or waiting, at the kill."""
    tasks = write_tasks(folder / "tasks", 16)
    with provider(delay_s=600) as served:
        flags = ["-m", MODEL, "--judge", RULES, "-a", "loop", "-n", SANDBOXES, "-o", "run"]
        with start([*VIALSCOPE, "run", tasks, *flags], folder, served.environment) as run:
            while served.stats()["requests"] <= SANDBOXES:
                if run.poll() is not None:
                    raise FailedError((folder / "stderr").read_text())
                time.sleep(0.1)
            sandboxes, killed_at = len(containers_of(run.pid)), time.perf_counter()
            run.kill()
        asyncio.run(eventually(lambda: not containers_of(run.pid)))
        seconds = time.perf_counter() - killed_at
    met = seconds < MOST_CLEAN_UP_S
    print(
        f"{sandboxes} sandboxes gone {seconds:.1f} s after a kill; target {MOST_CLEAN_UP_S} s: {verdict(met)}"
    )
    return met


PARTS = {
    "help": quick_help,
    "busy": busy_provider,
    "busy-judged": functools.partial(busy_provider, judge=JUDGE),
    "busy-no-shortcut": functools.partial(busy_provider, shortcut=False, rollouts=20),
    "growth": growth,
    "kill": sandboxes_after_a_kill,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    chosen = parser.parse_args().only
    print(machine())
    met = []
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            met.append(PARTS[name](Path(folder)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
