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
        return _say(_UNKNOWN_QUESTION)
    try:
        if tools:
            return _next_step(messages, prompt, *recognised, rng)
        return _say(_response(_glance(messages, *recognised, rng), prompt, confidence=rng.randint(2, 4)))
    except _MISREADINGS:
        return _say(_NOTHING_SEEN)


def _glance(messages: list[Message], skill: Skill, facts: tuple[str, ...], rng: Random) -> Conclusion:
    urls = [part["image_url"]["url"] for each in messages for part in _parts(each) if "image_url" in part]
    shown = Image.open(io.BytesIO(base64.b64decode(urls[-1].partition(",")[2])))
    width = round(skill.glance_width * rng.uniform(0.8, 1.2))
    thumbnail = shown.resize((width, max(1, width * shown.height // shown.width)), Image.Resampling.BOX)
    readings, _ = skill.program.measure(thumbnail, rng.uniform(0.85, 1.15), careful=False)
    return skill.conclude(facts, readings)


def _next_step(
    messages: list[Message], prompt: str, skill: Skill, facts: tuple[str, ...], rng: Random
) -> Message:
    """Look, measure, check a crop, write the answer, stop: one step for each tool result so far."""
    results = [_text(message) for message in messages if message["role"] == "tool"]
    step = len(results)
    answer_file = re.findall(r"(?<!\S)[`'\"]?(/[^\n,]*?answer\.txt)", prompt)[-1]
    folder = answer_file.removesuffix("answer.txt")
    image = re.findall(re.escape(folder) + r"image\.\w+", prompt)[0]
    if step == 0:
        return _call(step, "I will look at the image first.", "view_image", path=image)
    if step == 1:
        source = inspect.getsource(skill.program)
        command = f"python3 - {shlex.quote(image)} {rng.uniform(0.88, 1.12):.2f} <<'EOF'\n{source}EOF"
        return _call(step, "I will measure it at full resolution.", "bash", command=command)
    output = json.loads(re.findall(r'\{"readings".*\}', results[1])[-1])
    conclusion = skill.conclude(facts, output["readings"])
    if step == 2:
        return _call(step, "I will look closer at one part.", "view_image", path=image, box=output["region"])
    if step == 3:
        response = _response(conclusion, prompt, confidence=rng.randint(4, 5))
        command = f"cat > {shlex.quote(answer_file)} <<'EOF'\n{response}\nEOF"
        return _call(step, conclusion.reasoning, "bash", command=command)
    return _say(f"My answer, {conclusion.answer}, is in {answer_file}.")


def _response(conclusion: Conclusion, prompt: str, confidence: int) -> str:
    response = f"EXPLANATION: {conclusion.reasoning}\nANSWER: {conclusion.answer}"
    return f"{response}\nCONFIDENCE: {confidence}" if "CONFIDENCE:" in prompt else response


def _parts(message: Message) -> list[Message]:
    content = message.get("content") or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(message: Message) -> str:
    return "\n".join(part["text"] for part in _parts(message) if "text" in part)


def _say(words: str) -> Message:
    return {"role": "assistant", "content": words}


def _call(step: int, words: str, tool: str, **arguments: object) -> Message:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return _say(words) | {
        "tool_calls": [{"id": f"call_{step + 1}", "type": "function", "function": function}]
    }
