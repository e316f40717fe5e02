from typing import Annotated

import typer
from typer import Option

from vialscope.cli.options import AttemptId, RunFolder


def shell(
    run: RunFolder,
    attempt: AttemptId,
    step: Annotated[
        int | None, Option(metavar="N", min=0, help="As `show` numbers them. Default: the last.")
    ] = None,
    sandbox: Annotated[
        str | None, Option(metavar="NAME", help="Default: bubblewrap if the run used it, else docker.")
    ] = None,
    image: Annotated[str | None, Option(metavar="TAG", help="A Docker image, instead of ours.")] = None,
) -> None:
    """Open a shell with an attempt's files as they were at a step. It runs in a fresh sandbox."""
    import asyncio

    from vialscope.harness.debugging.shell import open_shell
    from vialscope.store.folder import open_run

    with open_run(run) as store:
        raise typer.Exit(asyncio.run(open_shell(store, attempt, step, sandbox, image)))
