"""Tables as people and spreadsheets save them give the same tasks as a clean one, or name the cause."""

import csv
import datetime
import io
import json
import subprocess
import sys

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

HEADER = ["id", "image", "question", "answer", "lower_bound", "upper_bound", "domain"]
ROWS = [
    ["01", "a.png", 'How many, in the "big" well?', "007", "5", "9", "cells"],
    ["02", "img/c.png", "Size in µm?\nRound it.", "1.50", "1.25", "1200.5", "cells"],
    ["03", "b.png", "Element?", "NA", "", "", "cells"],
    ["04", "b.png", "Band?", "None", "", "", "gels"],
    ["05", "b.png", "Lanes?", "3-4", "", "", "gels"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
SHORT = "image,question,answer,lower,upper\n"


def delimited(rows=(HEADER, *ROWS), **options):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | options).writerows(rows)
    return buffer.getvalue()


def workbook(rows=(HEADER, *ROWS), edit=None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if edit:
        edit(book)
    book.save(buffer)
    return buffer.getvalue()


def cell(address, value, number_format="General"):
    def edit(book):
        book.active[address], book.active[address].number_format = value, number_format

    return edit


def merge_domains(book):
    book.active.merge_cells("G2:G4")


def strike_out(book):
    book.active["C2"].font = Font(strike=True)


def notes_first(book):
    book.create_sheet("Read me", 0).append(["Question", "Ask the lab"])


CLEAN = delimited()
FORMS = {
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no-last-newline.CSV": CLEAN.rstrip(),
    "semicolons.csv": delimited(delimiter=";"),
    "decimal-commas.csv": delimited(delimiter=";").replace("1.25;1200.5", "1,25;1.200,5"),
    "quoted-decimal-commas.csv": CLEAN.replace("1.25,1200.5", '"1,25","1\u202f200,5"'),
    "thousands.csv": CLEAN.replace("1200.5", '"1,200.5"'),
    "sep-line.csv": "sep=;\n" + delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "tabs.tsv": delimited(delimiter="\t"),
    "all-quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "headers.csv": delimited(
        [[" ID", "Image Path", "QUESTION ", "Answer:", "Lower Bound", "upperBound", "Domain"], *ROWS]
    ),
    "title.csv": 'Question, set 3 (5" plates); draft\n,,,\n\n' + CLEAN,
    "blank-rows.csv": delimited([HEADER, [], *ROWS[:2], [""] * 7, [" "], *ROWS[2:], []]),
    "repeated-header.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "padded.csv": delimited([[f" {value}\xa0" for value in row] for row in (HEADER, *ROWS)]),
    "index-column.csv": delimited([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "trailing-separators.csv": delimited([[*row, "", ""] for row in (HEADER, *ROWS)]),
    "reordered.csv": delimited([row[::-1] for row in (HEADER, *ROWS)]),
    "windows-paths.csv": CLEAN.replace("img/c", "img\\c"),
    "no-bounds.csv": CLEAN.replace("NA,,", "NA,n/a,-"),
    "footnote.csv": CLEAN + "06,,,,,,\nChecked in May\n",
    "domain-case.csv": CLEAN.replace("9,cells", "9,Cells"),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS, indent=2),
    "list.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "by-id.json": json.dumps({r["id"]: {k: v for k, v in r.items() if k != "id"} for r in RECORDS}),
    "pandas.json": json.dumps({name: {n: r[name] for n, r in enumerate(RECORDS)} for name in HEADER}),
    "text.xlsx": workbook(),
    "title.xlsx": workbook([["Set 3"], [], [None, *HEADER], [], *([None, *row] for row in ROWS)]),
    "zeros.xlsx": workbook(edit=cell("D2", 7, "000")),
    "decimals.xlsx": workbook(edit=cell("D3", 1.5, "0.00")),
    "rounded.xlsx": workbook(edit=cell("E3", 1.25, "0.0")),
    "grouped.xlsx": workbook(edit=cell("F3", 1200.5, "#,##0.00")),
    "stray-format.xlsx": workbook(edit=cell("XFD1048576", None, "0.0")),
    "merged.xlsx": workbook(edit=merge_domains),
    "notes-sheet.xlsx": workbook(edit=notes_first),
}


def test_the_clean_table(read):
    tasks = read("clean.csv", CLEAN).tasks
    assert [[task.id, task.images[0].name, task.question, task.answer] for task in tasks] == [
        r[:4] for r in ROWS
    ]
    assert [(task.lower, task.upper) for task in tasks[:3]] == [(5, 9), (1.25, 1200.5), (None, None)]


@pytest.mark.parametrize("name", FORMS)
def test_a_saved_form_gives_the_same_tasks(read, name):
    assert read(name, FORMS[name]).tasks == read("clean.csv", CLEAN).tasks


REFUSED = {
    "utf-16.csv": (CLEAN.encode("utf-16"), "not UTF-8"),
    "windows-1252.csv": (CLEAN.encode("cp1252"), "not UTF-8"),
    "windows-1252.jsonl": ('{"question": "µ"}'.encode("cp1252"), "not UTF-8"),
    "thousands.csv": (SHORT + 'a.png,Q,4,1,"1,200"', "line 2: upper '1,200' could be 1200 or 1.2;"),
    "points.csv": (SHORT.replace(",", ";") + "a.png;Q;4;1;1.234", "could be 1234 or 1.2340;"),
    "short.csv": ("image,question,domain,answer,category\na.png,Q,7,count", "line 2: has fewer cells"),
    "short-padded.csv": (
        "image,question,tag,answer,note,\na.png,Q,x,7,y,\na.png,R,7,y,",
        "line 3: has fewer",
    ),
    "short-of-notes.tsv": ("image\tquestion\tanswer\tnotes\na.png\tQ\tcheck", "line 2: has fewer cells"),
    "struck.xlsx": (workbook(edit=strike_out), "row 2: question is struck through"),
    "condition.xlsx": (workbook(edit=cell("D2", 1, '[=1]"Yes";"No"')), "its format shows something else"),
    "split-digits.xlsx": (workbook(edit=cell("D2", 34, "0-0")), "its format shows something else"),
    "bare-comma.csv": (SHORT + "a.png,Q,4,1,5,9,5", "line 2: has more cells"),
    "shifted.csv": (
        "image,question,answer,tags\na.png,Q,4,\na.png,Well, how many?,4,",
        "line 3: has more cells",
    ),
    "run-together.csv": (CLEAN + "06;a.png;Q;4;;;cells", "line 8: has no question"),
    "open-quote.csv": (SHORT + 'a.png,"Q,4,,\na.png,R,5,,\n', "line 2: a cell starts with a double quote"),
    "twice.csv": ("image,question,Answer,answer\na.png,Q,4,5", "line 2: answer stands twice"),
    "after-title.csv": ("Title\n\n" + CLEAN.replace("Element?", ""), "line 7: has no question"),
    "no-header.csv": (delimited(ROWS), "--column question=NAME"),
    "header-only.csv": (SHORT, "holds no tasks"),
    "empty.jsonl": ("", "holds no tasks"),
    "cut.json": (json.dumps(RECORDS, indent=1)[:-9], "is not valid JSON"),
    "date.xlsx": (workbook(edit=cell("D6", datetime.date(2026, 3, 4), "d-mmm")), "row 6: answer is a date"),
    "fraction.xlsx": (workbook(edit=cell("D6", 0.75, "# ?/?")), "row 6: answer is a fraction"),
    "error.xlsx": (workbook(edit=cell("D6", "#NAME?")), "row 6: answer is the Excel error"),
    "formula.xlsx": (workbook(edit=cell("E2", "=D2-2")), "row 2: lower is a formula"),
    "long.xlsx": (workbook(edit=cell("D2", 12345678901234567890)), "more digits than Excel keeps"),
    "text.xlsx": (CLEAN, "can't be read as an Excel workbook"),
    "text.parquet": (CLEAN, "can't be read as Parquet"),
    "old.xls": (CLEAN, ".xlsx or .parquet file; save it as one"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_form_names_its_cause(refusal, name):
    content, cause = REFUSED[name]
    assert cause in refusal(name, content)


@pytest.mark.parametrize(
    ("table", "upper"),
    [
        (SHORT + "a.png,Q,1,1,1.234", 1.234),
        (SHORT.replace(",", ";") + "a.png;Q;1;0,5;1,234", 1.234),
        (SHORT.replace(",", ";") + "a.png;Q;1;0.5;1.234", 1.234),
        (SHORT + 'a.png,Q,0,0,"0,125"', 0.125),
        (SHORT + 'a.png,Q,1,1,"1,234,567"', 1234567),
        (SHORT + "a.png,Q,1,−2,1.2E+03", 1200),
    ],
)
def test_a_bound_that_the_file_settles(read, table, upper):
    assert read("t.csv", table).tasks[0].upper == upper


def test_percentages_in_a_workbook_keep_their_scale(read):
    def edit(book):
        for address, value in {"D2": 0.07, "E2": 0.055, "F2": 0.09}.items():
            cell(address, value, "0%")(book)

    task = read("t.xlsx", workbook(edit=edit)).tasks[0]
    assert (task.answer, task.lower, task.upper) == ("7%", 5.5, 9)


def test_two_sheets_of_tasks_need_a_choice(read, refusal):
    def edit(book):
        sheet = book.create_sheet("Final")
        for row in (HEADER, ROWS[4]):
            sheet.append(row)

    assert "several sheets ('Sheet', 'Final')" in refusal("t.xlsx", workbook(edit=edit))
    assert [task.id for task in read("t.xlsx#final").tasks] == ["05"]


def test_a_row_above_the_header_is_warned_of(read):
    warnings = read("t.csv", "a.png,Sorted up,4,,\n" + SHORT + "a.png,Q,4,,\n").warnings
    assert warnings[0].startswith("line 1: stands above the header")


def test_formatting_that_changes_an_answer_is_not_dropped(read, refusal, folder):
    def save(*runs):
        book = openpyxl.Workbook()
        book.active.append(["image", CellRichText("ques", TextBlock(InlineFont(b=True), "tion")), "answer"])
        book.active.append(["a.png", "Q?", CellRichText(*runs)])
        book.save(folder / "t.xlsx")
        return "t.xlsx"

    raised = TextBlock(InlineFont(vertAlign="superscript"), "-6")
    assert read(save("2 x 10", raised)).tasks[0].answer == "2 x 10⁻⁶"
    assert "row 2: answer is partly struck through" in refusal(
        save(TextBlock(InlineFont(strike=True), "4"), "5")
    )


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (1500, '0.0, "kb"', "1.5 kb"),
        (2_500_000, "0.0,,\\ \\M\\b", "2.5 Mb"),
        (1, '"Yes";;"No"', "Yes"),
        (0, '"Yes";;"No"', "No"),
        (-1, '"up";"down";"same"', "down"),
        (3, '"Lane "0', "Lane 3"),
        ("B", '"Lane "@', "Lane B"),
        (1, '"+";;"-"', "+"),
        (0, '"+";;"-"', "-"),
        (55, 'General" kDa"', "55 kDa"),
        (5, '0"%"', "5%"),
        (-4, '0 "°C"', "-4 °C"),
        (-1200, "#,##0;[Red](#,##0)", "-1200"),
        (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)', "0"),
        (2e6, "0.00E+00", "2000000"),
        (7, "@", "7"),
    ],
)
def test_a_workbook_s_answer_is_what_its_cell_shows(read, value, number_format, shown):
    assert read("t.xlsx", workbook(edit=cell("D4", value, number_format))).tasks[2].answer == shown


def test_a_bound_is_read_in_the_unit_that_it_shows(read):
    assert read("t.xlsx", workbook(edit=cell("F2", 9500, '0.0, "kb"'))).tasks[0].upper == 9.5


def test_a_long_cell_is_read_without_a_change_to_the_host_s_limit(folder):
    (folder / "t.csv").write_text("a,b\n1," + "x" * 200_000)
    script = (
        "import csv, sys; before = csv.field_size_limit()\n"
        "from vialscope.tabular.reader import RowProblems, local_table, read_rows\n"
        "(row,) = read_rows(local_table(sys.argv[1]), ['a'], RowProblems())\n"
        "print(len(row.cells['b']), csv.field_size_limit() == before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder / "t.csv"]).split() == [
        b"200000",
        b"True",
    ]


@pytest.mark.parametrize("cells", [[], ["a note"]])
def test_another_sheet_is_mentioned_only_if_it_holds_something(read, cells):
    warnings = read("t.xlsx", workbook(edit=lambda book: book.create_sheet("Notes").append(cells))).warnings
    assert any("2 sheets" in warning for warning in warnings) == bool(cells)
