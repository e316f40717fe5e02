import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from PIL import Image

from tests.support.cli import vialscope
from vialscope.authoring.generate.demo import write_demo_tasks
from vialscope.errors import InputError
from vialscope.models.standin.model import reply

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("bash", "view_image")]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = write_demo_tasks(tmp_path_factory.mktemp("demo"))
    tasks = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    return [task | {"path": path.parent / task["images"][0]} for task in tasks]


def is_right(task, response):
    value = float(response.split("ANSWER:")[1].split()[0])
    return task.get("lower", float(task["answer"])) <= value <= task.get("upper", float(task["answer"]))


def ask_directly(question, image, seed=0):
    url = "data:image/jpeg;base64," + base64.b64encode(image).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
    return reply([{"role": "user", "content": content}], None, Random(seed))["content"]


def work_with_tools(task, folder, seed=0):
    """Play the agent loop, really running the commands. Returns the calls made."""
    folder.mkdir()
    shutil.copy(task["path"], folder / "image.png")
    prompt = f"The image is {folder}/image.png.\n{task['question']}\nWrite to {folder}/answer.txt."
    messages, calls = [{"role": "user", "content": prompt}], []
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    while "tool_calls" in (message := reply(messages, TOOLS, Random(seed))):
        (call,) = message["tool_calls"]
        arguments = json.loads(call["function"]["arguments"])
        calls.append((call["function"]["name"], arguments))
        output = "shown"
        if "command" in arguments:
            command = ["bash", "-c", arguments["command"]]
            output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": output}]
    return calls


def test_the_demo_has_a_dozen_tasks_and_the_same_each_time(demo, tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.rglob("*.*")}

    assert len({task["id"] for task in demo}) == 12
    assert write_demo_tasks(tmp_path) == tmp_path / "tasks.jsonl"
    assert files(tmp_path) == files(demo[0]["path"].parents[1])


def test_the_demo_leaves_other_tasks_alone(tmp_path):
    (tmp_path / "tasks.jsonl").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_demo_tasks(tmp_path)
    assert (tmp_path / "tasks.jsonl").read_text() == "mine"


def test_a_glance_is_right_only_sometimes_and_rollouts_vary(demo):
    outcomes = [
        [is_right(task, ask_directly(task["question"], task["path"].read_bytes(), seed)) for seed in range(3)]
        for task in demo
    ]
    assert 8 <= sum(map(sum, outcomes)) <= 28
    assert any(len(set(rollouts)) > 1 for rollouts in outcomes)


@pytest.mark.parametrize("index", [0, 5, 9])
def test_with_tools_it_runs_a_program_and_writes_its_result(demo, index, tmp_path):
    folder = tmp_path / "a task's folder"
    calls = work_with_tools(demo[index], folder)
    assert [name for name, _ in calls] == ["view_image", "bash", "view_image", "bash"]
    x1, y1, x2, y2 = calls[2][1]["box"]
    with Image.open(folder / "image.png") as image:
        assert 0 <= x1 < x2 <= image.width
        assert 0 <= y1 < y2 <= image.height
    assert is_right(demo[index], (folder / "answer.txt").read_text())


def test_it_works_in_every_arm_of_an_ablation(demo, tmp_path):
    flags = ["--ablate", "--max-votes", 5, "-k", 1, "--sandbox", "local", "--task", demo[5]["id"]]
    tasks = demo[0]["path"].parents[1] / "tasks.jsonl"
    printed = vialscope(
        "run", tasks, "-m", "stand-in", "--judge", "rules", "-o", tmp_path / "run", *flags
    ).out
    rows = vialscope("export", tmp_path / "run").lines()
    assert [row["status"] for row in rows] == ["answered"] * 6
    assert "Why tools help" in printed
    vote = vialscope("show", tmp_path / "run", rows[-1]["id"]).out
    assert len(set(re.findall(r"step \d: (\d+)", vote))) > 1, "a vote's own calls must be sampled apart"


def test_it_states_confidence_only_when_asked(demo):
    question, image = demo[0]["question"], demo[0]["path"].read_bytes()
    assert ask_directly(question, image).splitlines()[-1].startswith("ANSWER: ")
    assert (
        ask_directly(f"{question}\nCONFIDENCE: <1 to 5>", image).splitlines()[-1].startswith("CONFIDENCE: ")
    )


def test_it_answers_the_question_and_not_the_solved_example(demo):
    example = f"Example question: {demo[0]['question']}\nExample answer: 3\n"
    assert "colonies" in ask_directly(example + demo[5]["question"], demo[5]["path"].read_bytes())


def test_it_gives_no_answer_to_what_it_cannot_do(demo):
    blank = io.BytesIO()
    Image.new("RGB", (300, 300)).save(blank, "JPEG")
    responses = [
        ask_directly("Which lane is darkest?", demo[0]["path"].read_bytes()),
        ask_directly(demo[0]["question"], blank.getvalue()),
        ask_directly(demo[9]["question"], blank.getvalue()),
        reply([{"role": "user", "content": demo[0]["question"]}], None)["content"],
    ]
    assert not any("ANSWER" in response for response in responses)
