"""The stand-in's side of a chat. Like a real model it keeps no state, and sees only text and pixels."""

import base64
import inspect
import io
import json
import re
import shlex
from random import Random
from typing import Any

from PIL import Image

from vialscope.models.standin.skills import Conclusion, Skill, recognise

Message = dict[str, Any]  # in OpenAI's chat format

_UNKNOWN_QUESTION = (
    "I am a stand-in for a vision model, and can't do this question. I only count nuclei in a frame "
    "and colonies on one plate, and measure zones of inhibition."
)
_NOTHING_SEEN = "I could not make out what the question asks about, so I have no answer."
# What a program or its arithmetic raises on an image of something else.
_MISREADINGS = (IndexError, KeyError, ValueError)


def reply(messages: list[Message], tools: list[Message] | None, rng: Random | None = None) -> Message:
    """The next assistant message. `rng` stands for sampling: it moves thresholds and the thumbnail's size."""
    rng = rng or Random()
    prompt = "\n".join(_text(message) for message in messages if message["role"] in ("system", "user"))
    recognised = recognise(prompt)
    if recognised is None:
        return _assistant(_UNKNOWN_QUESTION)
    names = {tool["function"]["name"] for tool in tools or ()}
    try:
        if "bash" in names:
            return _next_step(messages, prompt, *recognised, rng, can_view="view_image" in names)
        if names and not _images(messages):
            return _view_quarters(prompt)
        conclusion = _glance(messages, prompt, *recognised, rng)
        return _assistant(_response(conclusion, prompt, confidence=rng.randint(2, 4)))
    except _MISREADINGS:
        return _assistant(_NOTHING_SEEN)


def _glance(
    messages: list[Message], prompt: str, skill: Skill, facts: tuple[str, ...], rng: Random
) -> Conclusion:
    """It sees any image as a thumbnail. Several parts of one, each seen so, add up to a finer whole."""
    images, width = _images(messages), round(skill.glance_width * rng.uniform(0.8, 1.2))
    text = "\n".join([prompt, *(_text(message) for message in messages if message["role"] == "tool")])
    parts = " ".join(re.findall(r"(?:tiles are the parts|this is the part) (.*)", text))
    boxes = [json.loads(box) for box in re.findall(r"\[\d+, \d+, \d+, \d+\]", parts)]
    if not boxes:
        boxes = [[0, 0, *images[-1].size]]
    scale = width / (boxes[0][2] - boxes[0][0])
    boxes = [[round(edge * scale) for edge in box] for box in boxes]
    seen = Image.new(images[-1].mode, (boxes[-1][2], max(1, boxes[-1][3])))
    for image, (left, top, right, bottom) in zip(images[-len(boxes) :], boxes, strict=True):
        seen.paste(image.resize((right - left, max(1, bottom - top)), Image.Resampling.BOX), (left, top))
    readings, _ = skill.program.measure(seen, rng.uniform(0.85, 1.15), careful=False)
    return skill.conclude(facts, readings)


def _view_quarters(prompt: str) -> Message:
    image, *size = re.findall(r"The image is (/.*?), (\d+) pixels wide and (\d+) high", prompt)[0]
    columns, rows = (((0, side // 2), (side // 2, side)) for side in map(int, size))
    boxes = [[left, top, right, bottom] for top, bottom in rows for left, right in columns]
    calls = [_call(step, "", "view_image", path=image, box=box) for step, box in enumerate(boxes)]
    return _assistant("I will look at each quarter.") | {
        "tool_calls": [call["tool_calls"][0] for call in calls]
    }


def _next_step(
    messages: list[Message], prompt: str, skill: Skill, facts: tuple[str, ...], rng: Random, *, can_view: bool
) -> Message:
    """One step for each tool result so far."""
    steps = ["look", "measure", "check", "write"] if can_view else ["measure", "write"]
    results = [_text(message) for message in messages if message["role"] == "tool"]
    step = len(results)
    doing = steps[step] if step < len(steps) else "stop"
    answer_file = re.findall(r"(?<!\S)[`'\"]?(/[^\n,]*?answer\.txt)", prompt)[-1]
    folder = answer_file.removesuffix("answer.txt")
    image = re.findall(re.escape(folder) + r"image\.\w+", prompt)[0]
    if doing == "look":
        return _call(step, "I will look at the image first.", "view_image", path=image)
    if doing == "measure":
        source = inspect.getsource(skill.program)
        command = f"python3 - {shlex.quote(image)} {rng.uniform(0.88, 1.12):.2f} <<'EOF'\n{source}EOF"
        return _call(step, "I will measure it at full resolution.", "bash", command=command)
    output = json.loads(re.findall(r'\{"readings".*\}', results[steps.index("measure")])[-1])
    conclusion = skill.conclude(facts, output["readings"])
    if doing == "check":
        return _call(step, "I will look closer at one part.", "view_image", path=image, box=output["region"])
    if doing == "write":
        response = _response(conclusion, prompt, confidence=rng.randint(4, 5))
        command = f"cat > {shlex.quote(answer_file)} <<'EOF'\n{response}\nEOF"
        return _call(step, conclusion.reasoning, "bash", command=command)
    return _assistant(f"My answer, {conclusion.answer}, is in {answer_file}.")


def _images(messages: list[Message]) -> list[Image.Image]:
    urls = [part["image_url"]["url"] for each in messages for part in _parts(each) if "image_url" in part]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def _response(conclusion: Conclusion, prompt: str, confidence: int) -> str:
    response = f"EXPLANATION: {conclusion.reasoning}\nANSWER: {conclusion.answer}"
    return f"{response}\nCONFIDENCE: {confidence}" if "CONFIDENCE:" in prompt else response


def _parts(message: Message) -> list[Message]:
    content = message.get("content") or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(message: Message) -> str:
    return "\n".join(part["text"] for part in _parts(message) if "text" in part)


def _assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _call(step: int, text: str, tool: str, **arguments: object) -> Message:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return _assistant(text) | {
        "tool_calls": [{"id": f"call_{step + 1}", "type": "function", "function": function}]
    }
