"""A small study for end-to-end tests: tasks whose answer is in their pixels, and a model that reads it."""

import io
import json
import re
from contextlib import contextmanager

from PIL import Image

from tests.support.provider.script import Say, ToolUse
from tests.support.provider.server import ScriptedProvider

MODEL = "openai/gpt-5"
READ_THE_PIXEL = (
    'python3 -c "from PIL import Image; '
    "print('ANSWER:', Image.open('image.png').getpixel((0, 0))[0])\" > answer.txt"
)


def write_tasks(folder, count=2, size=(64, 48), **fields):
    """Task `tN` shows a plain image whose red value, 100 + N, is the answer."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for number in range(1, count + 1):
        Image.new("RGB", size, (100 + number, 30, 60)).save(folder / f"{number}.png")
        task = {
            "id": f"t{number}",
            "image": f"{number}.png",
            "question": "What is the red value?",
            "answer": str(100 + number),
            "domain": "odd" if number % 2 else "even",
        }
        lines.append(json.dumps(task | fields) + "\n")
    (folder / "tasks.jsonl").write_text("".join(lines))
    return folder / "tasks.jsonl"


def red_of(image):
    return Image.open(io.BytesIO(image.data)).convert("RGB").getpixel((0, 0))[0]


def judge(request):
    reference, candidate = (
        re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", request.text, re.DOTALL)[-1]
        for tag in ("reference", "candidate")
    )
    return Say(json.dumps({"reasoning": "Compared as text.", "equivalent": reference == candidate}))


def bash(command, **more):
    return Say(tool_calls=[ToolUse("bash", {"command": command})], **more)


def view(path="image.png", **arguments):
    return Say(tool_calls=[ToolUse("view_image", {"path": path, **arguments})])


def turns(*replies, direct=None):
    """A script for `loop`: these replies, one a turn, and then a last word. The judge is honest."""

    def script(request):
        if request.wants_json:
            return judge(request)
        if not request.tools:
            return direct or Say(f"REASONING: I looked.\nANSWER: {red_of(request.images[-1])}")
        return replies[request.turn] if request.turn < len(replies) else Say("Done.")

    return script


solver = turns(view(), bash(READ_THE_PIXEL))
guesser = turns(view(), bash("echo ANSWER: 1 > answer.txt"), direct=Say("ANSWER: 0"))  # suits any task


@contextmanager
def serving(script, monkeypatch, **options):
    with ScriptedProvider(script, **options) as provider:
        provider.patch(monkeypatch)
        yield provider
