"""Finding one's way through a large run and a long attempt, in Chromium."""

import itertools
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.crops import textured
from tests.support.runs import JUDGE, RunBuilder, building, loaded
from tests.support.viewing import at, encoded, scripted_attempt, settle, viewer_in_process
from vialscope.records import USER, Step, ToolCall
from vialscope.store.folder import open_run

pytestmark = pytest.mark.browser

TRACEBACK = 'Traceback (most recent call last):\n  File "count.py", line 3\nZeroDivisionError: by zero\n'
LONG, SHORT = "a1", "a2"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("navigation") / "run"
    with building(folder) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        task = run.task("long", images=[encoded(textured(1))], domain="long")
        turns = [(100 + n, 100, 200 + n, 200) if n % 10 == 0 else (f"echo {n}", str(n)) for n in range(100)]
        turns[41] = "python3 count.py | cat", "row\n" * 30 + TRACEBACK + "more\n" * 30
        turns[5], turns[55], turns[65] = (Step(kind="answer", text=f"ANSWER: {n}") for n in (4, 4, 0))
        long = scripted_attempt(run, loop, task, False, *turns)
        written = json.dumps({"filePath": "count.py", "content": "import numpy\nprint(1)\n"})
        run.steps(long, Step(kind="reply", tool_calls=[ToolCall(id="w", name="write", arguments=written)]))
        scripted_attempt(run, loop, task, True, turns[0], (400, 300, 500, 400))
        run.attempt(direct, task, False)
        run.task("box", images=[encoded(textured(2))], kind="box", answer="[64, 48, 320, 240]")
        run.attempt(direct, "box", False, verdict={"reading": "[320, 240, 640, 480]", "iou": 0.125})
        run.task("choice", images="xyz", kind="choice", choices=["blast", "monocyte"], answer="monocyte")
        run.attempt(direct, "choice", False, candidate="A", verdict={"reading": "blast"})
        for number in range(130):
            task = run.task(f"t{number}", images=["same"], domain="odd" if number % 2 else "even")
            run.attempt(direct, task, False)
            run.attempt(loop, task, number % 3 == 0)
    with viewer_in_process(folder) as url:
        yield url, folder


def opened(page, site, path):
    page.goto(at(site[0], path))
    settle(page)


def go(page, key, heading=None):
    with page.expect_navigation():
        page.keyboard.press(key)
    settle(page)
    if heading:
        expect(page.locator("h1")).to_have_text(re.compile(f"^{heading}( |$)"))


def test_keys_keep_the_filter_and_the_place_in_the_grid(site, page):
    opened(page, site, "/tasks?domain=odd&show=rescued")
    expect(page.locator("#compared")).to_contain_text("openai/vlm:loop against openai/vlm:direct")
    for _ in range(18):
        page.keyboard.press("j")
    go(page, "Enter", "t105")
    go(page, "j", "t111")
    go(page, "u")
    expect(page.locator("#by-domain")).to_have_value("odd")
    expect(page.locator(":focus")).to_contain_text("t111")
    expect(page.locator(":focus")).to_be_in_viewport()

    page.keyboard.press("ArrowRight")
    mark = page.locator(":focus").get_attribute("id")
    go(page, "Enter")
    go(page, "l")
    expect(page.locator(f"#{mark}")).to_be_focused()


def test_the_search_box_and_a_new_filter(site, page):
    opened(page, site, "/tasks")
    page.locator("#grid").evaluate("grid => grid.scrollTop = 2000")
    page.locator("#by-domain").select_option("even")
    expect(page.locator("#count")).to_have_text("65 of 133 tasks")
    expect(page.locator("#grid")).to_have_js_property("scrollTop", 0)

    for ending, count in (("Escape", 65), ("Enter", 6)):
        page.keyboard.press("/")
        page.keyboard.type("t12")
        expect(page.locator("#count")).to_have_text("6 of 133 tasks")
        page.keyboard.press(ending)
        expect(page.locator("#count")).to_have_text(f"{count} of 133 tasks")
    expect(page.locator("a.task:focus")).to_contain_text("t12 ")
    page.keyboard.press("j")
    expect(page.locator("a.task:focus")).to_contain_text("t120")
    expect(page.locator("#search")).to_have_value("t12")


def test_a_live_update_leaves_the_focus_on_its_attempt(tmp_path, page):
    with building(tmp_path / "run") as run:
        arm = run.arm()
        for name in "abc":
            run.rollouts(arm, run.task(name), "10")
    with viewer_in_process(tmp_path / "run") as url, open_run(tmp_path / "run", "own") as store:
        opened(page, [url], "/tasks?sort=hardest")
        for key in ("j", "j", "j", "ArrowRight"):
            page.keyboard.press(key)
        mark = page.locator("#grid .mark:focus").get_attribute("id")
        RunBuilder(store, JUDGE).attempt(arm, "c", False, rollout=3)
        expect(page.locator("a.task b")).to_have_text(["c", "a", "b"])
        expect(page.locator(f"#{mark}")).to_be_focused()


def test_a_task_shows_boxes_options_and_numbered_images(site, page):
    opened(page, site, "/task?id=box")
    image, reference, answer = (
        page.locator(each).evaluate("each => each.getBoundingClientRect().toJSON()")
        for each in (".original img", ".reference-box", ".answer-box")
    )
    assert (reference["x"] - image["x"]) / image["width"] == pytest.approx(0.1, abs=0.01)
    assert (answer["y"] - image["y"]) / image["height"] == pytest.approx(0.5, abs=0.01)
    expect(page.locator(".card")).to_contain_text("IoU 0.125")

    go(page, "j", "choice")
    expect(page.locator(".card .attempt")).to_contain_text("A. blast")
    expect(page.locator("figcaption b")).to_have_text([f"Image {n} of 3" for n in (1, 2, 3)])
    for key, number in (("z", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("ArrowLeft", 3)):
        page.keyboard.press(key)
        expect(page.locator("#zoom .what")).to_contain_text(f"Image {number} of 3")


def test_the_outline_and_its_keys_find_what_went_wrong_in_200_steps(site, page):
    opened(page, site, f"/attempt?id={LONG}")
    expect(page.locator("#outline [data-kind=answer] .clipped")).to_have_text(["answer 4", "answer 0"])
    for key, step in (("f", 85), ("a", 133), ("Shift+A", 13), ("i", 23), ("n", 24), ("p", 23)):
        page.keyboard.press(key)
        expect(page.locator(f"#step-{step}:target")).to_be_in_viewport()
    expect(page.locator("#step-85 .flag")).to_have_text("traceback")
    expect(page.locator("#step-85 pre", has_text="ZeroDivisionError")).to_be_visible()
    assert "import numpy\nprint(1)" in page.locator(".call").last.inner_text()

    page.locator("#step-150").evaluate("step => step.scrollIntoView()")
    page.keyboard.press("n")
    expect(page).to_have_url(re.compile("#step-15[01]$"))

    labels = page.locator(".label rect").evaluate_all("all => all.map(each => each.getBoundingClientRect())")
    assert len(labels) == 10
    for one, other in itertools.combinations(labels, 2):
        assert abs(one["x"] - other["x"]) >= 22 or abs(one["y"] - other["y"]) >= 16
    assert len({row.bounding_box()["height"] for row in page.locator("#outline li").all()}) == 1


def test_two_attempts_are_compared_by_keys(site, page):
    opened(page, site, "/task?id=long")
    go(page, "c", f"{SHORT} beside {LONG}")
    expect(page.locator("#parting")).to_be_in_viewport()
    left, right = (page.locator(f"#{side}-step-4").bounding_box() for side in ("left", "right"))
    assert left["y"] == right["y"]
    colours = [
        page.locator(f"#{side}-box-2 .edge").evaluate("edge => getComputedStyle(edge).stroke")
        for side in ("left", "right")
    ]
    assert colours[0] != colours[1]
    page.keyboard.press("n")
    expect(page).to_have_url(re.compile("#turn-2$"))
    page.locator("#left-label-1").click()  # of a turn that is folded away
    expect(page.locator("#left-view-1")).to_be_in_viewport()
    go(page, "j", f"{SHORT} beside a3")
    go(page, "u", "long")


def test_a_verdict_is_stored_once_and_a_failure_to_store_it_stays_in_sight(site, page):
    opened(page, site, "/attempt?id=a3")
    page.clock.install()
    page.route("**/verdict?*", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Right").click()
    expect(page.locator("#unsaved")).to_contain_text("was not saved")
    page.clock.fast_forward(60_000)
    expect(page.locator("#unsaved")).to_be_visible()

    page.get_by_role("button", name="Right").dblclick()
    expect(page.locator("#unsaved")).to_be_hidden()
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#overruled")).to_be_in_viewport()
    with open_run(site[1]) as store:
        assert [each.correct for each in store.verdicts() if each.judge == USER] == [True]
    assert loaded(site[1]).results[2].correct is False
