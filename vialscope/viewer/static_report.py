"""A report as one HTML file that loads nothing and runs nothing."""

from collections.abc import Sequence
from importlib.metadata import version

from vialscope.analysis.figures.draw import Drawing
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.report import report_blocks
from vialscope.viewer.pages.templating import environment


def render_report(report: Report, drawings: Sequence[Drawing]) -> str:
    """The drawings must hold SVG."""
    template = environment().get_template("static_report.html")
    page = template.render(
        report=report, blocks=report_blocks(report), drawings=drawings, version=version("vialscope")
    )
    return page + "\n"
