from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def shell(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    attempt: Annotated[str, Argument(metavar="ATTEMPT", help="An attempt's id, such as a7.")],
    step: Annotated[
        int | None, Option(metavar="N", min=0, help="A step of `show`. Default: the last.")
    ] = None,
    sandbox: Annotated[
        str | None, Option(metavar="NAME", help="Default: bubblewrap if the run used it, else docker.")
    ] = None,
    image: Annotated[str | None, Option(metavar="TAG", help="A Docker image, instead of ours.")] = None,
) -> None:
    """Open a shell in a fresh sandbox, with an attempt's files as they were at a step."""
    import asyncio

    from vialscope.cli.restoring import restore_then_attach
    from vialscope.store.folder import open_run

    with open_run(run) as store:
        raise typer.Exit(asyncio.run(restore_then_attach(store, attempt, step, sandbox, image)))
