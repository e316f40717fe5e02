"""What goes into a sandbox, and what is kept of it."""

import numpy as np
import pytest
import tifffile

from tests.support.cli import vialscope
from tests.support.clocks import PASS_A_SECOND
from tests.support.provider.script import Say
from tests.support.sandboxes import ensure_image
from tests.support.study import MODEL, READ_THE_PIXEL, bash, serving, turns, view, write_tasks
from vialscope.store.folder import open_run


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    """Runs one `loop` attempt, and returns it with its steps and what the provider saw last."""

    def run(*replies, sandbox="local", model=MODEL, flags=(), tasks=None):
        tasks = tasks or write_tasks(tmp_path / "tasks", count=1)
        with serving(turns(*replies), monkeypatch) as provider:
            settings = ["-m", model, "-a", "loop", "-k", 1, "--judge", "rules", "--sandbox", sandbox, *flags]
            vialscope("run", tasks, "-o", tmp_path / "run", *settings)
        with open_run(tmp_path / "run") as store:
            (ended,) = store.attempts()
            return ended, store.steps(ended.id), provider.requests[-1]

    return run


def test_each_change_to_the_answer_is_a_step(attempt):
    commands = ["echo ANSWER: 1 > answer.txt", "true", "rm answer.txt", "echo ANSWER: 2 > answer.txt"]
    ended, steps, _ = attempt(*map(bash, commands))
    changes = [(step.text, step.failed) for step in steps if step.kind == "answer"]
    assert changes == [("ANSWER: 1\n", False), ("there is no answer.txt", True), ("ANSWER: 2\n", False)]
    assert ended.candidate == "2"


def test_files_that_the_agent_left_are_kept_within_bounds(attempt):
    ended, _, _ = attempt(bash("mkdir w; echo hi > w/notes; head -c 6000000 /dev/zero > big"))
    assert [(file.path, file.size, file.blob is not None) for file in ended.files] == [
        ("w/notes", 3, True),
        ("big", 6_000_000, False),
    ]


def test_the_sandbox_gets_full_resolution_while_the_model_gets_what_fits(attempt, tmp_path):
    tasks = write_tasks(tmp_path / "tasks", count=1, size=(9000, 90))
    size = "python3 -c \"from PIL import Image; print(Image.open('image.png').size)\""
    ended, steps, request = attempt(view(), bash(size), model="anthropic/claude-opus-5", tasks=tasks)
    assert "(9000, 90)" in request.tool_results[1].text
    (shown,) = [shown for step in steps for shown in step.images]
    assert (shown.rendered.width, shown.task_image) == (request.images[0].width, 0)
    assert shown.rendered.width == 2576
    assert "multiply a position in this view by 3.494" in request.tool_results[0].text
    assert (shown.resized_from, ended.activity.resized_images) == ((9000, 90), 1)


def test_several_images_and_a_16_bit_original_are_named_in_the_prompt(attempt, tmp_path):
    tasks = write_tasks(tmp_path / "tasks", count=1)
    tifffile.imwrite(tasks.parent / "answer is 7.tif", np.arange(153, 2153, dtype=np.uint16).reshape(40, 50))
    tasks.write_text(tasks.read_text().replace('"image": "1.png"', '"images": ["1.png", "answer is 7.tif"]'))
    brightest = "python3 -c \"import tifffile; print(tifffile.imread('original_2.tif').max())\"; ls"

    _, _, request = attempt(bash(brightest), tasks=tasks)

    assert request.tool_results[0].text.split() == ["2152", "image.png", "image_2.png", "original_2.tif"]
    assert all(name in request.texts[0] for name in ("/image.png", "/image_2.png", "/original_2.tif"))
    assert "answer is 7" not in request.text


def test_a_view_that_cant_be_shown_is_an_error_for_the_model(attempt):
    views = [view("gone.png"), view("notes"), view("."), view(box=[70, 0, 90, 9]), view(box=[9, 9, 2, 2])]
    _, steps, _ = attempt(bash("echo hi > notes"), *views, view(box=[-5, 40.5, 10, 99]), view(box=[]))
    results = [step for step in steps if step.kind == "tool_result"][1:]
    assert [step.failed for step in results] == [True] * 5 + [False] * 2
    assert [step.images[0].box for step in results[5:]] == [(0, 40, 10, 48), None]


@pytest.mark.docker
@pytest.mark.usefixtures("stopped_sandbox_clock")
def test_the_model_is_told_of_its_accidents_and_goes_on(attempt):
    ensure_image()
    accidents = [f"{PASS_A_SECOND}; sleep 600", "head -c 100000000 /dev/zero", "sleep 600 &", "kill -9 -1"]
    ended, _, request = attempt(
        *map(bash, accidents), bash(READ_THE_PIXEL), sandbox="docker", flags=["--command-timeout", 1]
    )
    told = [result.text for result in request.tool_results]
    assert ["time limit" in told[0], "cut" in told[1], "background" in told[2]] == [True] * 3
    assert len(told[1]) < 20_000
    assert ended.candidate == "101"


@pytest.mark.docker
@pytest.mark.parametrize(
    "command", ["mkfifo answer.txt", "ln -s /etc/passwd answer.txt", "yes 'ANSWER: 101' > answer.txt"]
)
def test_an_unusable_answer_file_costs_that_attempt_only(attempt, command):
    ensure_image()
    ended, _, _ = attempt(bash(command), sandbox="docker")
    assert (ended.status, ended.detail.startswith("answer.txt is unusable")) == ("no_answer", True)


def test_show_prints_a_models_escape_codes_and_markup_as_text(attempt, tmp_path):
    ended, _, _ = attempt(bash(READ_THE_PIXEL), Say("\x1b[2J[bold]done[/bold] \ud800"))
    shown = vialscope("show", tmp_path / "run", ended.id).out
    assert "\\x1b[2J[bold]done[/bold]" in shown
    assert "\x1b" not in shown
    assert all(words in shown for words in ("$ python3 -c", "ANSWER: 101", "correct, by rules"))
    assert "no attempt 'a99'" in vialscope("show", tmp_path / "run", "a99", expect=2).err
