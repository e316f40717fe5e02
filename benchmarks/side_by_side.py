"""Times vialscope, the limits and the peers on the same work, and holds the ratios against the targets.

    python -m benchmarks.side_by_side [--work NAME...] [--only RUNNER...] [--results FILE]

It exits 1 if a target is missed, and stops if any attempt of any runner fails. See docs/benchmarks.md.
"""

import argparse
import functools
import json
import statistics
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import runners
from benchmarks.brief import write_brief
from benchmarks.measuring import FailedError, machine, provider, verdict
from benchmarks.workload import LARGE_IMAGE, Workload, tasks_of
from vialscope.sandbox.backends.docker import images
from vialscope.sandbox.backends.docker.engine import connect

WORKLOADS = {
    "agent": Workload("loop", tasks=16, rollouts=3, at_once=8),
    "direct": Workload("direct", tasks=161, rollouts=3, at_once=32),
    "large-agent": Workload("loop", tasks=161, rollouts=1, at_once=8, size=LARGE_IMAGE, turns=30),
    "large-direct": Workload("direct", tasks=161, rollouts=3, at_once=32, size=LARGE_IMAGE),
}
RUNNERS = {
    "vialscope": runners.vialscope,
    "bubblewrap": functools.partial(runners.vialscope, sandbox="bubblewrap"),
    "containers": functools.partial(runners.with_no_model, program="bare_containers.py"),
    "commands": functools.partial(runners.with_no_model, program="bare_commands.py"),
    "litellm": runners.bare_litellm,
    "inspect": runners.inspect,
    "harbor": runners.harbor,
}
RUNNERS_OF = {
    "agent": list(RUNNERS),
    "direct": ["vialscope", "litellm", "inspect"],
    "large-agent": ["vialscope", "inspect"],
    "large-direct": ["vialscope", "inspect"],
}
MOST_OVER_LIMIT = 1.1


@dataclass(frozen=True)
class Target:
    work: str
    runner: str
    times_as_fast: float  # as the faster peer
    limit: tuple[str, ...] = ()  # runners whose times add up to the least that the work can take
    share_of_memory: float | None = None  # of that peer's


TARGETS = (
    Target("agent", "vialscope", 4, ("containers", "litellm")),
    Target("agent", "bubblewrap", 8),
    Target("direct", "vialscope", 4, ("litellm",)),
    Target("large-agent", "vialscope", 4, share_of_memory=0.5),
    Target("large-direct", "vialscope", 4, share_of_memory=0.5),
)


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--only", nargs="*", choices=RUNNERS, default=list(RUNNERS))
    for size in ("tasks", "rollouts", "turns"):
        parser.add_argument(f"--{size}", type=int, help="in place of the workload's own")
    parser.add_argument("--repeats", type=int, default=3, help="runs of ours and of the limits")
    parser.add_argument("--peer-repeats", type=int, default=1, help="runs of each peer")
    parser.add_argument(
        "--results", type=Path, help="a JSON file that keeps results, for the runners that --only leaves out"
    )
    return parser.parse_args()


def sized(work, options):
    sizes = {"tasks": options.tasks, "rollouts": options.rollouts}
    sizes["turns"] = options.turns if work == "large-agent" else None
    return replace(WORKLOADS[work], **{name: size for name, size in sizes.items() if size})


def measured_runs(workload, names, options, folder):
    """The runners take turns, so that a drift in the machine's speed falls on them all."""
    in_docker = workload.agent == "loop" and set(names) - {"bubblewrap", "commands", "litellm"}
    image = images.ensure(connect(), (), print).tag if in_docker else None
    brief = write_brief(folder, workload, image) if set(names) - {"vialscope", "bubblewrap"} else None
    tasks = tasks_of(workload)
    for repeat in range(max(options.repeats, options.peer_repeats)):
        for name in names:
            if repeat >= (options.peer_repeats if name in runners.PEERS else options.repeats):
                continue
            with tempfile.TemporaryDirectory(dir=folder) as home, provider(workload) as served:
                try:
                    measured = RUNNERS[name](runners.Trial(workload, tasks, brief, Path(home), served))
                except FailedError as error:
                    sys.exit(f"{name} failed: {error}")
                sent_mb = served.stats()["bytes_received"] / 2**20
            figures = {"seconds": measured.seconds, "cpu_s": measured.cpu_s, "peak_mb": measured.peak_mb}
            yield name, repeat, figures | {"sent_mb": sent_mb}


def describe(name, figures):
    form = "{seconds:7.1f} s,{cpu_s:7.1f} s of CPU,{peak_mb:7,.0f} MB at the peak,{sent_mb:7,.0f} MB sent"
    return f"  {name:12}{form.format(**figures)}"


def check(target, medians):
    """Yields a line and whether it was met, for each part of the target that there are figures for."""
    ours = medians[target.runner]
    if peers := [peer for peer in runners.PEERS if peer in medians]:
        peer = min(peers, key=lambda name: medians[name]["seconds"])
        ratio = medians[peer]["seconds"] / ours["seconds"]
        yield (
            f"{ratio:.2f}× as fast as {peer}; target {target.times_as_fast}× or more",
            ratio >= target.times_as_fast,
        )
        if most := target.share_of_memory:
            share = ours["peak_mb"] / medians[peer]["peak_mb"]
            yield f"{share:.0%} of {peer}'s memory; target {most:.0%} or less", share <= most
    if target.limit and set(target.limit) <= medians.keys():
        ratio = ours["seconds"] / sum(medians[part]["seconds"] for part in target.limit)
        against = f"{ratio:.2f}× the time of {' + '.join(target.limit)}"
        yield f"{against}; target {MOST_OVER_LIMIT}× or less", ratio <= MOST_OVER_LIMIT


def report(work, runs):
    """Prints the medians and the targets, and returns whether those were all met."""
    medians = {
        name: {figure: statistics.median(run[figure] for run in each) for figure in each[0]}
        for name, each in runs.items()
    }
    print(f"{work}, medians:", *(describe(name, figures) for name, figures in medians.items()), sep="\n")
    all_met = True
    for target in TARGETS:
        if target.work == work and target.runner in medians:
            for line, met in check(target, medians):
                print(f"  {target.runner}: {line}: {verdict(met)}")
                all_met &= met
    return all_met


def main():
    options = parse()
    chosen = {work: [name for name in RUNNERS_OF[work] if name in options.only] for work in options.work}
    for peer in runners.PEERS.keys() & {name for names in chosen.values() for name in names}:
        runners.install(peer)
    print(machine())
    saved = json.loads(options.results.read_text()) if options.results and options.results.exists() else {}
    met = []
    for work, names in chosen.items():
        workload = sized(work, options)
        runs = saved.setdefault(repr(workload), {})  # so a result is reused only for the very same work
        print(f"\n{work}: {workload.attempts} attempts, {workload.at_once} at a time", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for name, repeat, figures in measured_runs(workload, names, options, Path(folder)):
                runs[name] = [*runs[name], figures] if repeat else [figures]
                print(describe(name, figures), flush=True)
                if options.results:
                    options.results.write_text(json.dumps(saved, indent=1))
        met.append(report(work, runs))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
