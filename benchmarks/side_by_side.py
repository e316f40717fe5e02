"""Times vialscope, the limits and the peers on the same work, and holds the ratios against the targets.

    python -m benchmarks.side_by_side

It exits 1 if a target is missed, and stops if any attempt of any contender fails. See docs/benchmarks.md.
"""

import argparse
import functools
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks import contenders
from benchmarks.measuring import FailedError, machine, provider, verdict
from benchmarks.workload import Workload, write_brief, write_tasks
from vialscope.sandbox.backends.docker import images
from vialscope.sandbox.backends.docker.engine import connect

WORKLOADS = {
    "agent": Workload("loop", tasks=16, rollouts=3, at_once=8),
    "direct": Workload("direct", tasks=161, rollouts=3, at_once=32),
}
CONTENDERS = {
    "agent": {
        "vialscope": contenders.ours,
        "bubblewrap": functools.partial(contenders.ours, sandbox="bubblewrap"),
        "containers": functools.partial(contenders.with_no_model, program="bare_containers.py"),
        "commands": functools.partial(contenders.with_no_model, program="bare_commands.py"),
        "litellm": contenders.bare_litellm,
        "inspect": contenders.inspect,
        "harbor": contenders.harbor,
    },
    "direct": {
        "vialscope": contenders.ours,
        "no-shortcut": functools.partial(contenders.ours, shortcut=False),
        "litellm": contenders.bare_litellm,
        "inspect": contenders.inspect,
    },
}
# The workload, our contender, how many times as fast as the faster peer, and the parts of the limit.
TARGETS = (
    ("agent", "vialscope", 4, ("containers", "litellm")),
    ("agent", "bubblewrap", 8, ()),
    ("direct", "vialscope", 2, ("litellm",)),
)
MOST_OVER_LIMIT = 1.1


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    names = list(CONTENDERS["agent"] | CONTENDERS["direct"])
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--tasks", type=int, help="fewer tasks, to try the set-up")
    parser.add_argument("--repeats", type=int, default=3, help="runs of ours and of the limits")
    parser.add_argument("--peer-repeats", type=int, default=1, help="runs of each peer")
    return parser.parse_args()


def time_workload(work, options, folder):
    """Each contender's times. They take turns, so that a drift in the machine's speed falls on them all."""
    workload = replace(WORKLOADS[work], tasks=options.tasks or WORKLOADS[work].tasks)
    names = [name for name in CONTENDERS[work] if name in options.only]
    in_docker = work == "agent" and set(names) - {"bubblewrap", "commands", "litellm"}
    tasks = write_tasks(folder / "tasks", workload.tasks)
    brief = write_brief(
        folder, workload, tasks, images.ensure(connect(), {}, print).tag if in_docker else None
    )
    print(f"\n{work}: {workload.attempts} attempts, {workload.at_once} at a time", flush=True)
    times = defaultdict(list)
    for repeat in range(max(options.repeats, options.peer_repeats)):
        for name in names:
            if repeat >= (options.peer_repeats if name in contenders.PEERS else options.repeats):
                continue
            (home := folder / f"{name}-{repeat}").mkdir()
            try:
                with provider() as served:
                    measured = CONTENDERS[work][name](contenders.Trial(workload, tasks, brief, home, served))
            except FailedError as error:
                sys.exit(f"{name} failed: {error}")
            times[name].append(measured.seconds)
            print(f"  {name:12}{measured.seconds:6.1f} s,{measured.cpu_s:6.1f} s of CPU", flush=True)
    return times


def judge(medians):
    """Prints each target that there are times for, and returns whether they were all met."""
    met = []
    for work, name, times_as_fast, limit in TARGETS:
        seconds = medians.get(work, {})
        if name not in seconds:
            continue
        print(f"{work}, {name}: {seconds[name]:.1f} s")
        if peers := [peer for peer in contenders.PEERS if peer in seconds]:
            peer = min(peers, key=seconds.get)
            met.append((ratio := seconds[peer] / seconds[name]) >= times_as_fast)
            against = f"{ratio:.2f}× as fast as {peer} ({seconds[peer]:.1f} s)"
            print(f"  {against}; target {times_as_fast}× or more: {verdict(met[-1])}")
        if limit and set(limit) <= seconds.keys():
            least = sum(seconds[part] for part in limit)
            met.append((ratio := seconds[name] / least) <= MOST_OVER_LIMIT)
            against = f"{ratio:.2f}× the time of {' + '.join(limit)} ({least:.1f} s)"
            print(f"  {against}; target {MOST_OVER_LIMIT}× or less: {verdict(met[-1])}")
    return all(met)


def main():
    options = parse()
    for peer in contenders.PEERS:
        if peer in options.only and any(peer in CONTENDERS[work] for work in options.work):
            contenders.install(peer)
    print(machine())
    medians = {}
    for work in options.work:
        with tempfile.TemporaryDirectory() as folder:
            times = time_workload(work, options, Path(folder))
        medians[work] = {name: statistics.median(each) for name, each in times.items()}
    print("\nMedians")
    return 0 if judge(medians) else 1


if __name__ == "__main__":
    sys.exit(main())
