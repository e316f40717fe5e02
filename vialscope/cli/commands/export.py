"""`vialscope export`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from vialscope.cli.options import NoAnswers, VerdictsBy


class ExportFormat(Enum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"
    ATIF = "atif"


_BY_SUFFIX = {
    "": ExportFormat.JSONL,
    ".jsonl": ExportFormat.JSONL,
    ".csv": ExportFormat.CSV,
    ".parquet": ExportFormat.PARQUET,
}


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The run folder.")],
    form: Annotated[
        ExportFormat | None,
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
    no_answers: NoAnswers = False,
) -> None:
    """Write out every attempt: as a row, or as a whole trajectory in Harbor's ATIF."""
    from vialscope.analysis.behaviour.observing import with_behaviours
    from vialscope.analysis.exports.atif import write_atif
    from vialscope.analysis.exports.rows import AttemptTable
    from vialscope.analysis.redaction import redact_runs
    from vialscope.cli.output import announce, format_for, text_output, writable
    from vialscope.errors import InputError
    from vialscope.store.folder import open_run
    from vialscope.store.results import load_run

    form = form or format_for(output, _BY_SUFFIX)
    if output is None and form in (ExportFormat.PARQUET, ExportFormat.ATIF):
        raise InputError(f"--format {form.value} needs -o PATH")
    with open_run(run.expanduser()) as store:
        if output and form is ExportFormat.ATIF:
            write_atif(store, output.expanduser(), verdicts, no_answers=no_answers)
            announce(output)
            return
        loaded = with_behaviours(store, load_run(store, verdicts))
    loaded = redact_runs([loaded])[0] if no_answers else loaded
    if output and form is ExportFormat.PARQUET:
        from vialscope.analysis.exports.frames import attempts_frame

        attempts_frame(loaded, no_answers=no_answers).to_parquet(writable(output), index=False)
        announce(output)
        return
    table = AttemptTable(loaded, no_answers=no_answers)
    with text_output(output) as out:
        (table.write_jsonl if form is ExportFormat.JSONL else table.write_csv)(out)
