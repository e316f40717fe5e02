from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from vialscope.cli.options import FurtherBudget, PricesFile, PromptsFolder, RunFolder, VerdictsBy

if TYPE_CHECKING:
    from vialscope.grader.failure_modes.schemes import Scheme
    from vialscope.records import FailureLabel


def classify(
    run: RunFolder,
    scheme: Annotated[
        str,
        Option(
            metavar="vials|plantmicro|FILE",
            help="The failure modes: the seven of VIALS, the three of PlantMicro (on a sample), "
            "or a table of your own with the columns code and meaning.",
        ),
    ] = "vials",
    images: Annotated[
        bool, Option("--images", help="Show the classifier the task's images and the agent's last views.")
    ] = False,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="The classifier. Default: the run's last one, or a model of a provider that the run used.",
        ),
    ] = None,
    experiment: Annotated[
        Path | None, Option(metavar="FILE", help="An experiment.toml with the classifier and its fallback.")
    ] = None,
    prices: PricesFile = None,
    prompts: PromptsFolder = None,
    max_cost: FurtherBudget = None,
    verdicts: VerdictsBy = None,
) -> None:
    """Have a model say why the wrong attempts went wrong. The same command resumes."""
    from vialscope.formatting import counted
    from vialscope.grader.failure_modes.scheme_file import choose_scheme
    from vialscope.harness.planning.experiment import settings_from
    from vialscope.harness.revising.classify import classify_run
    from vialscope.terminal import say

    chosen = choose_scheme(scheme)
    settings = settings_from(experiment, {"prices": prices, "prompts": prompts, "max_cost": max_cost})
    outcome = classify_run(run, settings, chosen, model, verdicts, images=images)
    if outcome.labels:
        _print_labels(chosen, outcome.labels)
        say(f"\n{counted(outcome.added, 'label')} added. vialscope view shows the reason for each.", "dim")
    elif not outcome.unlabelled:
        typer.echo("The run has no wrong attempt to label.")
    if outcome.unscored:
        say(f"Left out, since they are not scored: {counted(outcome.unscored, 'attempt')}.", "yellow")
    if outcome.unlabelled:
        say(f"No label came for {counted(outcome.unlabelled, 'attempt')}: {outcome.why_unlabelled}", "yellow")
        say("The same command goes on from here.")
        raise typer.Exit(1)


def _print_labels(scheme: "Scheme", by_arm: "dict[str, list[FailureLabel]]") -> None:
    from rich.table import Column, Table

    from vialscope.formatting import percent
    from vialscope.terminal import console, plain

    classifiers = sorted({label.classifier for labels in by_arm.values() for label in labels})
    figures = (Column(header, justify="right") for header in ("Tasks", "Share"))
    table = Table(
        Column("Arm", overflow="fold"), "Failure mode", *figures, box=None, pad_edge=False, padding=(0, 2)
    )
    for arm, labels in by_arm.items():
        for place, (code, count) in enumerate(Counter(label.code for label in labels).most_common()):
            table.add_row(
                plain("" if place else arm),
                plain(scheme.name_of(code)),
                str(count),
                percent(count / len(labels)),
            )
    screen = console()
    screen.print(plain(f"Failure modes, model-labelled by {' and '.join(classifiers)}\n", "bold"))
    screen.print(table)
