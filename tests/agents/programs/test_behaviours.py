"""One piece of work, done by each kind of agent, gives the same counts."""

import json
import uuid

import pytest

from tests.support.cli import vialscope
from tests.support.crops import textured
from tests.support.plugins import doing, install
from tests.support.programs import PROGRAMS, by_turn, look_at, run_command
from tests.support.provider.script import Say
from tests.support.study import serving, view

MODELS = {"claude-code": "anthropic/claude-opus-5"}
CUT = "image.crop((200, 100, 320, 200)).resize((480, 400)).save('part.png')"
OPEN = "from PIL import Image, ImageOps; image = Image.open('image.png')"
COMMANDS = [
    f"cat > cut.py <<'EOF'\n{OPEN}\n{CUT}\nEOF",
    "python3 cut.py",
    f"python3 -c \"{OPEN}; ImageOps.grayscale(image).save('grey.png')\"",
    "tesseract part.png - 2>/dev/null; echo 'ANSWER: 5' > answer.txt",
    'python3 -c \'print("no \\"nuclei\\""); {}[0]\'',
    "python3 -c 'for' | cat",
    "echo 'ANSWER: 6' > answer.txt",
]
COUNTS = ("zooms", "ocr_commands", "tracebacks", "answer_changes", "evidence_viewed")


@pytest.fixture
def tasks(tmp_path):
    textured(1, (400, 300)).save(tmp_path / "field.png")
    task = {"id": "t", "image": "field.png", "question": "How many?", "answer": "5"}
    evidence = [[220, 120, 260, 160], [20, 20, 60, 60]]
    (tmp_path / "tasks.jsonl").write_text(json.dumps(task | {"evidence": evidence}))
    return tmp_path / "tasks.jsonl"


def counts(tasks, agent, sandbox):
    flags = ["-m", MODELS.get(agent, "openai/gpt-5.6-sol"), "-a", agent, "--sandbox", sandbox, "-k", 1]
    vialscope("run", tasks, *flags, "--judge", "rules", "-o", tasks.parent / "run")
    query = ["--did", "right-to-wrong", "--text", 'no "nuclei"']
    (row,) = vialscope("find", tasks.parent / "run", *query, "--format", "jsonl").lines()
    return [row[name] for name in COUNTS]


def working(folder, *more):
    looks = [look_at(f"{folder}{name}.png") for name in ("image", "part", "grey")]
    return by_turn(*map(run_command, COMMANDS), *looks, *more)


def test_loop_zooms_with_a_box_and_in_code(tasks, monkeypatch):
    with serving(working("", view(box=[0, 0, 100, 100])), monkeypatch):
        assert counts(tasks, "loop", "local") == [2, 1, 2, 1, 1]


def test_a_crop_that_can_not_be_placed_leaves_the_evidence_unknown(tasks, monkeypatch):
    blank = run_command(f"python3 -c \"{OPEN}; image.crop((500, 0, 550, 50)).save('b.png')\"")
    with serving(working("", blank, view("b.png")), monkeypatch):
        assert counts(tasks, "loop", "local") == [2, 1, 2, 1, None]
    (arm,) = vialscope("report", tasks.parent / "run", "--format", "json").json()["arms"]
    assert [arm["evidence_viewed"][key] for key in ("unknown", "mean", "at_least")] == [1, None, 0.5]


def test_a_python_agent(tasks, tmp_path, monkeypatch):
    module = f"agent_{uuid.uuid4().hex}"
    body = f"""
for command in {COMMANDS!r}: await s.run(command)
names = ("image", "part", "grey")
await s.ask([{{"role": "user", "content": [await s.image(f"{{name}}.png") for name in names]}}])
"""
    (tmp_path / f"{module}.py").write_text(doing(body))
    install(tmp_path, monkeypatch, {"mine": f"{module}:Agent"})
    with serving(lambda request: Say("Seen."), monkeypatch):
        assert counts(tasks, "mine", "local") == [1, 1, 2, 1, 0.5]


@pytest.mark.docker
@pytest.mark.parametrize("agent", PROGRAMS)
def test_the_real_programs(agent, tasks, image, monkeypatch):
    with serving(working("/task/"), monkeypatch):
        assert counts(tasks, agent, "docker") == [1, 1, 2, 1, 0.5]
