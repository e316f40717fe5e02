"""A report in each format, and its figures as files."""

import json
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from vialscope.analysis.render.csv import write_blocks_as_csv
from vialscope.analysis.render.markdown import markdown
from vialscope.analysis.render.terminal import print_blocks
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.report import report_blocks
from vialscope.cli.output import writable
from vialscope.formatting import counted
from vialscope.terminal import console, say

if TYPE_CHECKING:  # matplotlib is slow to load
    from vialscope.analysis.figures.draw import Drawing


def write_report(report: Report, drawings: "list[Drawing]", form: str, out: TextIO) -> None:
    match form:
        case "table":
            with redirect_stdout(out):  # so that a file gets no colours
                print_blocks(report_blocks(report), console())
        case "json":
            print(json.dumps(report.model_dump(mode="json"), indent=2), file=out)
        case "csv":
            write_blocks_as_csv(report_blocks(report), out)
        case "markdown":
            out.write(markdown(report_blocks(report)))
        case "latex":
            from vialscope.analysis.render.latex import latex

            # The table of models is the one that a paper leads with.
            out.write(latex(sorted(report_blocks(report), key=lambda block: block.key != "models")))
        case "html":
            from vialscope.viewer.static_report import render_report

            out.write(render_report(report, drawings))


def draw_figures(report: Report, folder: Path | None) -> "list[Drawing]":
    """Without a folder, only those of the HTML page."""
    from vialscope.analysis.figures.draw import draw

    if folder is None:
        return draw(report, heat_map=False)
    drawings = draw(report, ("svg", "png"))
    for drawing in drawings:
        for suffix, data in drawing.files.items():
            writable(folder / f"{drawing.name}.{suffix}").write_bytes(data)
    say(f"Wrote {counted(len(drawings), 'figure')} to {folder}")
    if lacking := "".join(sorted({each for drawing in drawings for each in drawing.without_font})):
        say(
            f"No installed font has {lacking[:20]}, so the PNGs show code points in their place. Install one "
            "that does, such as Noto Sans CJK, or use the SVGs.",
            "yellow",
        )
    return drawings
