"""Tables as Markdown, in which outside text can't become markup."""

import re
from collections.abc import Iterable, Iterator

from vialscope.analysis.tables.table import Block, Remarks, Table
from vialscope.terminal import printable

# The colon, dot and at-sign are those from which GitHub would make a link.
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#]|:(?=//)|(?<=www)\.|(?<=\w)@(?=[\w-]+\.[A-Za-z])")


def markdown(blocks: Iterable[Block]) -> str:
    lines = []
    for block in blocks:
        body = _remarks(block) if isinstance(block, Remarks) else _table(block)
        lines += [f"## {_escaped(block.title)}", "", *body, ""]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(printable(text).split()))


def _remarks(remarks: Remarks) -> Iterator[str]:
    for subject, sentences in remarks.by_subject.items():
        opening = f"**{_escaped(subject)}**: " if subject else ""
        yield from (f"- {opening}{_escaped(remark.text)}" for remark in sentences)


def _table(table: Table) -> Iterator[str]:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(map(_escaped, texts))} |"

    yield line([table.row_title, *(column.title for column in table.columns)])
    yield line([":--", *(":--" if column.style in ("words", "prose") else "--:" for column in table.columns)])
    yield from (line([row.heading.name, *(cell.text for cell in row.cells)]) for row in table.rows)
    if table.caption:
        yield from ("", _escaped(table.caption))
