from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from vialscope.cli.options import NoAnswers, RunFolder, VerdictsBy
from vialscope.cli.output import announce, format_for, text_output, writable
from vialscope.errors import InputError

ExportFormat = Literal["jsonl", "csv", "parquet", "atif"]
_BY_SUFFIX: dict[str, ExportFormat] = {"": "jsonl", ".jsonl": "jsonl", ".csv": "csv", ".parquet": "parquet"}


def export(
    run: RunFolder,
    form: Annotated[
        ExportFormat | None,
        Option("--format", case_sensitive=False, help="Default: by the suffix of -o, or jsonl."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A file, or for atif a folder. Without it, jsonl and csv go to stdout.",
        ),
    ] = None,
    verdicts: VerdictsBy = None,
    no_answers: NoAnswers = False,
) -> None:
    """Write out every attempt, as a row or as a whole trajectory. Trajectories are in Harbor's ATIF."""
    from vialscope.analysis.behaviour.observing import with_behaviours
    from vialscope.analysis.exports.atif import write_atif
    from vialscope.analysis.exports.rows import AttemptTable
    from vialscope.analysis.hide_answers import redact_runs
    from vialscope.store.folder import open_run
    from vialscope.store.results import load_run

    form = form or format_for(output, _BY_SUFFIX)
    if output is None and form in ("parquet", "atif"):
        raise InputError(f"--format {form} needs -o PATH")
    with open_run(run) as store:
        if output and form == "atif":
            write_atif(store, output, verdicts, no_answers=no_answers)
            announce(output)
            return
        loaded = with_behaviours(store, load_run(store, verdicts))
    loaded = redact_runs([loaded])[0] if no_answers else loaded
    if output and form == "parquet":
        from vialscope.analysis.exports.frames import attempts_frame

        attempts_frame(loaded, no_answers=no_answers).to_parquet(writable(output), index=False)
        announce(output)
        return
    table = AttemptTable(loaded, no_answers=no_answers)
    with text_output(output) as out:
        (table.write_jsonl if form == "jsonl" else table.write_csv)(out)
