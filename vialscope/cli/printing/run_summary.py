"""What the commands that make a run share: run, print the report, and say how to go on."""

import shlex
from collections import Counter
from pathlib import Path

from vialscope.analysis.render.terminal import print_summary
from vialscope.analysis.report.build import build_report
from vialscope.analysis.study import build_study
from vialscope.cli.process import INTERRUPTED, release_freed_memory
from vialscope.formatting import counted
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.running.orchestrate import run_experiment
from vialscope.records import RunData
from vialscope.store.folder import open_run
from vialscope.store.results import load_run
from vialscope.terminal import console, say

_MOST_REASONS = 5


def run_and_report(experiment: Experiment) -> int:
    """Returns the exit code."""
    try:
        stopped_by = run_experiment(experiment)
    except KeyboardInterrupt:
        say(
            f"Interrupted. All that was paid for is kept in {experiment.output}; the same command goes on.",
            "yellow",
        )
        return INTERRUPTED
    release_freed_memory()
    return _explain(print_run_summary(experiment.output), experiment, stopped_by)


def print_run_summary(folder: Path) -> RunData:
    with open_run(folder) as store:
        run = load_run(store)
    if any(result.correct is not None for result in run.results):
        print_summary(build_report(build_study([run])), console())
    return run


def _explain(run: RunData, experiment: Experiment, stopped_by: Exception | None) -> int:
    folder = experiment.output
    unscored = [result.attempt for result in run.results if result.correct is None]
    if not unscored:
        say(
            f"\nThe run is in {folder}. To look at its attempts: vialscope view {shlex.quote(str(folder))}",
            "dim",
        )
        return 0
    say(f"\nNot scored, {len(unscored):,} of {counted(len(run.results), 'attempt')}:", "yellow")
    reasons = Counter(
        attempt.detail if attempt.status == "error" else "no verdict yet" for attempt in unscored
    )
    for reason, count in reasons.most_common(_MOST_REASONS):
        say(f"  {count} × {'stopped with the run' if reason == str(stopped_by) else reason}")
    if len(reasons) > _MOST_REASONS:
        say(f"  and {len(reasons) - _MOST_REASONS} other reasons")
    if stopped_by:
        say(f"The run stopped: {stopped_by}", "red")
    say("None of them counts against the model. The command that planned them goes on from here.")
    # After a merge there may be more rollouts than any command asked for.
    set_by_flag = (one for one in unscored if run.arms[one.arm].agent not in experiment.custom_agents)
    last = max((one.rollout for one in set_by_flag if one.status == "error"), default=0)
    if last > experiment.rollouts:
        say(f"It needs -k {last} to reach them all.")
    return 1
