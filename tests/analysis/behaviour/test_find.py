import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cli import vialscope
from tests.support.properties import repeatable
from tests.support.runs import building, png
from vialscope.analysis.behaviour import search
from vialscope.errors import InputError
from vialscope.records import USER, ShownImage, Step, ToolCall

SYNTAX = [
    r"a",
    r"b",
    r"É",
    r"1",
    r".",
    r"^",
    r"$",
    r"|",
    r"*",
    r"+",
    r"?",
    r"(",
    r")",
    r"(?:",
    r"(?-i)",
    r"[",
    r"]",
    r"[^",
    r"-",
    r"&",
    r",",
    r"{",
    r"}",
    r"{2}",
    r"{,1}",
    r"\b",
    r"\w",
    r"\d",
    r"\s",
    r"\<",
    r"\.",
    r"\n",
]
TRACEBACK = 'Traceback (most recent call last):\n  File "<stdin>", line 1\nKeyError: 3'
HOSTILE = "\x1b]0;title\x07[bold red]faint[/] \u202eband"


def ran(command, output="[no output]"):
    call = ToolCall(id="c", name="bash", arguments=json.dumps({"command": command}), command=command)
    return [Step(kind="reply", tool_calls=[call]), Step(kind="tool_result", tool_call_id="c", text=output)]


def answered(*answers):
    return [Step(kind="answer", text=f"Reason {n}.\nANSWER: {answer}") for n, answer in enumerate(answers)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """No attempt has its behaviour on record, as in a run of format 1."""
    folder = tmp_path_factory.mktemp("find") / "run"
    with building(folder) as run:
        loop, direct = run.arm("loop"), run.arm("direct")
        run.task("open", images=[png("open", 100)], answer="lane 4", evidence=[(10, 10, 20, 20)])
        run.task("count", kind="count")
        run.task("easy")
        image = run.tasks["open"].images[0].rendered

        def viewed(box):
            return [Step(kind="tool_result", images=[ShownImage(rendered=image, task_image=0, box=box)])]

        def add(task, right, *parts, arm=loop, **fields):
            attempt = run.attempt(arm, task, right, **fields)
            run.steps(
                attempt, Step(kind="user", text="How many?"), *(step for part in parts for step in part)
            )

        add("open", True, viewed(None), viewed((0, 0, 30, 30)), answered("lane 4", "Lane 4."))  # a1
        add("open", False, viewed((0, 0, 100, 100)), ran("tesseract image.png -", HOSTILE), answered("0"))
        add("open", False, ran("python x.py", TRACEBACK), answered("lane 4", "0"))  # a3: the judge knows both
        add(
            "open", False, viewed((50, 50, 90, 90)), answered("the fourth", "0")
        )  # a4: no verdict on the first
        add("count", False, answered("3", "4 cells", "4", "0"))  # a5: the rules read them
        add("count", True, answered("4", "0", "4"))
        add(
            "count", False, answered("4"), [Step(kind="answer", text="gone", failed=True)], status="no_answer"
        )
        add("count", None, answered("4", "?"))  # a8 is not scored
        add("easy", True, viewed((0, 0, 4, 4)), answered("4"))
        add("easy", True, [Step(kind="reply", reasoning="A Faint\nband.", text="ANSWER: 4")], arm=direct)
        run.planned(loop, "easy")
        run.attempt(loop, "easy", False)  # a12 has no steps
        run.verdict("open", "the fourth", True, judge=USER)
    return folder


def found(run, *flags):
    return {row["id"]: row["steps"] for row in vialscope("find", run, *flags, "--format", "jsonl").lines()}


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ("--did zoom", {"a1": [3], "a4": [2], "a9": [2]}),
        ("--did ocr", {"a2": [3]}),
        ("--did traceback", {"a3": [3]}),
        ("--did changed-answer --right", {"a6": [3, 4]}),
        ("--did changed-answer --did-not zoom --wrong", {"a3": [5], "a5": [3, 5]}),
        ("--did right-to-wrong", {"a3": [4, 5], "a5": [3, 5], "a7": [2]}),
        ("--did right-to-wrong --verdicts user", {"a3": [4, 5], "a4": [3, 4], "a5": [3, 5], "a7": [2]}),
        ("--did-not right-to-wrong --wrong", {"a2": []}),
        ("--text faint", {"a2": [4], "a10": [2]}),
        ("--text (?-i)Faint", {"a10": [2]}),
        ("--text ^band|tesseract --arm openai/vlm:loop", {"a2": [3]}),
        ("--text KeyError --did changed-answer", {"a3": [3, 5]}),
        ("--text tool_call_id|reasoning", {}),
    ],
)
def test_attempts_are_found_with_the_steps_that_match(run, flags, steps):
    assert found(run, *flags.split()) == steps


def test_what_is_unknown_is_neither_done_nor_not_done(run):
    for flag in ("--did", "--did-not"):
        assert "not known whether they did it: 3 attempts (a4, a8, a12)" in (
            vialscope("find", run, flag, "right-to-wrong").err
        )


def test_a_row_is_the_exports_with_its_steps(run):
    exported = vialscope("export", run).lines()
    assert vialscope("find", run, "--format", "jsonl").lines() == [row | {"steps": []} for row in exported]
    columns = ("zooms", "ocr_commands", "tracebacks", "answer_changes", "evidence_viewed")
    counts = {row["id"]: [row[name] for name in columns] for row in exported}
    assert counts["a1"] == [1, 0, 0, 0, 1]
    assert counts["a2"] == [0, 1, 0, 0, 0]
    assert counts["a5"] == [0, 0, 0, 2, None]
    assert counts["a11"] == counts["a12"] == [None] * 5
    assert exported[0]["question"] == "How many cells?"
    shared = vialscope("export", run, "--no-answers").lines()[0]
    assert "question" not in shared
    assert shared["zooms"] == 1


def test_a_models_text_stays_text(run):
    out = vialscope("find", run, "--text", "title.*band").out
    assert "\\x1b]0;title\\x07[bold red]faint[/] \\u202eband" in out
    assert vialscope("find", run, "--text", "title", "--format", "jsonl").out.isascii()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--text", "count("], "is not a regular expression"),
        (["--text", "(" * 900], "is not a regular expression"),
        (["--text", "((a{999}){999}){999}"], "counts in braces"),
        (["--did", "zoomed"], "the behaviours are zoom, ocr, traceback, changed-answer, right-to-wrong"),
        (["--did", "ocr", "--did-not", "ocr"], "both did and did not"),
        (["--arm", "loop"], "the arms are openai/vlm:loop"),
        (["--right", "--wrong"], "not both"),
    ],
)
def test_a_bad_query_is_refused(run, flags, words):
    assert words in vialscope("find", run, *flags, expect=2).err


def test_a_pattern_that_would_never_end_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_STEP_LIMIT_S", 0.05)
    with building(tmp_path / "run") as run:
        run.steps(run.attempt(run.arm("loop"), run.task("t")), Step(kind="reply", text="a" * 100 + "!"))
    assert found(tmp_path / "run", "--text", "(a|aa)+$") == {}
    assert "takes too long" in vialscope("find", tmp_path / "run", "--text", "(a|aa)+(?!!)$", expect=2).err


@repeatable(max_examples=1500)
@given(st.lists(st.sampled_from(SYNTAX), max_size=6).map("".join), st.text("aAb1 é É<-&[]{},\n.", max_size=6))
def test_the_quick_test_passes_every_text_that_matches(pattern, text):
    with suppress(InputError):
        assert search._prefilter(pattern)(text) or not search._compiled(pattern).search(text)


def test_the_report_compares_within_tasks_and_calls_it_an_association(run):
    loop, direct = vialscope("report", run, "--format", "json").json()["arms"]
    zoom, *_, right_to_wrong = loop["behaviours"]
    # Over all tasks the attempts that zoomed are right twice in three. Only one task has both kinds.
    assert (zoom["attempts"], zoom["tasks"], zoom["unknown"]) == (3, 1, 1)
    assert (zoom["accuracy_with"], zoom["accuracy_without"], zoom["delta"]) == (0.5, 0, 0.5)
    assert (right_to_wrong["attempts"], right_to_wrong["unknown"], right_to_wrong["delta"]) == (3, 2, None)
    assert direct["behaviours"] == []
    seen = loop["evidence_viewed"]
    assert (seen["attempts"], seen["mean"], seen["when_right"], seen["when_wrong"]) == (4, 0.25, 1, 0)
    assert "It is an association, and no cause" in vialscope("report", run, "--format", "markdown").out


def test_a_run_of_format_1_is_searched_and_left_as_it_is(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "store" / "format-1", tmp_path / "run")
    before = (folder / "run.db").read_bytes()
    rows = vialscope("find", folder, "--text", "ANSWER:", "--did-not", "ocr", "--format", "jsonl").lines()
    assert {row["agent"] for row in rows} == {"direct", "loop"}
    assert all(row["steps"] and row["ocr_commands"] == 0 for row in rows)
    assert (folder / "run.db").read_bytes() == before
