from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vialscope.cli.options import Columns, Domains, PricesFile, PromptsFolder, Repeated, TaskIds
from vialscope.cli.process import collector_slowed, tune_allocator


@collector_slowed()
def run(
    tasks: Annotated[
        str,
        Argument(
            metavar="TASKS", help="A task file or folder, hf://OWNER/NAME, vials, or an experiment.toml."
        ),
    ],
    models: Annotated[
        Repeated, Option("--model", "-m", metavar="MODEL", help="A model, by its litellm name. Repeatable.")
    ] = None,
    agents: Annotated[
        Repeated,
        Option(
            "--agent",
            "-a",
            metavar="AGENT",
            help="direct, loop, codex, claude-code, opencode, look, code, tiles, vote, or your own. "
            "Repeatable. Default: direct and loop.",
        ),
    ] = None,
    ablate: Annotated[
        bool | None, Option("--ablate", help="Add look, code, tiles and vote, to find why tools help.")
    ] = None,
    max_votes: Annotated[
        int | None, Option(metavar="N", help="The most direct rollouts that vote counts. Default: 15.")
    ] = None,
    rollouts: Annotated[
        int | None,
        Option("--rollouts", "-k", metavar="N", help="Attempts at each task by each arm. Default: 3."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="RUN", help="The run folder. Default: runs/NAME, after TASKS."),
    ] = None,
    concurrency: Annotated[
        int | None,
        Option("--concurrency", "-n", metavar="N", help="Attempts at a time for each model. Default: 8."),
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
    task_ids: TaskIds = None,
    domains: Domains = None,
    columns: Columns = None,
    prices: PricesFile = None,
    prompts: PromptsFolder = None,
    max_cost: Annotated[
        str | None, Option(metavar="USD|none", help="The whole run's budget. Default: $25.")
    ] = None,
    max_attempt_cost: Annotated[
        str | None, Option(metavar="USD|none", help="One attempt's budget. Default: $20.")
    ] = None,
    max_turns: Annotated[
        int | None, Option(metavar="N", help="Model replies in one attempt. Default: 200.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="S", help="Seconds for one attempt. Default: 3600.")
    ] = None,
    command_timeout: Annotated[
        float | None, Option(metavar="S", help="Seconds for one command in the sandbox. Default: 120.")
    ] = None,
    confidence: Annotated[
        bool | None, Option("--confidence", help="Also ask for a confidence from 1 to 5.")
    ] = None,
    variants: Annotated[
        Repeated,
        Option(
            "--variant",
            metavar="NAME",
            help="Also ask in this way, as a further arm: cot, one-shot, random-shot, retrieval, "
            "no-image, shuffled-image, evidence or readings. Repeatable.",
        ),
    ] = None,
    retry: Annotated[
        Repeated,
        Option(
            metavar="STATUS",
            help="Also redo attempts that ended no_response, no_answer or limit. Repeatable.",
        ),
    ] = None,
    allow_changes: Annotated[
        Repeated,
        Option(
            "--allow-change",
            metavar="endpoint|sandbox|image",
            help="Resume even if this has changed. Repeatable.",
        ),
    ] = None,
    amend: Annotated[
        bool | None, Option("--amend", help="Make the run match its task file, paying only for what changed.")
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="With --amend: why, for the report.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its cost; call nothing.")] = False,
) -> None:
    """Ask the models every question, grade, and report.

    Each model with each agent is an arm. The same command resumes a run that stopped.
    """
    # Every other parameter has the name of its setting in an experiment file.
    flags = {name: value for name, value in locals().items() if name not in ("tasks", "dry_run")}
    from vialscope.harness.planning.experiment import make_experiment
    from vialscope.tasks.columns import parse_columns

    tune_allocator()
    settings = {name: value for name, value in flags.items() if value not in (None, [])}
    if columns:
        settings["columns"] = parse_columns(columns)
    experiment = make_experiment(tasks, settings)
    if dry_run:
        from vialscope.cli.printing.plan import print_plan

        print_plan(experiment)
    else:
        from vialscope.cli.printing.run_summary import run_and_report

        raise typer.Exit(run_and_report(experiment))
