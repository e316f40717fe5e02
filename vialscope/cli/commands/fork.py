from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from vialscope.cli.options import FurtherBudget, PricesFile

if TYPE_CHECKING:
    from vialscope.analysis.forks import Branch
    from vialscope.harness.debugging.fork import ForkResult

_SIGNIFICANT = 0.05


class ForkFormat(Enum):
    TABLE = "table"
    JSON = "json"


def fork(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    attempt: Annotated[str, Argument(metavar="ATTEMPT", help="An attempt's id, such as a7.")],
    step: Annotated[int, Option(metavar="N", min=1, help="Keep steps 1 to N, as `show` numbers them.")],
    rollouts: Annotated[
        int, Option("--rollouts", "-k", metavar="N", min=1, max=1000, help="Of each branch.")
    ] = 5,
    say: Annotated[
        str | None, Option(metavar="TEXT", help="Tell the model this before its next turn.")
    ] = None,
    result: Annotated[str | None, Option(metavar="TEXT", help="Replace the tool result of step N.")] = None,
    model: Annotated[
        str | None, Option("--model", "-m", metavar="MODEL", help="Let another model go on.")
    ] = None,
    form: Annotated[ForkFormat, Option("--format", case_sensitive=False)] = ForkFormat.TABLE,
    experiment: Annotated[
        Path | None, Option(metavar="FILE", help="An experiment.toml that says how to reach the models.")
    ] = None,
    prices: PricesFile = None,
    max_cost: FurtherBudget = None,
    sandbox: Annotated[str | None, Option(metavar="NAME", help="Default: the run's kind.")] = None,
    image: Annotated[str | None, Option(metavar="TAG", help="Default: the run's Docker image.")] = None,
) -> None:
    """Let the model go on from a step, as it was and with an edit, and count how often each ends right."""
    import json

    from vialscope import terminal
    from vialscope.cli.process import INTERRUPTED
    from vialscope.harness.debugging.fork import fork_attempt
    from vialscope.harness.debugging.fork_plan import ForkRequest
    from vialscope.harness.planning.experiment import settings_from

    settings = settings_from(experiment, {"prices": prices, "max_cost": max_cost})
    request = ForkRequest(attempt, step, rollouts, say, result, model, sandbox, image)
    try:
        forking = fork_attempt(run.expanduser(), request, settings)
    except KeyboardInterrupt:
        terminal.say("Interrupted. All that was paid for is kept; the same command goes on.", "yellow")
        raise typer.Exit(INTERRUPTED) from None
    branches = [forking.unchanged, *filter(None, [forking.edited])]
    diverged = sorted({number for branch in branches for number in branch.diverged_steps})
    not_restored = list(dict.fromkeys(text for branch in branches for text in branch.not_restored))
    if form is ForkFormat.JSON:
        summary = _as_json(forking) | {"diverged_steps": diverged, "not_restored": not_restored}
        print(json.dumps(summary, indent=2))
    else:
        _print_table(forking, branches)
    if forking.unchanged.only_repeats:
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
            f"Not scored, {unscored:,} of {rollouts * len(branches):,}: {forking.why_unscored}", "yellow"
        )
        terminal.say("The same command goes on from here.")
        raise typer.Exit(1)


def _as_json(forking: "ForkResult") -> dict[str, Any]:
    from vialscope.analysis.cost.money import total_of

    def of_branch(branch: "Branch") -> dict[str, Any]:
        return {
            "right": branch.right,
            "scored": branch.scored,
            "attempts": [result.attempt.id for result in branch.results],
            "spend": total_of(branch.spend).model_dump(),
        }

    edited = forking.edited
    return {
        "attempt": forking.parent.attempt.id,
        "step": forking.unchanged.fork.step,
        "unchanged": of_branch(forking.unchanged),
        "edited": of_branch(edited) | {"edits": edited.edits} if edited else None,
        "p_value": edited.p_value(forking.unchanged) if edited else None,
    }


def _print_table(forking: "ForkResult", branches: "list[Branch]") -> None:
    from collections import Counter

    from rich.table import Column, Table

    from vialscope import formatting
    from vialscope.analysis.cost.money import cost_bound, cost_of
    from vialscope.terminal import console, plain

    parent, screen = forking.parent, console()
    ended = {True: "was right", False: "was wrong", None: "is not scored"}[parent.correct]
    heading = f"{parent.attempt.id} ({parent.attempt.arm}, task {parent.attempt.task_id}) {ended}."
    screen.print(plain(f"{heading} From its step {forking.unchanged.fork.step}:\n", "bold"))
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
    screen.print(table)
    if forking.edited and (p := forking.edited.p_value(forking.unchanged)) is not None:
        reading = "is unlikely to be chance" if p < _SIGNIFICANT else "could be chance"
        screen.print(f"\nThe difference {reading} (Fisher's exact test, p {formatting.p_value(p)}).")
