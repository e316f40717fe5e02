from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from vialscope.cli.options import Repeated

_MOST_TASKS = 100_000


def generate(
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder for tasks.jsonl and images/.")
    ],
    count: Annotated[int, Option(min=1, max=_MOST_TASKS, metavar="N", help="How many tasks.")] = 161,
    seed: Annotated[
        int, Option(min=0, max=2**64 - 1, metavar="N", help="The same seed gives the same files.")
    ] = 0,
    domain: Annotated[
        Repeated,
        Option(
            metavar="NAME",
            help="Only this domain: phylogenetics, flow-cytometry, blotting, cell-counting, "
            "plasmid-maps, protein-structure, molecular-structure or other. Repeatable.",
        ),
    ] = None,
    difficulty: Annotated[
        Literal["easy", "medium", "hard", "expert"], Option(case_sensitive=False)
    ] = "medium",
) -> None:
    """Draw synthetic tasks in the VIALS domains. Their answers are true by construction."""
    from rich.progress import MofNCompleteColumn, Progress

    from vialscope.authoring.generate.domains import DOMAINS, find_domain, require_libraries
    from vialscope.authoring.generate.plan import plan, quotas
    from vialscope.authoring.generate.write import require_room, useful_workers, write_tasks
    from vialscope.terminal import console, printable, say

    domains = [find_domain(name) for name in domain] if domain else list(DOMAINS)
    require_libraries(domains)
    require_room(output)
    recipes = plan(count, seed, domains, difficulty)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console(stderr=True)) as progress:
        bar = progress.add_task("Drawing", total=count)
        tasks_file = write_tasks(recipes, output, useful_workers(count), lambda: progress.advance(bar))
    say(", ".join(f"{quota} {each.name}" for each, quota in quotas(count, domains).items() if quota))
    say("These tasks are synthetic and not expert-reviewed. Their scores don't compare with VIALS scores.")
    print(printable(str(tasks_file)))
