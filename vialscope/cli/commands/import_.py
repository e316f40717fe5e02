from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vialscope.cli.options import FurtherBudget, NewJudge, PricesFile, PromptsFolder


def import_(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder, or a new one with --tasks.")],
    file: Annotated[
        str,
        Argument(
            metavar="FILE",
            help="A table with task_id and answer, and optionally rater or rollout, input_tokens, "
            "output_tokens and cost_usd.",
        ),
    ],
    arm: Annotated[str, Option(metavar="NAME", help="The arm that the answers make, or add to.")],
    tasks: Annotated[
        str | None, Option("--tasks", metavar="TASKS", help="A task file, for tasks that the run lacks.")
    ] = None,
    judge: NewJudge = None,
    experiment: Annotated[
        Path | None,
        Option(metavar="FILE", help="An experiment.toml with the judge's settings and the tasks' columns."),
    ] = None,
    prices: PricesFile = None,
    prompts: PromptsFolder = None,
    max_cost: FurtherBudget = None,
) -> None:
    """Add answers by people or another harness, and grade them. They become an arm of the run."""
    from vialscope.cli.printing.run_summary import print_run_summary
    from vialscope.formatting import counted
    from vialscope.harness.planning.experiment import settings_from
    from vialscope.harness.revising.imports import import_answers
    from vialscope.terminal import say

    flags = {"judge": judge, "prices": prices, "prompts": prompts, "max_cost": max_cost}
    done = import_answers(run, file, arm, tasks, settings_from(experiment, flags))
    say(f"Added {counted(done.added, 'answer')} to the arm {arm}; {done.unchanged:,} were there already.")
    if done.replaced:
        say(
            f"Replaced {counted(done.replaced, 'earlier answer')} by the same rater or rollout. To keep "
            "both, import each file under its own rater, rollout or --arm.",
            "yellow",
        )
    print_run_summary(run)
    if done.why_ungraded:
        say(f"\nSome answers have no verdict: {done.why_ungraded}", "yellow")
        say("The answers and verdicts so far are kept, and the same command goes on from here.")
        raise typer.Exit(1)
