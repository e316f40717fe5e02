"""`vialscope report`."""

from contextlib import redirect_stdout
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from vialscope.cli.collector import collector_paused

if TYPE_CHECKING:
    from vialscope.analysis.figures.draw import Drawing
    from vialscope.analysis.report.schema import Report


class Format(Enum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    HTML = "html"


class Cluster(Enum):
    IMAGE = "image"
    SOURCE = "source"


_BY_SUFFIX = {
    "": Format.TABLE,
    ".txt": Format.TABLE,
    ".json": Format.JSON,
    ".csv": Format.CSV,
    ".md": Format.MARKDOWN,
    ".html": Format.HTML,
}


@collector_paused()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="One or more run folders.")],
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default what -o's suffix says, or a table."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="PATH", help="A file to write, in place of stdout."),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each figure there, as PNG and SVG.")
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM,BASELINE", help="Also compare these two arms. Repeat it for more pairs."),
    ] = None,
    cluster: Annotated[
        Cluster, typer.Option(case_sensitive=False, help="Tasks that share this are not independent.")
    ] = Cluster.IMAGE,
    verdicts: Annotated[
        str | None,
        typer.Option(
            metavar="JUDGE|user", help="Score by another judge of the run, or by your own verdicts."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the re-run interval's bootstrap.")] = 0,
) -> None:
    """Show accuracy, paired comparisons and costs, for one run or several."""
    from vialscope.analysis.report.build import report_on
    from vialscope.analysis.study import arrange
    from vialscope.cli.output import format_for, text_output
    from vialscope.store.folder import open_run
    from vialscope.store.results import load_run

    form = form or format_for(output, _BY_SUFFIX)
    loaded = []
    for folder in {folder.expanduser().resolve(): folder.expanduser() for folder in runs}.values():
        with open_run(folder) as store:
            loaded.append(load_run(store, verdicts))
    study = arrange(loaded, cluster.value)
    built = report_on(study, also_compare=[study.pair_named(text) for text in compare or []], seed=seed)
    drawings = _draw(built, figures) if figures or form is Format.HTML else []
    with text_output(output) as out:
        _write(built, drawings, form, out)


def _draw(built: "Report", folder: Path | None) -> "list[Drawing]":
    from vialscope.analysis.figures.draw import draw
    from vialscope.cli.output import writable
    from vialscope.formatting import counted
    from vialscope.terminal import say

    if folder is None:
        return draw(built, heat_map=False)
    drawings = draw(built, ("svg", "png"))
    for drawing in drawings:
        for suffix, data in drawing.files.items():
            writable(folder / f"{drawing.name}.{suffix}").write_bytes(data)
    say(f"Wrote {counted(len(drawings), 'figure')} to {folder}")
    return drawings


def _write(built: "Report", drawings: "list[Drawing]", form: Format, out: TextIO) -> None:
    import json

    from vialscope.analysis.render.terminal import print_blocks
    from vialscope.analysis.render.text import markdown, write_blocks_as_csv
    from vialscope.analysis.tables.details import report_blocks
    from vialscope.terminal import console

    match form:
        case Format.TABLE:
            with redirect_stdout(out):  # so that a file gets no colours
                print_blocks(report_blocks(built), console())
        case Format.JSON:
            print(json.dumps(built.model_dump(mode="json"), indent=2), file=out)
        case Format.CSV:
            write_blocks_as_csv(report_blocks(built), out)
        case Format.MARKDOWN:
            out.write(markdown(report_blocks(built)))
        case Format.HTML:
            from vialscope.viewer.static_report import render_report

            out.write(render_report(built, drawings))
