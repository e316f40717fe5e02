import html
import re
import shlex
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.cli import vialscope
from tests.support.runs import building, png
from tests.support.viewing import HOSTILE, at, scripted_attempt, settle, viewer_in_process
from vialscope.analysis.behaviour.observing import with_behaviours
from vialscope.analysis.report.build import build_report
from vialscope.analysis.study import build_study
from vialscope.analysis.tables.behaviours import behaviour_table, evidence_table
from vialscope.analysis.tables.names import ArmNames
from vialscope.records import Fork
from vialscope.store.folder import open_run
from vialscope.store.results import load_run
from vialscope.viewer.urls import selection_address

LONG = "\n".join(f"row {number}" for number in range(200))
MISREAD = ("tesseract image.png -", LONG.replace("row 150", f"Label: 701 {HOSTILE}"))
ZOOM = (0, 0, 40, 40)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """a1 to a3 are at one task and a4 at another. a5 and a6 are forks of a2."""
    folder = tmp_path_factory.mktemp("find") / "my run"
    with building(folder) as run:
        loop = run.arm("loop")
        run.task("t", images=[png("t", 100)], evidence=[(5, 5, 20, 20)])
        scripted_attempt(run, loop, "t", True, ZOOM)
        parent = scripted_attempt(run, loop, "t", False, *[("ls", "image.png")] * 8, MISREAD)
        scripted_attempt(run, loop, "t", False, ZOOM, MISREAD)
        scripted_attempt(run, loop, run.task("other", images=[png("other", 100)]), True, ZOOM)
        for candidate, edit in (("0", {}), ("4", {"result": HOSTILE})):
            fork = run.store.add_fork(parent, Fork(parent=parent.id, step=19, **edit))
            run.steps(fork, *run.store.steps(parent.id)[:19])
            run.call("fork", fork)
            ended = {"status": "answered", "detail": "", "started_at": run.now(), "ended_at": run.now()}
            run.store.update_attempt(fork.replace(candidate=candidate, **ended))
    return folder


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({"text": "label: \\d+"}, ["a2", "a3"]),
        ({"zoom": "yes", "outcome": "right"}, ["a1", "a4"]),
        ({"zoom": "no", "ocr": "yes", "arm": "openai/vlm:loop", "text": "'|row"}, ["a2"]),
    ],
)
async def test_the_page_finds_what_its_command_finds(run, open_site, query, ids):
    site, path = await open_site(run), f"/find?{urlencode(query)}"
    assert list(dict.fromkeys(await site.attempts(path))) == ids
    command = html.unescape(re.search('id="command">([^<]*)', await site.html(path))[1])
    assert [row["id"] for row in vialscope(*shlex.split(command)[1:], "--format", "jsonl").lines()] == ids


async def test_a_bad_pattern_is_explained_beside_the_form(run, open_site):
    assert "is not a regular expression" in await (await open_site(run)).text("/find?text=%3Cb%3E(")


async def test_the_behaviours_figures_open_their_own_attempts(run, open_site):
    site = await open_site(run)
    with open_run(run) as store:
        report = build_report(build_study([with_behaviours(store, load_run(store))]))
    opened = {}
    for table in (behaviour_table(report, ArmNames(report)), evidence_table(report, ArmNames(report))):
        for column, cell in zip(table.columns, table.rows[0].cells, strict=True):
            ids = await site.attempts(selection_address(cell.selection))
            opened[table.key, column.key] = (cell.value, " ".join(sorted(ids)))
    assert opened == {
        ("behaviours", "attempts"): (3, "a1 a3 a4"),
        ("behaviours", "tasks"): (1, "a1 a2 a3"),
        ("behaviours", "accuracy_with"): (0.5, "a1 a3"),
        ("behaviours", "accuracy_without"): (0, "a2"),
        ("behaviours", "delta"): (0.5, "a1 a2 a3"),
        ("behaviours", "ci95"): (None, "a1 a2 a3"),
        ("evidence_viewed", "attempts"): (3, "a1 a2 a3"),
        ("evidence_viewed", "mean"): (2 / 3, "a1 a2 a3"),
        ("evidence_viewed", "when_right"): (1, "a1"),
        ("evidence_viewed", "when_wrong"): (0.5, "a2 a3"),
    }


async def test_forks_are_in_the_audit_and_in_no_list_of_rollouts(run, open_site):
    site = await open_site(run)
    assert await site.attempts("/attempts?subset=spend&value=fork") == ["a5", "a6"]
    for path in ("/attempts", "/attempts?subset=abandoned", "/tasks", "/task?id=t"):
        assert not {"a5", "a6"} & set(await site.attempts(path))


@pytest.mark.browser
def test_from_a_search_to_the_step_and_its_forks(run, page):
    with viewer_in_process(run) as address:
        page.goto(at(address, "/find"))
        page.locator("#find-text").fill("label: 7.*script>")
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("2 of 4 attempts found.")
        expect(page.locator("mark").first).to_contain_text("<script>")
        page.locator("a.attempt").first.click()
        settle(page)
        assert page.url.endswith("#step-19")
        expect(page.locator("#step-19 details[open] pre")).to_be_in_viewport()
        match = "[...CSS.highlights.get('match')][0].getBoundingClientRect()"
        page.wait_for_function(f"() => {match}.top > 0 && {match}.bottom < innerHeight")

        page.locator("#step-19 .fork summary").click()
        expect(page.locator("#step-19 .fork button")).to_have_text(f"vialscope fork '{run}' a2 --step 19")
        rows = page.locator("#forks tbody tr")
        expect(rows).to_have_text([re.compile(r"unchanged\s+0 of 1"), re.compile(r"<script>.*1 of 1", re.S)])
        rows.last.locator(".mark").click()
        expect(page.locator("#trajectory .problem")).to_contain_text("A fork of a2 from step 19")
        assert page.locator(".fork, body script, img[onerror]").count() == 0
        page.go_back()
        settle(page)
        page.keyboard.press("j")
        expect(page.locator("h1")).to_contain_text("a3")
        assert page.url.endswith("#step-5")
