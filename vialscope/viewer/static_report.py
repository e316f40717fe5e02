"""A report as one HTML file that loads nothing and runs nothing."""

import base64
from collections.abc import Sequence
from importlib.metadata import version

import jinja2

from vialscope.analysis.detail_tables import report_blocks
from vialscope.analysis.figures.draw import Drawing
from vialscope.analysis.findings import Report
from vialscope.analysis.tables import Remarks
from vialscope.terminal import printable


def render_report(report: Report, drawings: Sequence[Drawing]) -> str:
    """The drawings must hold SVG."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vialscope.viewer"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.tests["remarks"] = lambda block: isinstance(block, Remarks)
    page = environment.get_template("static_report.html").render(
        report=report, blocks=report_blocks(report), drawings=drawings, version=version("vialscope")
    )
    return printable(page) + "\n"
