"""Two attempts side by side, and a task's evidence beside where each looked."""

import re

import pytest

from tests.support.crops import textured
from tests.support.runs import building
from tests.support.viewing import encoded, eventful_run, scripted_attempt
from vialscope.records import Behaviour

EVIDENCE = [(40, 40, 80, 80), (400, 300, 440, 340)]
FIRST, SECOND, ELSEWHERE = (20, 20, 120, 120), (380, 280, 480, 380), (200, 200, 300, 300)
LOOK, COUNT = ("ls", "image.png"), ("python3 count.py", "4")


@pytest.fixture
def folder(tmp_path):
    with building(tmp_path / "run") as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        task = run.task("t", images=[encoded(textured(1))], evidence=EVIDENCE, readings="Two are <dividing>.")
        run.attempt(direct, task, False, steps=True)
        scripted_attempt(run, loop, task, True, LOOK, FIRST, SECOND, COUNT)
        scripted_attempt(run, loop, task, False, LOOK, FIRST, ELSEWHERE, ("ls -l", "total 1"), COUNT)
        scripted_attempt(run, loop, task, False, LOOK, FIRST, SECOND, (COUNT[0], "0"))
        scripted_attempt(run, loop, task, False, LOOK, FIRST, SECOND, COUNT)
        scripted_attempt(run, loop, task, True, LOOK, FIRST, SECOND, COUNT)
        run.attempt(loop, run.task("alone"))
    return tmp_path / "run"


async def test_it_says_where_and_how_they_part(folder, open_site):
    site = await open_site(folder)
    for other, expected in {
        "a1": "Different prompts .* a2 called bash at step 2, and a1 replied without a tool at step 3",
        "a3": "2 turns with the same calls .* Both called view_image, with different arguments",
        "a4": "3 turns with the same calls .* The same call gave them different results",
        "a5": "4 turns with the same calls .* They part only in their answers",
        "a6": "5 turns with the same calls .* They don't part",
    }.items():
        assert re.search(expected, await site.text(f"/compare?id=a2&with={other}")), other


async def test_the_words_in_which_long_calls_or_results_differ_are_picked_out(folder, open_site):
    script = "import numpy\n" * 30 + "cells = mask(image > {}, size=20)\n" + "print(cells)\n" * 30
    with building(folder) as run:
        for threshold in ("0.45", "0.4"):
            scripted_attempt(run, "openai/vlm:loop", "alone", True, (script.format(threshold), ""), rollout=2)
    site = await open_site(folder)

    async def marked(query):
        return re.findall(r'<code class="\w+-side">(.*?)</code>', await site.html(f"/compare?{query}"))

    assert await marked("id=a8&with=a9") == [
        f"cells = mask(image &gt; <mark>{threshold}</mark>, size=20)" for threshold in ("0.45", "0.4")
    ]
    assert await marked("id=a2&with=a4") == ["<mark>4</mark>", "<mark>0</mark>"]


async def test_nothing_is_claimed_of_an_attempt_without_steps(folder, open_site):
    with building(folder) as run:
        other = run.attempt(run.arm("codex"), "t", False)

    text = await (await open_site(folder)).text(f"/compare?id=a2&with={other.id}")

    assert f"{other.id} left no steps, so only the answers can be compared" in text
    assert not re.search("did not|0 zooms|viewed no image", text)


async def test_turns_that_recur_are_lined_up_again(folder, open_site):
    page = await (await open_site(folder)).html("/compare?id=a2&with=a3")

    rows = re.findall(r'class="pair turn( alike)?"(.*?)(?=class="pair turn|</aside>)', page, re.DOTALL)
    replies = [
        (bool(alike), re.findall(r'id="(\w+)-step-(\d+)" class="step reply', row)) for alike, row in rows
    ]
    assert replies[2:5] == [
        (False, [("left", "6"), ("right", "6")]),
        (False, [("right", "8")]),
        (True, [("left", "8"), ("right", "10")]),
    ]


async def test_both_are_drawn_on_one_image_with_the_evidence(folder, open_site):
    site = await open_site(folder)
    page, text = await site.html("/compare?id=a2&with=a3"), await site.text("/compare?id=a2&with=a3")

    assert page.count('class="original"') == 1
    assert re.findall(r'id="(\w+-box-\d)"', page) == [
        "left-box-1",
        "left-box-2",
        "right-box-1",
        "right-box-2",
    ]
    assert page.count('<g class="evidence"') == 2
    assert re.search("enlarged: 2 of 2 ?Zoomed where a3 did not: 2 ", text)
    assert re.search("enlarged: 1 of 2 ?Zoomed where a2 did not: 2 ", text)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))


async def test_the_task_and_the_attempt_lead_to_the_opposite_verdict_in_the_same_arm(folder, open_site):
    site = await open_site(folder)

    async def offered(path):
        return re.findall(r'id="compare"[^>]*id=(\w+)&amp;with=(\w+)', await site.html(path))

    assert await offered("/task?id=t") == [("a2", "a3")]
    assert await offered("/attempt?id=a4") == [("a4", "a2")]
    assert await offered("/attempt?id=a1") == [("a1", "a2")]
    assert await offered("/task?id=alone") == await offered("/attempt?id=a7") == []
    assert "a5 beside a2" in await site.text("/compare?id=a5")
    assert "at different tasks" in await site.text("/compare?id=a2&with=a7", 404)
    assert "No other attempt" in await site.text("/compare?id=a7", 404)
    assert "a99" in await site.text("/compare?id=a2&with=a99", 404)


async def test_attempts_of_two_runs_with_failed_calls_subagents_and_a_demonstration(tmp_path, open_site):
    site = await open_site(eventful_run(tmp_path / "one"), eventful_run(tmp_path / "two"))

    page = await site.html("/compare?run=one&id=a2&with=a2&with_run=two")

    assert "They don't part" in page
    assert (page.count("Rate limited"), page.count("subagent 1")) == (2, 4)
    assert page.count("a2: 1 zoom, and 3 images still being located") == 2
    assert "<script>window" not in await site.html("/compare?id=a4&with=a3")


async def test_an_attempt_shows_which_evidence_it_saw_and_the_readings(folder, open_site):
    with building(folder) as run:
        behaviour = Behaviour(regions=[SECOND], unplaced_images=1)
        run.store.update_attempt(run.store.attempt("a5").replace(behaviour=behaviour))
        run.store.update_attempt(run.store.attempt("a6").replace(behaviour=Behaviour(regions=[FIRST])))
        run.store.update_attempt(run.store.attempt("a4").replace(other_images=()))  # as no-image has it
    site = await open_site(folder)

    page, text = await site.html("/attempt?id=a3"), await site.text("/attempt?id=a3")
    assert re.findall(r'<g class="(.*?)"', page) == ["evidence", "evidence missed"]
    assert '<rect class="edge" x="62.5%" y="62.5%" width="6.25%"' in page
    assert "Evidence enlarged 1 of 2" in text
    assert "(not given) Two are <dividing>." in text
    assert "Evidence enlarged at least 1 of 2" in await site.text("/attempt?id=a5")
    assert "Evidence enlarged" not in await site.text("/attempt?id=a1")
    assert "Evidence enlarged" not in await site.text("/attempt?id=a4")
    task = await site.text("/task?id=t")
    assert "Readings Two are <dividing>." in task
    assert "saw 50.0% of the evidence enlarged" in task
