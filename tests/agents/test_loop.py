"""What `loop`, `look` and `code` tell their model, and do when it stops without an answer."""

import json

import pytest
from PIL import Image

from tests.support.programs import run_once
from tests.support.provider.script import Say, Status, ToolUse
from tests.support.study import MODEL, bash, serving, turns, view, write_tasks

WRITE = bash("echo ANSWER: 101 > answer.txt")


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    def run(script, *flags, agent="loop", expect=0, **task):
        tasks = tmp_path / "tasks" / "tasks.jsonl"
        tasks = tasks if tasks.exists() else write_tasks(tasks.parent, 1, **task)
        with serving(script, monkeypatch) as provider:
            flags = ["-m", MODEL, "-a", agent, "--sandbox", "local", *flags]
            done = run_once(tasks, tmp_path / "run", *flags, expect=expect)
        return done, [request for request in provider.requests if not request.is_preflight]

    return run


def test_the_prompt_gives_the_size_the_original_and_the_limits(attempt, tmp_path):
    (folder := tmp_path / "tasks").mkdir()
    Image.new("RGB", (321, 123)).save(folder / "a.jpg")
    (folder / "tasks.jsonl").write_text(json.dumps({"image": "a.jpg", "question": "Q?", "answer": "1"}))
    _, requests = attempt(turns(WRITE), "--max-turns", 7, "--timeout", 900, "--command-timeout", 45)
    for fact in (
        "321 pixels wide and 123 high",
        "/original.jpg",
        "7 turns and 900 seconds",
        "under 45 seconds",
    ):
        assert fact in requests[0].text


def test_a_command_and_a_view_of_its_image_can_share_a_turn(attempt):
    draw = "python3 -c \"from PIL import Image; Image.new('L', (900, 900)).save('a.png')\""
    both = Say(tool_calls=[*bash(draw).tool_calls, *view("a.png", box=[100, 50, 800, 800]).tool_calls])
    _, requests = attempt(turns(both, WRITE))
    assert "view it in one turn. A reply with no tool call ends the task." in requests[0].text
    assert "shown at full size, so add (100, 50)" in requests[1].tool_results[1].text


def test_a_small_view_is_enlarged_and_says_how_to_get_back(attempt):
    crop = "python3 -c \"from PIL import Image; Image.new('L', (100, 50)).save('crop.png')\""
    done, requests = attempt(turns(view(), view(box=[10, 20, 50, 40]), bash(crop), view("crop.png"), WRITE))
    assert [(image.width, image.height) for image in requests[-1].images] == [
        (64, 48),
        (1000, 500),
        (1000, 500),
    ]
    assert "multiply a position in this view by 0.04 and add (10, 20)" in requests[-1].tool_results[1].text
    assert done.attempt.activity.resized_images == 0


@pytest.mark.parametrize("agent", ["loop", "code"])
@pytest.mark.parametrize("first", [[], [bash("echo 101 > answer.txt")]], ids=["no file", "no marker"])
def test_an_answer_that_is_not_in_the_file_gets_a_reminder(attempt, agent, first):
    done, requests = attempt(turns(*first, Say("ANSWER: 101"), WRITE), agent=agent)
    assert done.attempt.candidate == "101"
    assert "answer.txt holds no answer yet" in requests[len(first) + 1].texts[-1]
    assert len(done.of("user")) == 2


def test_there_is_one_reminder_even_across_interruptions(attempt):
    def outage_at(turn):
        return lambda request: Status(401) if request.turn == turn else Say("ANSWER: 101")

    attempt(outage_at(1), expect=1)
    done, requests = attempt(outage_at(None), "--allow-change", "endpoint")
    assert [(request.turn, request.text.count("holds no answer")) for request in requests] == [(1, 1)]
    assert (done.attempt.status, len(done.of("user"))) == ("no_answer", 2)


def test_a_bare_count_needs_no_reminder(attempt):
    done, requests = attempt(turns(bash("echo 101 > answer.txt")), kind="count")
    assert (done.attempt.candidate, len(requests)) == ("101", 2)


def test_the_last_turn_is_announced_and_never_exceeded(attempt):
    done, requests = attempt(turns(view(), view(), Say("ANSWER: 101")), "--max-turns", 3)
    assert ["next turn is your last" in request.text for request in requests] == [False, False, True]
    assert done.attempt.status == "no_answer"


def test_look_cannot_run_commands_and_answers_in_its_reply(attempt):
    done, requests = attempt(turns(WRITE, view(), Say("It is red."), Say("ANSWER: 5")), agent="look")
    assert (done.attempt.candidate, done.files) == ("5", {})
    assert done.of("reply")[0].tool_calls[0].command is None  # so no replay runs it
    assert (requests[0].tools, requests[0].images) == (["view_image"], [])
    assert not any(word in requests[-1].texts[0] + requests[-1].texts[-1] for word in ("answer.txt", "shell"))
    assert "no ANSWER: line" in requests[-1].texts[-1]


def test_look_keeps_an_answer_that_it_gave_before_its_limit(attempt):
    checking = Say("ANSWER: 101", tool_calls=[ToolUse("view_image", {"path": "image.png"})])
    done, _ = attempt(turns(checking, view()), "--max-turns", 2, agent="look")
    assert (done.attempt.status, done.attempt.candidate) == ("limit", "101")


def test_code_is_shown_the_image_and_told_where_it_was_reduced(attempt):
    done, requests = attempt(
        turns(view(), WRITE), agent="code", size=(1500, 1500), kind="box", answer="[1,1,9,9]"
    )
    assert requests[0].tools == ["bash"]
    assert [[(image.width, image.height) for image in request.images] for request in requests] == [
        [(768, 768)]
    ] * 3
    assert "image.png (reduced to 768x768)" in requests[0].text
    assert "1500 wide and 1500 high, whatever size you see it at" in requests[0].text
    assert done.attempt.activity.images_seen == 1
