"""The Jinja environment of the viewer and the HTML report."""

import re

import jinja2
from markupsafe import Markup

from vialscope import formatting
from vialscope.analysis.render.widths import split_to_fit
from vialscope.analysis.tables.table import Remarks
from vialscope.terminal import printable


def make_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("vialscope.viewer", folder) for folder in ("templates", "assets")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["remarks"] = lambda block: isinstance(block, Remarks)
    environment.filters.update(
        counted=formatting.counted, shortened=formatting.shortened, whole=formatting.whole
    )
    environment.filters.update(why_abandoned=formatting.why_abandoned, how_imported=formatting.how_imported)
    environment.filters.update(breakable=_breakable, split_to_fit=split_to_fit)
    return environment


def _breakable(name: str) -> Markup:
    """A long name may wrap after its separators, so that it need not break in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/:_+])(?=\w)", printable(name)))


def _spelled_out(value: object) -> object:
    """Control characters and bidirectional overrides could hide or reorder what a model wrote."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
