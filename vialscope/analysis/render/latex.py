"""Tables as LaTeX that needs only booktabs. It is plain ASCII, so any engine compiles it."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from vialscope.analysis.render.widths import column_groups
from vialscope.analysis.tables.table import Block, Remarks, Table, TableRow
from vialscope.terminal import printable

_LINE_WIDTH = 104  # characters of \footnotesize that fit between margins of an inch
_LONGEST_NAME = 40
_HEADING_WIDTH = 10
_ROWS_A_PAGE = 45
_FLOATS_AT_ONCE = 15
# LaTeX defines \@nodocument as \relax once a document has begun.
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\vialscopeend{}
\else
  \documentclass{article}
  \usepackage[margin=1in]{geometry}
  \usepackage{booktabs}
  \def\vialscopeend{\end{document}}
  \begin{document}
\fi
"""
_SIGNS = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "{''}",
    "`": "{`}",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "→": r"$\to$",
    "°": r"$^\circ$",
    "…": r"\ldots{}",
    "‘": "{`}",
    "’": "'",
    "“": "{``}",
    "”": "{''}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"},
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΦΨΩ"},
    "λ": r"$\lambda$",
    "Λ": r"$\Lambda$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex(blocks: Iterable[Block]) -> str:
    """Tables of quoted text are for checking, not for a paper, and are left out."""
    floats: list[str] = []
    remarks = []
    for block in blocks:
        if isinstance(block, Remarks):
            remarks.append("\n".join(_remarks(block)))
        elif not block.is_prose:
            floats += _floats(block)
    parts = [_OPENING]
    for number, table in enumerate(floats, 1):
        parts += [table, *([r"\clearpage"] if number % _FLOATS_AT_ONCE == 0 else [])]
    return "\n\n".join([*parts, r"\clearpage", *remarks, r"\vialscopeend"]) + "\n"


def _escaped(text: str) -> str:
    line = re.sub(r"-(?=-)", "-\0", " ".join(printable(text).split()))  # two hyphens would become a dash
    return "".join(map(_character, unicodedata.normalize("NFC", line)))


def _character(character: str) -> str:
    if character == "\0":
        return "{}"
    if character in _SIGNS or character.isascii():
        return _SIGNS.get(character, character)
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if not marks and base != character:
        return _character(base)
    if len(marks) == 1 and marks[0] in _ACCENTS and base.isascii() and base.isalpha():
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[U+{ord(character):04X}]}}"


def _remarks(remarks: Remarks) -> Iterator[str]:
    yield rf"\paragraph{{{_escaped(remarks.title)}}}"
    for subject, sentences in remarks.by_subject.items():
        opening = rf"\textbf{{{_escaped(subject)}}}: " if subject else ""
        text = opening + " ".join(_escaped(remark.text) for remark in sentences)
        yield rf"{{\raggedright {text}\par}}" + "\n"  # long names would overrun a justified line


def _floats(table: Table) -> Iterator[str]:
    """A wide table becomes several, one under another. A long one goes on in another float."""
    name_width = min(_LONGEST_NAME, max(len(row.heading.name) for row in table.rows))
    page = _ROWS_A_PAGE // 2 if name_width == _LONGEST_NAME else _ROWS_A_PAGE  # such names wrap
    widths = [
        max(map(len, [*_heading_lines(column.title), *(row.cells[index].text for row in table.rows)]))
        for index, column in enumerate(table.columns)
    ]
    parts = map(table.with_columns, column_groups(table.columns, widths, _LINE_WIDTH - name_width))
    pieces = [(part, part.rows[at : at + page]) for part in parts for at in range(0, len(part.rows), page)]
    per_float = max(1, page // (len(table.rows) + 4))
    for start in range(0, len(pieces), per_float):
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.caption}"
        label = "" if start else rf"\label{{tab:{re.sub(r'[^A-Za-z0-9]', '-', table.key)}}}"
        tabulars = ("\n".join(_tabular(*piece)) for piece in pieces[start : start + per_float])
        yield "\n".join(
            [
                r"\begin{table}[htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
                rf"\caption{{{_escaped(caption)}}}{label}\smallskip",
                "\n\n\\medskip\n".join(tabulars),
                r"\end{table}",
            ]
        )


def _heading_lines(title: str) -> list[str]:
    line = " ".join(title.split())
    return textwrap.wrap(line, _HEADING_WIDTH, break_long_words=False, break_on_hyphens=False)


def _tabular(table: Table, rows: Sequence[TableRow]) -> Iterator[str]:
    def heading(title: str) -> str:
        lines = [_escaped(line) for line in _heading_lines(title)]
        return r"\shortstack[r]{" + r" \\ ".join(lines) + "}" if len(lines) > 1 else _escaped(title)

    def line(texts: Iterable[str]) -> str:
        return " & ".join(texts) + r" \\"

    names = "p{5.5cm}" if any(len(row.heading.name) > _LONGEST_NAME for row in table.rows) else "l"
    alignment = "".join("l" if column.style == "words" else "r" for column in table.columns)
    yield rf"\begin{{tabular}}{{{names}{alignment}}}"
    yield r"\toprule"
    yield line([_escaped(table.row_title), *(heading(column.title) for column in table.columns)])
    yield r"\midrule"
    for row in rows:
        name = _escaped(row.heading.name)
        name = name if names == "l" else r"\raggedright " + name.replace("/", r"/\allowbreak{}")
        yield line([name, *(_escaped(cell.text) for cell in row.cells)])
    yield r"\bottomrule"
    yield r"\end{tabular}"
