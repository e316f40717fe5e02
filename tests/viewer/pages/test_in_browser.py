"""`vialscope view` as a real process, driven in Chromium."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from tests.support.crops import iou
from tests.support.runs import JUDGE, RunBuilder, building, loaded
from tests.support.viewing import (
    ASKED_BOX,
    CROPPED_BOX,
    PART_OF_CROP,
    at,
    eventful_run,
    settle,
    viewer,
    viewer_in_process,
)
from vialscope.records import USER, Step
from vialscope.store.folder import open_run

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = eventful_run(tmp_path_factory.mktemp("viewer") / "run")
    with viewer(folder) as (url, _):
        yield url, folder


def drawn_box(page, number):
    """In the pixels of the second image, from where the browser drew the outline."""
    script = "box => { const { x, y, width, height } = box.getBBox(); return [x, y, x + width, y + height]; }"
    edges = page.locator(f"#image-2 #box-{number} .edge").evaluate(script)
    scale = 640 / page.locator("#image-2 img").bounding_box()["width"]
    return [edge * scale for edge in edges]


def test_from_a_number_down_to_a_crop(site, page):
    page.goto(site[0])
    settle(page)
    page.locator(".arms-part").get_by_role("link", name="100.0%").click()
    page.get_by_role("link", name="a2").click()

    expect(page.locator("#view-3 .place")).to_contain_text("of image 2, found by its pixels")
    expect(page.locator("#view-5 .place")).to_have_text("not located")
    settle(page)
    assert drawn_box(page, 2) == pytest.approx(ASKED_BOX, abs=0.5)
    assert iou(drawn_box(page, 3), CROPPED_BOX) > 0.95
    assert iou(drawn_box(page, 4), PART_OF_CROP) > 0.8
    assert page.locator("#box-5, #image-1 .box").count() == 0

    page.locator("#label-3").click()
    expect(page.locator("#view-3")).to_be_in_viewport()
    page.locator("#view-3 img").hover()
    expect(page.locator("#box-3")).to_have_class(re.compile("lit"))
    page.locator("#view-3 img").click()
    expect(page.locator("#zoom .what")).to_contain_text("720 × 720")
    page.keyboard.press("1")
    page.keyboard.press("+")
    assert page.locator("#zoom img").bounding_box()["width"] == 1080
    page.keyboard.press("Escape")
    page.locator("#view-3 .tag").click()
    expect(page).to_have_url(re.compile("#box-3$"))
    expect(page.locator("#label-3")).to_be_in_viewport()


def test_figures_arrive_and_keys_step_through_the_grid_a_task_and_its_attempts(site, page):
    page.goto(site[0])
    figure = page.locator("figure img").first
    expect(figure).not_to_have_js_property("naturalWidth", 0)
    page.get_by_role("link", name="Tasks", exact=True).click()
    expect(page.locator("#count")).to_be_visible()
    settle(page)
    page.keyboard.press("/")
    page.keyboard.type("many CELLS")
    expect(page.locator("#count")).to_have_text("1 of 2 tasks")
    expect(page).to_have_url(re.compile(r"/tasks\?q=many\+CELLS$"))
    expect(page.locator("#search")).to_be_focused()
    for key in ("Enter", "Enter"):
        expect(page.locator(":focus")).to_be_attached()
        page.keyboard.press(key)

    expect(page.locator(".column h3")).to_have_text([re.compile(r"direct\s+0 of 1"), re.compile("rescued")])
    settle(page)
    direct, loop = (column.bounding_box() for column in page.locator(".column").all())
    assert direct["y"] == loop["y"]
    page.get_by_role("link", name="a1 ›").click()
    expect(page.locator("h1")).to_contain_text("a1")
    for key, heading in (("j", "a2"), ("k", "a1"), ("u", "cells")):
        page.wait_for_load_state()
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("h1")).to_contain_text(heading)


def test_what_others_wrote_stays_text(site, page):
    def stays_text():
        expect(page.locator("main")).to_contain_text("<script>")
        assert page.locator("body script, img[onerror]").count() == 0
        assert page.evaluate("window.broken") is None
        assert not set(page.content()) & {"\x1b", "\u202e"}

    for path in ("/", "/audit", "/attempts", "/tasks"):
        page.goto(at(site[0], path))
        stays_text()
    page.locator("#by-domain").select_option(index=1)
    expect(page.locator("#count")).to_have_text("1 of 2 tasks")
    page.locator("a.task").click()
    expect(page.locator("h1")).to_contain_text("../a b/?x=1&y=#%2F+é")
    stays_text()
    page.get_by_role("link", name="a4 ›").click()
    expect(page.locator("#view-1 .place")).to_have_text("not located")
    expect(page.locator("#step-1")).to_contain_text("{{ 7*7 }}\\x1b[2J\\u202e")
    stays_text()

    page.locator("#files summary", has_text="drawing.svg").click()
    with page.expect_download():
        page.locator("#files details[open] a").evaluate("link => location.assign(link.href)")
    stays_text()


def test_a_users_verdict_is_kept_beside_the_judges(site, page):
    url, folder = site
    page.goto(at(url, "/attempt?id=a1"))
    page.keyboard.press("v")
    page.keyboard.type("just <b>fine</b>")  # its j is no command
    page.get_by_role("button", name="Right").click()

    expect(page.locator("#verdicts li")).to_have_text(
        [re.compile("Wrong, by openai/judge.*scores this", re.S), re.compile("Right, by you.*<b>fine", re.S)]
    )
    own = loaded(folder).verdicts[USER]["cells", "0"]
    assert (own.correct, own.reasoning) == (True, "just <b>fine</b>")
    page.goto(at(url, "/tasks?show=disputed"))
    expect(page.locator("#grid .disputed")).to_have_attribute("href", re.compile("id=a1&"))


def test_a_live_run_updates_and_keeps_scroll_zoom_folds_and_typing(tmp_path, page):
    with building(tmp_path / "run") as run:
        arm, task = run.arm("loop"), run.task("t1")
        done = run.attempt(arm, task, steps=True)

    with viewer(tmp_path / "run") as (url, process):
        with open_run(tmp_path / "run", "own") as store:
            run = RunBuilder(store, JUDGE)
            going = run.planned(arm, task, 2).replace(started_at=run.now())
            run.store.update_attempt(going)
            run.steps(going, *[Step(kind="tool_result", text="line\n" * 40)] * 6)
            page.goto(at(url, f"/attempt?id={going.id}"))
            expect(page.locator("#scores")).to_contain_text("running")
            page.locator("#step-3 .text summary").click()
            page.locator("#image-1 img").click()
            page.get_by_role("button", name="Zoom in").click()
            scroll, zoomed = page.evaluate("scrollY"), page.locator("#zoom img").bounding_box()
            run.steps(going, Step(kind="reply", text="A new step."))
            expect(page.locator("#step-7")).to_contain_text("A new step.")
            assert page.evaluate("scrollY") == scroll > 0
            assert page.locator("#zoom img").bounding_box() == zoomed
            expect(page.locator("#step-3 .text details")).to_have_attribute("open", "")

            page.goto(at(url, f"/attempt?id={done.id}"))
            page.locator("#note").fill("half a thou")
            run.label(done, "FABRICATED_FINDING")
            expect(page.locator("#outcome")).to_contain_text("model-labelled")
            expect(page.locator("#note")).to_have_value("half a thou")
            expect(page.locator("#note")).to_be_focused()

            page.goto(at(url, "/tasks"))
            expect(page.locator("#live")).to_be_visible()
            run.attempt(arm, run.task("t2"), False)
            expect(page.locator("#grid .mark")).to_have_text(["✓", "•", "✕"])
        # With no orchestrator, an attempt that never ended was interrupted.
        expect(page.locator("#grid .mark")).to_have_text(["✓", "‖", "✕"])
        expect(page.locator("#live")).to_have_count(0)
    assert process.returncode == 0
    expect(page.locator("#notice")).to_contain_text("no longer updates")


def test_the_blind_check_is_done_by_keys_and_shows_neither_verdict_nor_arm(tmp_path, page):
    with building(tmp_path / "run") as run:
        arms = [run.arm(agent, model="openai/secret-model") for agent in ("direct", "loop")]
        for number, arm in itertools.product(range(3), arms):
            task = f"t{number}" if f"t{number}" in run.tasks else run.task(f"t{number}")
            right = arm == arms[1]
            run.attempt(arm, task, right, candidate=f"{number}{right:d}", verdict={"reasoning": "Because."})

    with viewer_in_process(tmp_path / "run") as url:
        page.goto(at(url, "/check"))
        skeletons, seen = set(), []
        for done in range(6):
            expect(page.locator("#checked")).to_have_text(f"{done} of 6 checked")
            settle(page)
            seen.append(page.locator("#candidate").inner_text().strip())
            shown = page.content() + page.url
            assert not re.search(r"secret|direct\b|loop|Because|id=a\d", shown)
            skeletons.add(re.sub(r"at-\w+|blob=\w+|\d|&amp;answer=", "", page.inner_html(".two-parts")))
            page.keyboard.press("r")
        assert len(skeletons) == 1
        expect(page.locator("#done")).to_be_visible()
        page.keyboard.press("k")
        expect(page.locator("#candidate")).to_have_text(seen[-1])
        expect(page.get_by_role("button", name="Right")).to_have_attribute("aria-pressed", "true")

        page.get_by_role("link", name="Overview", exact=True).click()
        expect(page.locator(".blind_check-part td.headline")).to_have_text(["100.0%", "0.0%", "50.0%"])
        expect(page.locator(".corrected-part td.headline")).to_have_text(["100.0%", "100.0%"])
    assert [each.candidate for each in loaded(tmp_path / "run").blind_verdicts.values()] == seen
