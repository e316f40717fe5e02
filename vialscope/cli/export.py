"""`vialscope export`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vialscope.cli.options import VerdictsBy


class Format(Enum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"
    ATIF = "atif"


_BY_SUFFIX = {"": Format.JSONL, ".jsonl": Format.JSONL, ".csv": Format.CSV, ".parquet": Format.PARQUET}


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run folder.")],
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default what -o's suffix says, or jsonl."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A file, or for atif a folder. Without it, jsonl and csv go to stdout.",
        ),
    ] = None,
    verdicts: VerdictsBy = None,
) -> None:
    """Write out every attempt: as a row, or as a whole trajectory in Harbor's ATIF."""
    from vialscope.analysis.exports.atif import write_atif
    from vialscope.analysis.exports.rows import attempt_rows, write_attempts_csv, write_jsonl
    from vialscope.cli.output import announce, format_for, text_output, writable
    from vialscope.errors import InputError
    from vialscope.store.folder import open_run
    from vialscope.store.results import load_run

    form = form or format_for(output, _BY_SUFFIX)
    with open_run(run.expanduser()) as store:
        if form in (Format.JSONL, Format.CSV):
            rows = attempt_rows(load_run(store, verdicts))
            with text_output(output) as out:
                (write_jsonl if form is Format.JSONL else write_attempts_csv)(rows, out)
            return
        if output is None:
            raise InputError(f"--format {form.value} needs -o PATH")
        if form is Format.ATIF:
            write_atif(store, output.expanduser(), verdicts)
        else:
            from vialscope.analysis.exports.frames import attempts_frame

            attempts_frame(load_run(store, verdicts)).to_parquet(writable(output), index=False)
    announce(output)
