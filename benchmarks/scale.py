"""Start-up, many attempts at a time, growth with the size of a run, long attempts, and clean-up after a kill.

    python -m benchmarks.scale [--only PART...] [--size FRACTION]

It exits 1 if a target is missed, and stops if any attempt fails. See docs/benchmarks.md.
"""

import argparse
import asyncio
import functools
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import VIALSCOPE, FailedError, machine, measure, provider, start, verdict
from benchmarks.runners import Trial, vialscope
from benchmarks.workload import JUDGE, LARGE_IMAGE, MODEL, Workload, tasks_of
from tests.support.sandboxes import containers_of, eventually
from vialscope.records import RULES
from vialscope.store.folder import open_run

MOST_HELP_S = 0.3
LATENCY_S, AT_ONCE, LEAST_BUSY, LEAST_BUSY_ON_CHAT = 2, 500, 0.8, 0.9
PROTOCOLS = {
    "chat": MODEL,
    "responses": MODEL.replace("/", "/responses/"),
    "anthropic": "claude-opus-5",
    "gemini": "gemini/gemini-3.1-pro-preview",
}
MOST_DRIVER_MB = 1024
LARGE_CROPS = Workload("loop", 2, 1, 2, size=LARGE_IMAGE, turns=66, crop=(2000, 1500), crop_every=1)
MANY_TURNS = Workload("loop", 1, 1, 1, size=LARGE_IMAGE, turns=200, crop=(400, 300), crop_every=4)
SIZES, MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = (1_000, 10_000), 10, 1.25
SANDBOXES, MOST_CLEAN_UP_S = 8, 5
SMALL_IMAGE = (256, 192)  # 30 kB


def scaled(count, options, least=1):
    return max(least, round(count * options.size))


def quick_help(folder, options):
    seconds = statistics.median(measure([*VIALSCOPE, "--help"], folder).seconds for _ in range(9))
    print(f"--help: {seconds:.2f} s; target under {MOST_HELP_S} s: {verdict(seconds < MOST_HELP_S)}")
    return seconds < MOST_HELP_S


def busy_provider(folder, options, protocol, judge=RULES):
    """The time that the provider spent on the model's calls, as a share of what its places allow."""
    workload = Workload("direct", tasks=250, rollouts=scaled(40, options), at_once=AT_ONCE, judge=judge)
    with provider(workload, LATENCY_S) as served:
        trial = Trial(workload, tasks_of(workload), None, folder, served)
        measured = vialscope(trial, model=PROTOCOLS[protocol])
    with open_run(folder / "run") as store:
        calls = [call for call in store.calls() if call.role == "solver"]
    span_s = max(call.started_at + call.latency_s for call in calls) - min(call.started_at for call in calls)
    # Not the ledger's latencies, which would count our own delays as the provider's work.
    busy = len(calls) * LATENCY_S / (AT_ONCE * span_s)
    least = LEAST_BUSY_ON_CHAT if (protocol, judge) == ("chat", RULES) else LEAST_BUSY
    print(
        f"{protocol}: {len(calls):,} attempts, {AT_ONCE} at a time, {LATENCY_S} s a call, judged by {judge}: "
        f"{span_s:.1f} s ({measured.cpu_s:.1f} s of CPU in all), so the provider is {busy:.0%} busy; "
        f"target {least:.0%} or more: {verdict(busy >= least)}"
    )
    return busy >= least


def long_attempts(folder, options, workload):
    workload = replace(workload, turns=scaled(workload.turns, options, least=6))
    with provider(workload) as served:
        measured = vialscope(Trial(workload, tasks_of(workload), None, folder, served), options.sandbox)
        sent_mb = served.stats()["bytes_received"] / 2**20
    met = measured.peak_mb < MOST_DRIVER_MB
    print(
        f"{workload.attempts} × {workload.turns} turns, each with {len(workload.crop_turns)} crops of "
        f"{workload.crop[0]} × {workload.crop[1]}: {measured.seconds:.1f} s, {sent_mb:,.0f} MB sent, "
        f"{measured.peak_mb:.0f} MB at the peak; target under {MOST_DRIVER_MB} MB: {verdict(met)}"
    )
    return met


def growth(folder, options):
    """Every attempt has a task, an image and a verdict of its own, which is the worst case."""
    runs = []
    for count in (scaled(size, options) for size in SIZES):
        workload = Workload("direct", count, 1, 32, size=SMALL_IMAGE)
        (home := folder / f"{count}").mkdir()
        with provider(workload) as served:
            runs.append(vialscope(Trial(workload, tasks_of(workload), None, home, served)))
        print(f"{count:,} tasks: {runs[-1].seconds:.1f} s, {runs[-1].peak_mb:.0f} MB at the peak", flush=True)
    longer, memory = runs[1].seconds / runs[0].seconds, runs[1].peak_mb / runs[0].peak_mb
    print(f"time {longer:.1f}×; target {MOST_TIME_GROWTH}× or less: {verdict(longer <= MOST_TIME_GROWTH)}")
    print(
        f"memory {memory:.2f}×; target {MOST_MEMORY_GROWTH}× or less: {verdict(memory <= MOST_MEMORY_GROWTH)}"
    )
    return longer <= MOST_TIME_GROWTH and memory <= MOST_MEMORY_GROWTH


def sandboxes_after_a_kill(folder, options):
    """Needs Docker. The provider is so slow that every sandbox is in use, or waiting, at the kill."""
    workload = Workload("loop", 16, 3, SANDBOXES, judge=RULES)
    tasks = tasks_of(workload)
    with provider(workload, delay_s=600) as served:
        flags = ["-m", MODEL, "--judge", RULES, "-a", "loop", "-n", SANDBOXES, "-o", "run"]
        with start([*VIALSCOPE, "run", tasks, *flags], folder, served.environment) as run:
            while served.stats()["most_in_flight"] < SANDBOXES:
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
    **{f"busy-{name}": functools.partial(busy_provider, protocol=name) for name in PROTOCOLS},
    "busy-judged": functools.partial(busy_provider, protocol="chat", judge=JUDGE),
    "large-crops": functools.partial(long_attempts, workload=LARGE_CROPS),
    "many-turns": functools.partial(long_attempts, workload=MANY_TURNS),
    "growth": growth,
    "kill": sandboxes_after_a_kill,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--size", type=float, default=1, help="a fraction of the attempts or turns")
    parser.add_argument("--sandbox", default="docker", help="for large-crops and many-turns")
    options = parser.parse_args()
    print(machine())
    met = []
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            met.append(PARTS[name](Path(folder), options))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
