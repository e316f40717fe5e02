"""The HTML report on A4."""

import pytest

from tests.support.example_runs import example_run
from tests.support.runs import building, loaded
from vialscope.analysis.report.build import build_report
from vialscope.analysis.study import build_study
from vialscope.viewer.static_report import render_report

pytestmark = pytest.mark.browser

A4_LESS_MARGINS = round((210 - 2 * 12) / 25.4 * 96)
CUT_OFF = """() => [...document.querySelectorAll("th, td")]
    .filter((cell) => cell.getBoundingClientRect().right > innerWidth + 1).map((cell) => cell.textContent)"""
BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""


def test_no_column_is_cut_off_and_no_word_is_broken(tmp_path, page):
    folder = example_run(tmp_path / "run", tasks=16, k=2, steps=False)
    with building(folder) as run:
        for number in range(12):
            task = run.task(f"more-{number}", domain=f"immunohistochemistry {number}")
            run.attempt(next(iter(run.arms)), task)
    report = tmp_path / "report.html"
    report.write_text(render_report(build_report(build_study([loaded(folder)])), []), encoding="utf-8")

    page.set_viewport_size({"width": A4_LESS_MARGINS, "height": 1000})
    page.emulate_media(media="print")
    page.goto(report.as_uri())

    assert page.locator("th", has_text="immunohistochemistry").count() == 12
    assert page.locator("th", has_text="Fabricated finding").count() == 1
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(BROKEN_WORDS) == []
