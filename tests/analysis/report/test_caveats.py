"""What a report says beside its figures."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import notes, report, report_of
from tests.support.runs import PRICE, building, used
from vialscope.records import INTERRUPTED, STAND_IN, Activity


def kinds(folder):
    return {note.kind: note.text for note in report_of(folder).notes if note.kind != "few_clusters"}


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (None, {}),
        (None, {"activity": Activity(images_seen=1, commands=4, failed_commands=2)}),
        ("no_response", {"status": "no_response"}),
        ("no_answer", {"status": "no_answer"}),
        ("limit", {"status": "limit", "limit": "turns"}),
        ("invalid", {"right": False, "verdict": {"valid": False}}),
        ("unpriced", {"price": None}),
        ("unknown_usage", {"usages": [used(), None]}),
        ("never_looked", {"activity": Activity()}),
        ("commands_failed", {"activity": Activity(images_seen=1, commands=4, failed_commands=3)}),
        ("resized", {"activity": Activity(images_seen=1, resized_images=1)}),
        ("refusals", {"activity": Activity(images_seen=1, refusals=2)}),
    ],
)
def test_each_mishap_gets_its_note_and_no_other(tmp_path, kind, fields):
    with building(tmp_path) as run:
        run.attempt(run.arm("loop"), run.task("t"), **fields)
    found = kinds(tmp_path)
    assert list(found) == ([kind] if kind else [])
    assert all(text in vialscope("report", tmp_path).out for text in found.values())


def test_an_agent_given_no_image_is_not_blamed_for_not_looking(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm("loop", variant="no-image"), run.task("t"), activity=Activity())
    assert kinds(tmp_path) == {}


def test_translation_and_second_tries_are_noted(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm("codex", setup={"translated": True})
        run.attempt(arm, run.task("refused"), status="no_response")
        run.attempt(arm, run.task("crashed"), status="error")
        run.attempt(arm, "refused", rollout=1)
        run.attempt(arm, "crashed", rollout=1)
    found = kinds(tmp_path)
    assert list(found) == ["redone", "translated"]
    assert found["redone"].startswith("1 failed attempt ")


def test_unknown_is_null_and_free_is_zero(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm(label="unpriced"), run.task("t"), price=None)
        run.attempt(run.arm(label="silent"), "t", usages=[None])
        run.attempt(run.arm(label="free"), "t", price=PRICE.replace(input=0, output=0))
        run.attempt(run.arm(label="cut"), "t", usages=[used(), None])
    arms = report_of(tmp_path).arms
    assert [arm.tokens_per_attempt for arm in arms] == [1100, None, 1100, 1100]
    assert [arm.cost_per_attempt for arm in arms] == [None, None, 0, pytest.approx(0.003)]
    rows = [line.split()[-2:] for line in vialscope("report", tmp_path).out.splitlines()[4:8]]
    assert rows == [["1.1k", "unknown"], ["unknown", "unknown"], ["1.1k", "$0.00"], ["≥1.1k", "≥$0.0030"]]


@pytest.mark.parametrize("command", ["report", "audit"])
def test_the_stand_in_is_labelled_under_any_name(tmp_path, command):
    with building(tmp_path) as run:
        run.attempt(run.arm(model=STAND_IN, label="mine"), run.task("t"))
    printed = vialscope(command, tmp_path).out
    assert "not a language model. It costs nothing, and its tokens are estimates" in printed
    named = [line for line in printed.splitlines() if "mine" in line]
    assert named
    assert all("(stand-in)" in line for line in named)
    assert "not a language model" in kinds(tmp_path)["stand_in"]


def test_what_a_kill_left_is_not_called_an_error(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm("direct")
        run.task("a")
        run.planned(arm, "a")
        for detail in (INTERRUPTED, INTERRUPTED, "HTTP 500"):
            run.attempt(arm, "a", status="error", detail=detail)
    found = report(tmp_path)
    assert found["arms"][0]["counts"]["error"] == 4
    assert [note["text"] for note in notes(found, "error")] == [
        "Left for a resume: 1 not started, 2 interrupted, 1 error: HTTP 500."
    ]


def test_a_long_error_is_cut_after_a_sentence_or_a_word(tmp_path):
    quota = "the account is out of credit (HTTP 429: You exceeded your quota; check your plan and billing.)"
    wordy = "HTTP 400. " + "very " * 40 + "bad"
    with building(tmp_path) as run:
        arm, task = run.arm("direct"), run.task("a")
        for detail in (f"{quota}. Run the same command {'again and ' * 9}again.", wordy, wordy, "It broke."):
            run.attempt(arm, task, status="error", detail=detail)
    assert notes(report(tmp_path), "error")[0]["text"] == (
        f"Left for a resume: 4 errors: HTTP 400.{' very' * 29}… (2 attempts); {quota} (1 attempt); "
        "It broke (1 attempt)."
    )


@pytest.mark.parametrize(("basis", "flagged"), [("strict", []), ("lenient", [None, "m:direct"])])
def test_one_judge_under_other_prompts_is_another_judge(tmp_path, basis, flagged):
    for agent, its_basis in (("direct", "strict"), ("loop", basis)):
        with building(tmp_path / agent, basis=its_basis) as run:
            run.attempt(run.arm(agent, label="m"), run.task("t"))
    notes = report_of(tmp_path / "direct", tmp_path / "loop").notes
    found = [note for note in notes if note.kind == "different_judges"]
    assert [note.baseline for note in found] == flagged
    assert all("prompts or parameters" in note.text for note in found)
