"""Answers are planted wherever a run can hold one, and every byte of every output is searched for them."""

import base64
import contextlib
import json
import re

import pandas as pd
import pytest

from tests.support.cli import vialscope
from tests.support.runs import building, png, used
from vialscope.records import Demonstration, OutputFile, ShownImage, Step, ToolCall

REFERENCE, CANDIDATE, COUNT, GUESS = "Zygomatic", "Quokkine", "73519", "86243"
DRAWN = png("the agent drew its answer here")
SECRETS = [*(text.lower().encode() for text in (REFERENCE, CANDIDATE, COUNT, GUESS, "4817")), DRAWN.lower()]
BOTH = f"{CANDIDATE} or {REFERENCE}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with building(folder := tmp_path_factory.mktemp("planted") / "run") as run:
        names = dict.fromkeys(("domain", "category", "source"), f"{REFERENCE.lower()}s")
        hints = {"tags": [BOTH], "readings": BOTH, "extra_columns": {"label": BOTH, "lab": "north"}}
        task = run.task(f"{REFERENCE.upper()}_07", answer=REFERENCE, **names, **hints)
        choice = run.task(
            "pick",
            kind="choice",
            choices=[REFERENCE, CANDIDATE],
            answer=REFERENCE,
            question=BOTH,
            domain="other",
        )
        count = run.task("count", kind="count", answer=COUNT, lower=73519, source=CANDIDATE)
        box = run.task("box", kind="box", answer="[4817, 1, 4900, 9]")
        drawn = ShownImage(rendered=run.stored_image(DRAWN), path=BOTH)
        for arm in (run.arm("direct"), run.arm("loop")):
            shown = Demonstration(task_id=task, question=run.tasks[task].without_answer(), answer=REFERENCE)
            left = OutputFile(path=BOTH, size=1, blob=None)
            wrong = run.attempt(
                arm,
                task,
                False,
                candidate=CANDIDATE,
                verdict={"reasoning": BOTH},
                demonstration=shown,
                files=[left],
                steps=True,
            )
            call = ToolCall(id=BOTH, name=CANDIDATE, arguments=json.dumps({BOTH: BOTH}), command=BOTH)
            run.steps(
                wrong,
                Step(kind="reply", text=BOTH, reasoning=BOTH, tool_calls=[call], thread=BOTH),
                Step(
                    kind="tool_result",
                    text=BOTH,
                    tool_call_id=BOTH,
                    images=[drawn],
                    thread=BOTH,
                    exit_code=4817,
                ),
                *(Step(kind=kind, text=BOTH) for kind in ("system", "user", "note", "refusal", "answer")),
            )
            run.call("solver", wrong, used(0, 0), outcome="failed", error=BOTH)
            run.label(wrong, "FABRICATED_FINDING", reason=BOTH)
            run.attempt(arm, task, True, steps=True)
            run.attempt(arm, task, status="error", detail=f"the provider rejected {BOTH}")
            run.attempt(arm, task, status="no_response", detail=BOTH)
            ungraded = run.attempt(arm, task, None, candidate=BOTH)
            run.call("judge", ungraded, outcome="failed", error=BOTH)
            run.attempt(arm, choice, False, candidate="B", verdict={"reading": CANDIDATE}, steps=True)
            run.attempt(arm, count, False, candidate="0", verdict={"count_error": -73519, "reading": "0"})
            run.attempt(arm, count, False, candidate=GUESS, verdict={"count_error": 12724, "reading": GUESS})
            run.attempt(arm, box, True, verdict={"iou": 1.0})
        run.verdict(task, CANDIDATE, True, judge="user", reasoning=BOTH)
    return folder


def leaks(folder, printed):
    contents = [printed.encode()]
    for path in folder.rglob("*.*"):
        data = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else b""
        contents += [path.name.encode(), path.read_bytes(), data]
    for encoded in re.findall(rb"base64,([\w+/=]+)", b" ".join(contents)):
        with contextlib.suppress(ValueError):
            contents.append(base64.b64decode(encoded))
    everything = b" ".join(contents).lower()
    return [
        secret[:20]
        for secret in SECRETS
        if re.search(rb"(?<![\d.])" + re.escape(secret) + rb"(?!\d)", everything)
    ]


@pytest.mark.parametrize(
    "command",
    [
        *(
            ("report", form, "--by", "label", "--by", "source")
            for form in ("table", "json", "csv", "markdown", "latex")
        ),
        ("report", "html", "--figures", "figures"),
        *(("export", form) for form in ("jsonl", "csv", "parquet", "atif")),
    ],
    ids=lambda command: "-".join(command[:2]),
)
def test_no_output_gives_an_answer_away(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    name, form, *more = command
    output = "atif" if form == "atif" else f"out.{form}"
    arguments = (name, run, "--format", form, "-o", output, *more)
    if form != "html":  # the search can find them; drawing twice would be slow
        done = vialscope(*arguments)
        assert leaks(tmp_path, done.out + done.err)
    done = vialscope(*arguments, "--no-answers")
    assert leaks(tmp_path, done.out + done.err) == []


def test_the_figures_are_the_same_without_the_answers(run):
    whole, shared = (
        vialscope("report", run, "--format", "json", *flag).json() for flag in ((), ("--no-answers",))
    )
    for key in ("accuracy", "ci95", "counts", "mae", "cost_per_attempt", "failure_modes"):
        assert [arm[key] for arm in shared["arms"]] == [arm[key] for arm in whole["arms"]]
    assert shared["agreement"][0]["disagreements"][0]["task_id"] == "task-1"
    rows = [json.loads(line) for line in vialscope("export", run, "--no-answers").out.splitlines()]
    assert [(row["task_id"], row["correct"]) for row in rows[:2]] == [("task-1", False), ("task-1", True)]


def test_names_that_give_nothing_away_are_kept(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm(), run.task("gel-4", answer="4", domain="blotting"))
    row = json.loads(vialscope("export", tmp_path, "--no-answers").out)
    assert (row["task_id"], row["domain"], "reference" in row) == ("gel-4", "blotting", False)


@pytest.mark.parametrize(
    "answers",
    [{"plate_12": "12", "plate_7": "7", "plate_x": "3"}, {"imgLeafRust07": "leaf rust", "b": "healthy"}],
)
def test_ids_that_carry_short_answers_or_parts_of_one_are_replaced(tmp_path, answers):
    with building(tmp_path) as run:
        arm = run.arm()
        for name, answer in answers.items():
            run.attempt(arm, run.task(name, answer=answer))
    rows = vialscope("export", tmp_path, "--no-answers").lines()
    assert [row["task_id"] for row in rows] == [f"task-{n + 1}" for n in range(len(answers))]
