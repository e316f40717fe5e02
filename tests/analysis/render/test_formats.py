"""Every format shows the same figures, and keeps outside text as text."""

import csv
import io
import re
import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from rich.cells import cell_len
from rich.console import Console

from tests.support.cli import vialscope
from tests.support.example_runs import example_run
from tests.support.reports import report_of
from tests.support.runs import building, loaded, used
from vialscope import formatting
from vialscope.analysis.render.terminal import print_blocks, print_summary
from vialscope.analysis.render.widths import column_groups
from vialscope.analysis.tables.report import report_blocks
from vialscope.analysis.tables.table import Column, Table
from vialscope.records import USER

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> [bold]x[/] |*a* [l](http://e) $\\frac$ \x1b[2J 细胞'
SHOWN = HOSTILE.replace("\x1b", "\\x1b")
FIGURES = {
    *("accuracy", "differences", "by_domain", "pass_at", "outcomes"),
    *("cost", "output_tokens", "cost_caps", "confidence", "failure_modes_vials"),
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return example_run(tmp_path_factory.mktemp("example"), tasks=16, steps=False)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    with building(folder) as run:
        run.task(HOSTILE, domain=HOSTILE, answer=HOSTILE)
        run.task("other", domain="line\nbreak")
        arm = run.arm(label=HOSTILE)
        run.attempt(arm, HOSTILE)
        run.attempt(arm, "other", status="error", detail=HOSTILE)
        run.verdict(HOSTILE, HOSTILE, False, judge=USER, reasoning=HOSTILE)
    return folder


def printed(show, what, width):
    console = Console(file=io.StringIO(), width=width)
    show(what, console)
    return console.file.getvalue()


def tables_of(report):
    return [block for block in report_blocks(report) if isinstance(block, Table)]


@pytest.mark.parametrize("width", [50, 80, 120])
def test_the_terminal_cuts_no_figure_and_overruns_no_line(example, width):
    for table in tables_of(report_of(example)):
        text = printed(print_blocks, [table], width)
        assert max(map(cell_len, text.splitlines())) <= width
        for row in table.rows:
            assert all(cell.text in text for cell in row.cells if len(cell.text) < 20)


def test_long_names_that_differ_only_in_the_middle_stay_apart_at_80_columns(tmp_path):
    names = [f"hosted_vllm/{'long-' * 8}{size}{'-name' * 8}" for size in ("7B", "72B")]
    with building(tmp_path) as run:
        run.task("t")
        for name in names:
            run.attempt(run.arm(model=name), "t")
            run.attempt(run.arm("loop", model=name, name=f"{name}-with-a-name-of-its-own"), "t")
    text = printed(print_summary, report_of(tmp_path), 80)
    accuracy = "".join(text.partition("Difference")[0].split())
    assert all(f"{name}direct100.0%" in accuracy for name in names)
    assert all(f"{name}-with-a-name-of-its-own100.0%" in accuracy for name in names)
    assert max(map(cell_len, text.splitlines())) <= 80


def test_the_csv_holds_the_jsons_figures_unrounded(example, tmp_path):
    found = vialscope("report", example, "--format", "json").json()
    vialscope("report", example, "-o", tmp_path / "new" / "report.csv")
    with (tmp_path / "new" / "report.csv").open(encoding="utf-8", newline="") as file:
        lines = [line for line in csv.DictReader(file) if line["measure"] != "note"]
    by_key = {
        (line["table"], line["arm"], line["baseline"], line["item"], line["measure"]): line for line in lines
    }
    assert len(by_key) == len(lines)
    for arm in found["arms"]:
        assert float(by_key["arms", arm["arm"], "", "", "accuracy"]["value"]) == arm["accuracy"]
        assert (
            float(by_key["by_domain", arm["arm"], "", "other", "accuracy"]["value"])
            == arm["by_domain"]["other"]
        )
    for each in found["comparisons"]:
        line = by_key["comparisons", each["arm"], each["baseline"], "", "ci95"]
        assert [float(line["low"]), float(line["high"])] == each["ci95"]


def test_every_figure_is_written_twice_and_embedded_once(example, tmp_path):
    page = vialscope("report", example, "--format", "html", "--figures", tmp_path).out
    assert {path.name for path in tmp_path.iterdir()} == {
        f"{name}.{end}" for name in FIGURES for end in ("png", "svg")
    }
    assert page.count("data:image/svg+xml") == len(FIGURES - {"by_domain"})
    with Image.open(tmp_path / "cost.png") as image:
        assert image.width > 1500
    accuracy = formatting.percent(report_of(example).arms[0].accuracy)
    assert accuracy in ElementTree.parse(tmp_path / "accuracy.svg").getroot().itertext()


def test_a_report_never_replaces_the_run(example):
    refused = vialscope("report", example, "--format", "json", "-o", example / "run.db", expect=2)
    assert "database" in refused.err
    assert "folder" in vialscope("report", example, "-o", example, expect=2).err
    assert "not a run folder" in vialscope("report", example / "blobs", expect=2).err
    assert len(loaded(example).results) == 288


@pytest.mark.parametrize("command", [("report",), ("report", "--format", "json"), ("audit",), ("export",)])
def test_outside_text_cannot_steer_a_terminal(hostile, command):
    text = vialscope(command[0], hostile, *command[1:]).out
    assert "\x1b" not in text
    assert "[bold]x[/]" in text


@pytest.mark.parametrize("command", ["report", "export"])
def test_outside_text_is_no_formula(hostile, command):
    cells = [
        cell
        for line in csv.reader(io.StringIO(vialscope(command, hostile, "--format", "csv").out))
        for cell in line
    ]
    assert f"'{SHOWN}" in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_outside_text_is_no_markdown(hostile):
    tokens = (
        MarkdownIt("commonmark")
        .enable("table")
        .parse(vialscope("report", hostile, "--format", "markdown").out)
    )
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert {SHOWN, "line break"} <= {child.content for child in inline}


def test_outside_text_is_no_tex_or_svg(hostile, tmp_path):
    vialscope("report", hostile, "--figures", tmp_path)
    drawn = "".join(ElementTree.parse(tmp_path / "accuracy.svg").getroot().itertext())
    assert "".join(SHOWN.split()) in "".join(drawn.split())


@pytest.mark.browser
def test_the_page_stands_alone_in_a_browser(hostile, tmp_path):
    from playwright.sync_api import sync_playwright

    vialscope("report", hostile, "-o", tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert [url for url in requests if not re.match("data:|file:.*report.html", url)] == []
        assert page.locator("td.prose").first.inner_text() == SHOWN
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert drawn == [True] * page.locator("figure").count() != []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_figures_are_written_as_people_read_them():
    assert [formatting.tokens(n) for n in (0, 999, 999.6, 4100, 99_960, 165_000, 999_600)] == [
        *("0", "999", "1.0k", "4.1k", "100k", "165k", "1.0M"),
    ]
    assert [formatting.dollars(n) for n in (0, 4.2e-6, 0.0282, 0.37, 1234.5, -0.5)] == [
        *("$0.00", "$0.0000042", "$0.0282", "$0.370", "$1,234.50", "−$0.500"),
    ]
    assert [formatting.percent(n) for n in (0, 1e-4, 0.9999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
    assert [formatting.times(n) for n in (0.031, 1, 9.96, 432.4)] == ["0.031×", "1.0×", "10×", "432×"]
    assert [formatting.round_dollars(n) for n in (0.001, 0.015, 0.1 + 0.2, 1.5, 20)] == [
        *("$0.001", "$0.015", "$0.30", "$1.50", "$20"),
    ]


@pytest.mark.parametrize(
    ("command", "name"), [("report", "r.pdf"), ("export", "e.xlsx"), ("export", "e.json")]
)
def test_a_file_is_never_named_for_a_format_that_it_is_not(hostile, tmp_path, command, name):
    assert "give --format" in vialscope(command, hostile, "-o", tmp_path / name, expect=2).err
    assert not (tmp_path / name).exists()
    vialscope(command, hostile, "-o", tmp_path / name, "--format", "csv")


@pytest.mark.parametrize("option", [("report", "-o"), ("report", "--figures"), ("export", "-o")])
def test_a_file_in_the_way_is_named(hostile, tmp_path, option):
    (tmp_path / "file").touch()
    refused = vialscope(option[0], hostile, option[1], tmp_path / "file" / "out", expect=2)
    assert "a file is in its way" in refused.err


def test_names_from_a_run_folder_stay_names(tmp_path):
    with building(tmp_path / "run") as run:
        run.label(run.attempt(run.arm(), run.task("t"), False), "CODE", scheme="/../../out")
    try:
        folder = (tmp_path / "run").rename(tmp_path / "caf\udce9")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    found = vialscope("report", folder, "--format", "json", "--figures", tmp_path / "figures").json()
    assert found["runs"][0]["run"] == "caf\ufffd"
    assert {path.parent.name for path in tmp_path.rglob("*.svg")} == {"figures"}


def test_the_ticks_of_a_narrow_cost_axis_say_what_they_are(tmp_path):
    with building(tmp_path / "run") as run:
        run.attempt(run.arm(), run.task("t"), usages=[used(0, 2200)])
    vialscope("report", tmp_path / "run", "--figures", tmp_path)
    texts = ElementTree.parse(tmp_path / "cost.svg").getroot().itertext()
    assert [text for text in texts if text.startswith("$")] == ["$0.015", "$0.02", "$0.03"]


def test_a_pass_rate_of_some_tasks_says_so_wherever_it_stands(tmp_path):
    """Here pass@2 is under the accuracy, which over the same tasks can't be."""
    with building(tmp_path / "run") as run:
        arm = run.arm()
        run.rollouts(arm, run.task("a"), "00")
        run.rollouts(arm, run.task("b"), "1-")
    accuracy = vialscope("report", tmp_path / "run", "--figures", tmp_path).out.partition("What qualifies")[0]
    assert "cover only the tasks with 2 scored rollouts" in " ".join(accuracy.split())
    assert "k = 2 on 1 task" in "".join(ElementTree.parse(tmp_path / "pass_at.svg").getroot().itertext())


def test_a_wide_table_is_split_evenly_and_between_its_items():
    def parts(items):
        columns = [Column("c", "", item=item) for item in items]
        return [list(group) for group in column_groups(columns, [8] * len(items), 60)]

    assert parts([""] * 7) == [[0, 1, 2, 3], [4, 5, 6]]
    assert parts("abbbbcc") == [[0, 1, 2, 3, 4], [5, 6]]
    assert parts("aaaaaaa") == [[0, 1, 2, 3], [4, 5, 6]]
