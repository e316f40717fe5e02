"""A report as one HTML file that loads nothing and runs nothing."""

import base64
from collections.abc import Sequence
from importlib.metadata import version

from vialscope.analysis.figures.draw import Drawing
from vialscope.analysis.report.schema import Report
from vialscope.analysis.tables.report import report_blocks
from vialscope.viewer.pages.templating import make_environment


def render_report(report: Report, drawings: Sequence[Drawing]) -> str:
    """The drawings must hold SVG."""
    environment = make_environment()
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    page = environment.get_template("static_report.html").render(
        report=report, blocks=report_blocks(report), drawings=drawings, version=version("vialscope")
    )
    return page + "\n"
