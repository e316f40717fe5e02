"""Every figure that a report has the data for, as image files' bytes."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vialscope.analysis.figures import accuracy, attribution, costs
from vialscope.analysis.figures.fonts import spell_out, use_installed_fonts
from vialscope.analysis.figures.style import figure_style
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.names import ArmNames

ImageFormat = Literal["svg", "png"]

_PLOTTERS = (
    accuracy.overall,
    accuracy.differences,
    accuracy.domains,
    attribution.overall,
    attribution.by_domain,
    accuracy.pass_rates,
    accuracy.outcomes,
    costs.against_cost,
    costs.against_output,
    costs.cost_caps,
    accuracy.confidence,
    accuracy.failure_modes,
)


@dataclass(frozen=True)
class Drawing:
    name: str  # of its files
    table: str  # the key of the table that holds its numbers
    title: str
    files: dict[ImageFormat, bytes]
    without_font: frozenset[str]  # characters that a PNG has as code points


def draw(
    report: Report, formats: Sequence[ImageFormat] = ("svg",), *, heat_map: bool = True
) -> list[Drawing]:
    """It changes matplotlib's global settings while it runs, so only one thread may call it at a time.

    A page that shades its table of domains has no need of `heat_map`.
    """
    names = ArmNames(report)
    plotters = [plotter for plotter in _PLOTTERS if heat_map or plotter is not accuracy.domains]
    drawings = []
    with figure_style():
        for plot in (plot for plotter in plotters for plot in plotter(report, names)):
            figure = plot.axes.get_figure(root=True)
            assert figure is not None
            title = figure.get_suptitle()
            files, lacking = {}, use_installed_fonts(figure)
            for image_format in sorted(formats, key=lambda name: name == "png"):
                if image_format == "png":  # an SVG holds text, for which its reader may have a font
                    spell_out(figure, lacking)
                data = io.BytesIO()
                figure.savefig(
                    data, format=image_format, metadata={"Date": None} if image_format == "svg" else None
                )
                files[image_format] = data.getvalue()
            # A scheme's name comes from the run folder, which may be someone else's.
            name = re.sub(r"[^\w-]", "_", plot.name)
            drawings.append(Drawing(name, plot.table, title, files, frozenset(lacking)))
    return drawings
