import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vialscope.cli.options import Repeated


def merge(
    runs: Annotated[
        list[Path], Argument(metavar="RUN", help="Two or more run folders, which stay as they are.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="RUN", help="A new folder.")],
    allow_changes: Annotated[
        Repeated,
        Option(
            "--allow-change", metavar="endpoint|sandbox|image", help="Merge even if this differs. Repeatable."
        ),
    ] = None,
) -> None:
    """Join runs into a new one, with the first one's judge. No model is called."""
    from vialscope.cli.printing.run_summary import print_run_summary
    from vialscope.formatting import counted
    from vialscope.harness.revising.merge.runs import merge_runs
    from vialscope.terminal import say

    done = merge_runs(runs, output, allow_changes or ())
    run = print_run_summary(output)
    say(f"\nMerged into {output}: {counted(len(run.results), 'attempt')} in {counted(len(run.arms), 'arm')}.")
    if done.shared_calls:
        say(f"The runs had {counted(done.shared_calls, 'call')} in common, and each counts once.")
    if done.further_rollouts:
        say(f"The runs overlapped, so {counted(done.further_rollouts, 'attempt')} became further rollouts.")
    if done.superseded:
        say(
            f"Of {counted(done.superseded, 'attempt')} only the spend counts: another run had finished the "
            "same rollout, or gone on from the same first turns."
        )
    if done.disputed:
        say(
            f"The runs had opposite verdicts on {counted(done.disputed, 'answer')}; the latest counts.",
            "yellow",
        )
    if done.other_judges:
        say(
            f"The judge is {run.judge}, as the first run had it. In {', '.join(map(str, done.other_judges))} "
            "it was another, or had other prompts or parameters.",
            "yellow",
        )
    if any(result.correct is None and result.attempt.status != "error" for result in run.results):
        say(f"To grade the answers that lack a verdict: vialscope grade {shlex.quote(str(output))}", "yellow")
    if any(result.attempt.status == "error" for result in run.results):
        say(
            f"To finish its attempts, give -o {shlex.quote(str(output))} to the commands that planned them.",
            "yellow",
        )
