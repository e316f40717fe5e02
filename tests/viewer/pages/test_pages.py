import asyncio
import json
import re
import shutil

import pytest

from tests.support.cli import vialscope
from tests.support.crops import iou, textured
from tests.support.runs import JUDGE, RunBuilder, building, used
from tests.support.study import MODEL, bash, serving, turns, view, write_tasks
from tests.support.viewing import eventful_run
from vialscope.models.metering.budget import Budget
from vialscope.records import INTERRUPTED, STAND_IN, Step, ToolCall
from vialscope.store.folder import open_run


async def test_a_trajectory_shows_all_that_happened_and_what_it_cost(tmp_path, open_site):
    site = await open_site(eventful_run(tmp_path / "my run"))
    text = await site.text("/attempt?id=a2")

    for expected in (
        "Demonstration task example, similarity 0.812 How many in this one? Shown with the answer 17",
        "1,000 in, 100 out $0.0030 1.0 s 2.2k tokens · $0.0060 · at 6.0 s",
        "all of image 2 320 × 240 as sent reduced from 640 × 480",
        "Rate limited 0 in, 0 out $0.00",
        "Slow down.",
        "retry 1",
        "Result bash exit code 2",
        "Call cut off usage unknown cost unknown",
        "Model subagent 1",
        "Refused by the gateway",
        "The program compacted the conversation.",
        "answer.txt REASONING: I counted. ANSWER: 4",
        "Reference 4 accepted from 3 up to 5",
        "Right, by openai/judge scores this attempt",
        "Wrong, by openai/second-judge",
        "9 calls; at least 8,000 tokens in, 650 out; ≥$0.0225; 1 of unknown usage",
        "≥8.7k tokens · ≥$0.0225",
        "reported 7,000 tokens in, unknown out",
        "huge.npy 387.4 MB, past the bounds",
        f"vialscope shell '{tmp_path}/my run' a2 --step 7",
    ):
        assert expected in text
    unpriced = await site.text("/attempt?id=a4")
    assert "Cost unknown" in unpriced
    assert "$0" not in unpriced
    assert "Fabricated finding model-labelled, by openai/classifier" in unpriced


async def test_a_crop_that_a_real_agent_made_is_placed(tmp_path, open_site, monkeypatch):
    tasks = write_tasks(tmp_path / "tasks", 1)
    textured(5).save(tasks.parent / "1.png")
    crop = "Image.open('image.png').crop((100, 50, 260, 170)).resize((800, 400)).convert('L').save('c.jpg')"
    script = turns(bash(f'python3 -c "from PIL import Image; {crop}"'), view("c.jpg", box=[400, 0, 800, 200]))
    with serving(script, monkeypatch):
        flags = ("-m", MODEL, "-a", "loop", "-k", 1, "--sandbox", "local", "--judge", "rules")
        await asyncio.to_thread(vialscope, "run", tasks, "-o", tmp_path / "run", *flags)

    text = await (await open_site(tmp_path / "run")).text("/attempt?id=a1")

    placed = re.search(r"\[(\d+), (\d+), (\d+), (\d+)\] of the image, found by its pixels", text)
    assert iou(map(int, placed.groups()), (180, 50, 260, 110)) > 0.9


@pytest.fixture
def four_tasks(tmp_path):
    with building(tmp_path / "run") as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        marks = {"easy": ("11", "11"), "rescued": ("00", "11"), "broken": ("11", "10"), "open": ("00", "?-")}
        for price, (task, (theirs, ours)) in enumerate(marks.items(), 1):
            run.task(task, domain="gels" if price < 3 else "trees", question=f"Which Straße is {task}?")
            run.rollouts(direct, task, theirs)
            run.rollouts(loop, task, ours, usages=[used(1000 * price)])
    return tmp_path / "run"


async def test_the_grids_filters(four_tasks, open_site):
    site = await open_site(four_tasks)
    for query, expected in {
        "": ["easy", "rescued", "broken", "open"],
        "q=STRASSE+resc": ["rescued"],
        "q=%25": [],
        "domain=trees": ["broken", "open"],
        "show=always": ["easy"],
        "show=never": [],
        "show=mixed": ["broken"],
        "show=unscored": ["open"],
        "show=rescued": ["rescued"],
        "show=broken": ["broken"],
        "show=wrong&domain=gels": ["rescued"],
        "sort=hardest": ["open", "rescued", "broken", "easy"],
        "sort=cost&page=99": ["broken", "rescued", "open", "easy"],
    }.items():
        assert re.findall(r'"/task\?run=run&amp;id=(\w+)', await site.html(f"/tasks?{query}")) == expected, (
            query
        )
    assert "direct50.0% loop *100.0%" in await site.text("/tasks?domain=gels")


async def test_the_keys_step_through_the_list_that_was_opened(four_tasks, open_site):
    site = await open_site(four_tasks)
    listing = "subset=right&arm=openai%2Fvlm%3Aloop"

    assert await site.attempts(f"/attempts?{listing}") == ["a3", "a4", "a7", "a8", "a11"]
    assert await site.attempts(f"/attempts?{listing}&sort=cost") == ["a11", "a7", "a8", "a3", "a4"]
    assert await site.attempts(f"/attempt?id=a4&{listing}") == ["a3", "a7"]
    assert await site.attempts("/attempts?subset=domain&value=trees&state=wrong") == ["a12", "a13", "a14"]
    assert await site.attempts("/attempt?id=a4") == ["a3", "a5"]


async def test_runs_of_one_name_stay_apart_and_share_their_tasks(tmp_path, open_site):
    for place, model in (("x", STAND_IN), ("y", "openai/vlm")):
        with building(tmp_path / place / "run") as run:
            run.attempt(run.arm(model=model, label=place), run.task("t"), candidate=f"said {place}")
    site = await open_site(tmp_path / "x/run", tmp_path / "y/run", tmp_path / "y/../x/run")

    task = await site.text("/task?run=run%232&id=t")
    assert re.search(r"x \(stand-in\), in run .*said x.* y, in run#2 .*said y", task)
    assert "stand-in, not a real model" in task
    assert "said y" in await site.text("/attempt?run=run%232&id=a1")
    assert "said y" not in await site.text("/attempt?run=run&id=a1")
    assert "Audit of run#2" in await site.text("/audit?run=run%232")


async def test_abandoned_attempts_variants_and_long_output(tmp_path, open_site):
    with building(tmp_path / "run") as run:
        arm, task = (
            run.arm("loop", variant="shuffled-image"),
            run.task("t", kind="box", answer="[1, 2, 9, 8]"),
        )
        other = run.tasks[run.task("other")]
        run.attempt(arm, task, status="error", detail="The box died.")
        again = run.attempt(arm, task, rollout=1, images_from="other", other_images=other.images)
        run.steps(again, Step(kind="tool_result", text="x" * 50_000 + "the end"))
        run.attempt(run.arm(), task, False, verdict={"reading": "[4, 4, 12, 12]", "iou": 0.2})
    site = await open_site(tmp_path / "run")

    assert await site.attempts("/attempts?subset=abandoned") == ["a1"]
    assert re.search("was abandoned.*a2 took its place.*The box died", await site.text("/attempt?id=a1"))
    shuffled = await site.html("/attempt?id=a2")
    assert other.images[0].rendered.blob in shuffled
    assert run.tasks[task].images[0].rendered.blob not in shuffled
    assert "Show 28,087 more characters" in shuffled
    assert "the end" in await site.text("/attempt?id=a2&whole=1")
    assert '<rect class="answer-box" x="25.0%" y="25.0%" width="50.0%"' in await site.html("/attempt?id=a3")


async def test_an_empty_run_and_one_that_is_made_again(tmp_path, open_site):
    with building(tmp_path / "run"):
        pass
    site = await open_site(tmp_path / "run")
    for path in ("/", "/audit", "/tasks", "/attempts"):
        await site.html(path)

    shutil.rmtree(tmp_path / "run")
    assert "is not a run folder" in await site.text("/", 404)
    with building(tmp_path / "run") as run:
        run.attempt(run.arm(), run.task("new"))
    assert await site.attempts("/tasks") == ["a1"]


async def test_a_live_or_killed_run_claims_only_what_happened(tmp_path, open_site):
    folder = tmp_path / "run"
    with building(folder) as run:
        arm = run.arm("loop")
        run.rollouts(arm, run.task("half right"), "1-")
        run.rollouts(arm, run.task("half wrong"), "0-")
        ungraded = run.attempt(arm, run.task("ungraded"), None)
        run.call("judge", ungraded, None, model=JUDGE, outcome="failed", error="The judge is overloaded.")
    site = await open_site(folder)

    with open_run(folder, "own") as store:
        run = RunBuilder(store, JUDGE)
        going = store.attempt("a2").replace(started_at=run.now(), detail=INTERRUPTED)
        store.update_attempt(going)
        command = ToolCall(id="c", name="bash", arguments="{}", command="ls")
        run.steps(going, Step(kind="reply", tool_calls=[command]), Step(kind="tool_result", tool_call_id="c"))
        overview = await site.text("/")
        assert "1 running" in overview
        assert "error" not in overview
        for claim in ("never", "always"):
            assert "No task fits" in await site.text(f"/tasks?show={claim}")
        assert re.search(
            "Ungraded: the judge failed .* is overloaded", await site.text(f"/attempt?id={ungraded.id}")
        )

    exported = await asyncio.to_thread(vialscope, "export", folder)
    killed = next(row for row in map(json.loads, exported.out.splitlines()) if row["id"] == going.id)
    assert (killed["turns"], killed["commands"]) == (1, 1)
    with open_run(folder, "own"):  # as `grade` would
        assert "running" not in await site.text("/attempts")
        page = await site.text(f"/attempt?id={going.id}")
        assert "Interrupted, not scored" in page
        assert "A resume goes on from its last paid turn." in page
        assert "error" not in page


async def test_a_stop_by_the_budget_is_an_interruption_and_a_fault_is_an_error(tmp_path, open_site):
    spent = Budget(5, used_usd=5, known_usd=5).exhausted()
    with building(tmp_path / "run") as run:
        arm, task = run.arm("loop"), run.task("t")
        for detail in (str(spent), INTERRUPTED, "the sandbox can't start"):
            run.attempt(arm, task, status="error", detail=detail)
        run.attempt(arm, task, rollout=2)  # which abandons a2
    site = await open_site(tmp_path / "run")

    assert await site.attempts("/attempts?state=interrupted") == ["a1"]
    assert await site.attempts("/attempts?state=error") == ["a3"]
    for path in ("/attempts", "/task?id=t"):
        assert "the sandbox can't start" in await site.text(path)
    assert re.search(
        "Interrupted, not scored Status the budget of .*A resume", await site.text("/attempt?id=a1")
    )
    assert "A resume" not in await site.text("/attempt?id=a2")


async def test_two_arms_of_ones_choice_are_compared(four_tasks, open_site):
    site = await open_site(four_tasks, compare=["openai/vlm:direct,openai/vlm:loop"])

    assert "direct vs loop" in await site.text("/")
    grid = await site.text("/tasks?show=rescued&pair=openai/vlm:direct,openai/vlm:loop")
    assert "1 of 4 tasks Rescued: openai/vlm:direct against openai/vlm:loop" in grid


async def test_shuffled_images_link_only_to_a_task_of_the_run_that_has_them(tmp_path, open_site):
    with building(tmp_path / "run") as run:
        arm, task = run.arm(variant="shuffled-image"), run.task("t")
        other = run.tasks[run.task("other")]
        run.attempt(arm, task, images_from="other", other_images=other.images)
        run.attempt(arm, task, images_from="other", other_images=run.tasks[task].images)  # a pool's
        run.attempt(arm, task, images_from="not run", other_images=other.images)
        run.attempt(arm, "other")
    site = await open_site(tmp_path / "run")

    pages = [await site.html(f"/attempt?id=a{number}") for number in (1, 2, 3)]
    assert ["images of the task <a" in page for page in pages] == [True, False, False]
