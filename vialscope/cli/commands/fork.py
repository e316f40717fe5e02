import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from vialscope.cli.options import AttemptId, FurtherBudget, PricesFile, RunFolder
from vialscope.cli.process import INTERRUPTED

if TYPE_CHECKING:
    from vialscope.analysis.forks import Branch
    from vialscope.harness.debugging.fork import ForkResult

_SIGNIFICANT = 0.05


def fork(
    run: RunFolder,
    attempt: AttemptId,
    step: Annotated[int, Option(metavar="N", min=1, help="Keep steps 1 to N, as `show` numbers them.")],
    rollouts: Annotated[
        int, Option("--rollouts", "-k", metavar="N", min=1, max=1000, help="Attempts in each branch.")
    ] = 5,
    say: Annotated[
        str | None, Option(metavar="TEXT", help="Tell the model this before its next turn.")
    ] = None,
    result: Annotated[str | None, Option(metavar="TEXT", help="Replace the tool result of step N.")] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="Let another model take over.")
    ] = None,
    form: Annotated[Literal["table", "json"], Option("--format", case_sensitive=False)] = "table",
    experiment: Annotated[
        Path | None, Option(metavar="FILE", help="An experiment.toml that says how to reach the models.")
    ] = None,
    prices: PricesFile = None,
    max_cost: FurtherBudget = None,
    sandbox: Annotated[
        str | None, Option(metavar="NAME", help="The kind of sandbox. Default: the run's.")
    ] = None,
    image: Annotated[str | None, Option(metavar="TAG", help="A Docker image. Default: the run's.")] = None,
) -> None:
    """Run an attempt again from a step, with and without an edit.

    It counts how often each branch ends right. The edit is any of --say, --result and --model.
    """
    from vialscope import terminal
    from vialscope.harness.debugging.fork import fork_attempt
    from vialscope.harness.debugging.fork_plan import ForkRequest
    from vialscope.harness.planning.experiment import settings_from

    settings = settings_from(experiment, {"prices": prices, "max_cost": max_cost})
    request = ForkRequest(attempt, step, rollouts, say, result, model, sandbox, image)
    try:
        outcome = fork_attempt(run, request, settings)
    except KeyboardInterrupt:
        terminal.say("Interrupted. All that was paid for is kept; the same command goes on.", "yellow")
        raise typer.Exit(INTERRUPTED) from None
    branches = [outcome.unchanged, *filter(None, [outcome.edited])]
    diverged = sorted({number for branch in branches for number in branch.diverged_steps})
    not_restored = list(dict.fromkeys(text for branch in branches for text in branch.not_restored))
    if form == "json":
        summary = _as_json(outcome) | {"diverged_steps": diverged, "not_restored": not_restored}
        print(json.dumps(summary, indent=2))
    else:
        _print_table(outcome, branches)
    if outcome.unchanged.only_repeats:
        terminal.say(
            f"The model had finished by step {step}, so the unchanged branch only repeats its answer, and no "
            "test is made. To test a hint, choose a step before the model wrote its answer.",
            "yellow",
        )
    if not_restored or diverged:
        terminal.say("The sandbox did not come back the same, which may bear on both branches:", "yellow")
        for text in not_restored:
            terminal.say(f"  {text}", "yellow")
    if unscored := sum(rollouts - branch.scored for branch in branches):
        terminal.say(
            f"Not scored, {unscored:,} of {rollouts * len(branches):,}: {outcome.why_unscored}", "yellow"
        )
        terminal.say("The same command goes on from here.")
        raise typer.Exit(1)


def _as_json(outcome: "ForkResult") -> dict[str, Any]:
    from vialscope.analysis.cost.money import total_of

    def of_branch(branch: "Branch") -> dict[str, Any]:
        return {
            "right": branch.right,
            "scored": branch.scored,
            "attempts": [result.attempt.id for result in branch.results],
            "spend": total_of(branch.spend).model_dump(),
        }

    edited = outcome.edited
    return {
        "attempt": outcome.parent.attempt.id,
        "step": outcome.unchanged.fork.step,
        "unchanged": of_branch(outcome.unchanged),
        "edited": of_branch(edited) | {"edits": edited.edits} if edited else None,
        "p_value": edited.p_value(outcome.unchanged) if edited else None,
    }


def _print_table(outcome: "ForkResult", branches: "list[Branch]") -> None:
    from rich.table import Column, Table

    from vialscope import formatting
    from vialscope.analysis.cost.money import cost_bound, cost_of
    from vialscope.terminal import console, plain

    parent, out = outcome.parent, console()
    ended = {True: "was right", False: "was wrong", None: "is not scored"}[parent.correct]
    heading = f"{parent.attempt.id} ({parent.attempt.arm}, task {parent.attempt.task_id}) {ended}."
    out.print(plain(f"{heading} From its step {outcome.unchanged.fork.step}:\n", "bold"))
    figures = (Column(header, justify="right", no_wrap=True) for header in ("Right", "Cost"))
    texts = (Column(header, overflow="fold") for header in ("Answers", "Attempts"))
    table = Table(Column("Branch", no_wrap=True), *figures, *texts, box=None, pad_edge=False)
    for branch in branches:
        ended_with = (
            result.attempt.candidate for result in branch.results if result.attempt.status != "error"
        )
        answers = Counter(formatting.shortened(candidate or "(none)", 30) for candidate in ended_with)
        table.add_row(
            "edited" if branch.fork.is_edited else "unchanged",
            f"{branch.right} of {branch.scored}",
            formatting.dollars(cost_of(branch.spend), cost_bound(branch.spend)),
            plain(", ".join(f"{answer} (×{count})" for answer, count in answers.most_common(4))),
            " ".join(result.attempt.id for result in branch.results),
        )
    out.print(table)
    if outcome.edited and (p := outcome.edited.p_value(outcome.unchanged)) is not None:
        reading = "is unlikely to be chance" if p < _SIGNIFICANT else "could be chance"
        out.print(f"\nThe difference {reading} (Fisher's exact test, p {formatting.p_value(p)}).")
