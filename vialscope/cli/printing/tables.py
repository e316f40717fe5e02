"""Table layouts that several commands use."""

from collections.abc import Mapping

from rich.table import Column, Table

from vialscope.terminal import plain


def facts_table(facts: Mapping[str, str], name_style: str) -> Table:
    """A name and its value on each row. Empty values are left out."""
    table = Table.grid(Column(style=name_style, no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in facts.items():
        if value:
            table.add_row(name, plain(value))
    return table
