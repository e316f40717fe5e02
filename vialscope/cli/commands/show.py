from pathlib import Path
from typing import Annotated

from typer import Argument

from vialscope.cli.options import VerdictsBy


def show(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    attempt: Annotated[
        str, Argument(metavar="ATTEMPT", help="An attempt's id, such as a7; export lists them.")
    ],
    verdicts: VerdictsBy = None,
) -> None:
    """Print one attempt, step by step."""
    from vialscope.cli.printing.trajectory import print_trajectory
    from vialscope.store.folder import open_run
    from vialscope.terminal import console

    with open_run(run) as store:
        print_trajectory(store, attempt, console(), verdicts)
