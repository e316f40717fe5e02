from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from vialscope.cli.options import PricesFile, PromptsFolder
from vialscope.cli.process import collector_slowed

Many = list[str] | None


@collector_slowed()
def run(
    tasks: Annotated[
        str,
        Argument(
            metavar="TASKS", help="A task file or folder, hf://OWNER/NAME, vials, or an experiment.toml."
        ),
    ],
    models: Annotated[
        Many, Option("--model", "-m", metavar="MODEL", help="A litellm name. Repeat for several.")
    ] = None,
    agents: Annotated[
        Many,
        Option(
            "--agent",
            "-a",
            metavar="AGENT",
            help="direct, loop, codex, claude-code, opencode, look, code, tiles, vote, or your own. "
            "Repeat for several. Default: direct and loop.",
        ),
    ] = None,
    ablate: Annotated[
        bool | None, Option("--ablate", help="Add look, code, tiles and vote, to find what tools are worth.")
    ] = None,
    max_votes: Annotated[
        int | None, Option(metavar="N", help="The most direct rollouts that vote counts. Default: 15.")
    ] = None,
    rollouts: Annotated[
        int | None, Option("--rollouts", "-k", help="Attempts a task for each arm. Default: 3.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="RUN", help="The run folder. Default: runs/NAME, after TASKS."),
    ] = None,
    concurrency: Annotated[
        int | None, Option("--concurrency", "-n", help="Attempts at a time for each model. Default: 8.")
    ] = None,
    judge: Annotated[
        str | None,
        Option(metavar="MODEL|rules", help="Grades open questions. Default: a small model of your provider."),
    ] = None,
    sandbox: Annotated[
        str | None,
        Option(metavar="NAME", help="docker (the default), bubblewrap, ray, ray:bubblewrap or local."),
    ] = None,
    image: Annotated[
        str | None, Option(metavar="TAG", help="A Docker image with python3, instead of ours.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N tasks.")] = None,
    task_ids: Annotated[Many, Option("--task", metavar="ID", help="Only this task. Repeats.")] = None,
    domains: Annotated[Many, Option("--domain", metavar="NAME", help="Only this domain. Repeats.")] = None,
    columns: Annotated[
        Many, Option("--column", metavar="FIELD=NAME", help="The column that holds a field. Repeats.")
    ] = None,
    prices: PricesFile = None,
    prompts: PromptsFolder = None,
    max_cost: Annotated[
        str | None, Option(metavar="USD|none", help="The whole run's budget. Default: 25.")
    ] = None,
    max_attempt_cost: Annotated[
        str | None, Option(metavar="USD|none", help="For each attempt. Default: 20.")
    ] = None,
    max_turns: Annotated[int | None, Option(metavar="N", help="For each attempt. Default: 200.")] = None,
    timeout: Annotated[float | None, Option(metavar="S", help="For each attempt. Default: 3600.")] = None,
    command_timeout: Annotated[
        float | None, Option(metavar="S", help="For each command. Default: 120.")
    ] = None,
    confidence: Annotated[
        bool | None, Option("--confidence", help="Also ask for a confidence from 1 to 5.")
    ] = None,
    variants: Annotated[
        Many,
        Option(
            "--variant",
            metavar="NAME",
            help="An arm beside base: cot, one-shot, random-shot, retrieval, "
            "no-image, shuffled-image, evidence or readings. Repeats.",
        ),
    ] = None,
    retry: Annotated[
        Many, Option(metavar="STATUS", help="Also redo attempts that ended no_response, no_answer or limit.")
    ] = None,
    allow_changes: Annotated[
        Many,
        Option(
            "--allow-change",
            metavar="endpoint|sandbox|image",
            help="Resume though this has changed. Repeats.",
        ),
    ] = None,
    amend: Annotated[
        bool | None, Option("--amend", help="Make the run match its task file, paying only for what changed.")
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why it is amended, for the report.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its cost; call nothing.")] = False,
) -> None:
    """Ask every question of every arm, grade, and report. The same command resumes."""
    given = {name: value for name, value in locals().items() if value is not None and value != []}
    from vialscope.harness.planning.experiment import make_experiment
    from vialscope.tasks.columns import parse_columns

    settings: dict[str, Any] = {
        name: value for name, value in given.items() if name not in ("tasks", "dry_run")
    }
    if columns:
        settings["columns"] = parse_columns(columns)
    experiment = make_experiment(tasks, settings)
    if dry_run:
        from vialscope.cli.printing.plan import print_plan

        print_plan(experiment)
    else:
        from vialscope.cli.printing.run_summary import run_and_report

        raise typer.Exit(run_and_report(experiment))
