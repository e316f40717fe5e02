import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from vialscope.cli.options import FurtherBudget, NewJudge, PricesFile, PromptsFolder, RunFolder
from vialscope.errors import InputError

if TYPE_CHECKING:
    from vialscope.analysis.study import StudyArm
    from vialscope.harness.revising.regrade import RegradeResult


def grade(
    run: RunFolder,
    judge: NewJudge = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Also ask again where this judge has given a verdict.")
    ] = False,
    from_csv: Annotated[
        str | None, Option(metavar="FILE", help="Ask no judge, and store your verdicts from this table.")
    ] = None,
    experiment: Annotated[
        Path | None,
        Option(metavar="FILE", help="An experiment.toml with the judge's endpoint and parameters."),
    ] = None,
    prices: PricesFile = None,
    prompts: PromptsFolder = None,
    max_cost: FurtherBudget = None,
) -> None:
    """Grade a stored run again, or store your own verdicts.

    The models under test are not called, and earlier verdicts are kept.
    """
    flags = {"judge": judge, "prices": prices, "prompts": prompts, "max_cost": max_cost}
    if from_csv is not None:
        if fresh or experiment or any(value is not None for value in flags.values()):
            raise InputError("--from-csv asks no judge, so it goes with no other option")
        _import_verdicts(run, from_csv)
        return
    from vialscope.harness.planning.experiment import settings_from
    from vialscope.harness.revising.regrade import regrade

    regrading = regrade(run, settings_from(experiment, flags), fresh=fresh)
    _print_regrading(regrading)
    raise typer.Exit(1 if regrading.ungraded else 0)


def _import_verdicts(run: Path, source: str) -> None:
    from vialscope.formatting import counted
    from vialscope.harness.revising.user_verdicts import import_user_verdicts
    from vialscope.terminal import printable, say

    imported = import_user_verdicts(run, source)
    for warning in imported.warnings:
        say(f"Warning: {warning}", "yellow")
    typer.echo(
        f"Read your verdicts on {counted(imported.answers, 'answer')} from the column "
        f"{printable(imported.column)}; {imported.added:,} new or changed."
    )
    report = f"vialscope report {shlex.quote(str(run))}"
    if not imported.corrections_only:
        say(f"To compare them with the judge's: {report}", "dim")
    say(f"To score by them: {report} --verdicts user", "dim")


def _print_regrading(regrading: "RegradeResult") -> None:
    from rich.table import Column, Table

    from vialscope.analysis.study import build_study
    from vialscope.formatting import counted
    from vialscope.terminal import console, plain, say

    before, after, changed, out = regrading.before, regrading.after, regrading.changed_verdicts, console()
    directions = f": {sum(changed):,} to right, {len(changed) - sum(changed):,} to wrong" if changed else ""
    graded = f"{regrading.graded:,} of {counted(regrading.answers, 'distinct answer')}"
    out.print(plain(f"Judge {regrading.judge}: {graded} graded now."))
    out.print(f"{counted(len(changed), 'verdict')} changed{directions}.\n")
    figures = (
        Column(plain(f"{when} ({run.judge})"), justify="right")
        for when, run in (("Before", before), ("Now", after))
    )
    table = Table(Column("Arm", overflow="fold"), *figures, box=None, pad_edge=False, padding=(0, 2))
    earlier, now = build_study([before]), build_study([after])
    for arm in now.arms:
        table.add_row(plain(arm), _accuracy(earlier.arm(arm)), _accuracy(now.arm(arm)))
    out.print(table)
    if any(arm.is_uneven for study in (earlier, now) for arm in study.arms.values()):
        out.print("The counts are of attempts. In a percentage every task weighs the same, as in the report.")
    if regrading.ungraded:
        say(
            f"\nNo verdict came for {counted(regrading.ungraded, 'answer')}: {regrading.why_ungraded}",
            "yellow",
        )
        if after.judge != regrading.judge:
            say(f"The run is still scored by {after.judge}.")
        say("The verdicts that came are kept, and the same command goes on from here.")


def _accuracy(arm: "StudyArm") -> str:
    from vialscope.analysis.study import accuracy_of
    from vialscope.formatting import percent

    right, scored = sum(task.right for task in arm.tasks.values()), len(arm.scored)
    left = f", {len(arm.results) - scored:,} unscored" if scored < len(arm.results) else ""
    return f"{percent(accuracy_of(arm.tasks.values()))} ({right:,}/{scored:,}{left})"
