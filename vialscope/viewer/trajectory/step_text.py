"""A step's text as a person would want to read it: unescaped, and folded where it is long."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from vialscope.models.wire.protocol import as_object
from vialscope.records import ToolCall

_PAGE_CHARACTERS = 3_000_000
_STEP_CHARACTERS = 20_000
_LINE_CHARACTERS = 160
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*+\n)*+(.*+)")
_TRACEBACK_LINES = 14
_STRING_LITERAL = re.compile(r'"(?:[^"\\\n]|\\.)*+"')


@dataclass(frozen=True)
class TextPart:
    text: str
    is_folded: bool = False
    left_out: int = 0  # characters after it


def max_characters_for(steps: int) -> int:
    """How many characters of one text a page can hold."""
    return max(500, min(_STEP_CHARACTERS, _PAGE_CHARACTERS // max(1, steps)))


def folded(
    text: str, max_characters: int | None = None, first_lines: int = 12, last_lines: int = 0
) -> list[TextPart]:
    """Its start, end and last traceback stay in sight. `max_characters` is of each folded part."""
    text = text.strip("\r\n")
    visible = [(0, len(_first(text, first_lines))), (len(text) - len(_last(text, last_lines)), len(text))]
    if traceback := _last_traceback(text):
        visible.append((traceback.end() - len(_last(traceback[0], _TRACEBACK_LINES)), traceback.end()))
    spans: list[tuple[int, int]] = []
    for start, end in sorted(visible):
        between = text[spans[-1][1] : start] if spans else None
        if between is not None and len(between) < 400 and between.count("\n") < 5:
            start, end = spans[-1][0], max(spans.pop()[1], end)
        spans.append((start, end))
    parts, reached = [], 0
    for start, end in spans:
        for piece, is_folded in ((text[reached:start].strip("\n"), True), (text[start:end], False)):
            if piece:
                kept = piece[:max_characters] if is_folded else piece
                parts.append(TextPart(kept, is_folded, len(piece) - len(kept)))
        reached = end
    return parts


def exception_in(output: str) -> str | None:
    """The closing line of its last Python traceback."""
    traceback = _last_traceback(output)
    return traceback and (traceback[1] or "Traceback")


def readable_output(output: str) -> str:
    """Codex's code mode prints a command's result as one line of JSON. That is spread out again."""
    if '"output":"' not in output:
        return output
    lines = []
    for line in output.split("\n"):
        result = as_object(line)
        if isinstance(printed := result.pop("output", None), str):
            line = f"{json.dumps(result)}\n{printed}"
        lines.append(line)
    return "\n".join(lines)


def readable_arguments(call: ToolCall) -> list[tuple[str, str]]:
    """Names and texts. A text of several lines, such as a file's, stands by itself with its line breaks."""
    if call.command is not None:
        return [("", call.command)]
    fields = as_object(call.arguments)
    if not fields:
        return list(_script_and_its_files(call.arguments))
    long = {name: value for name, value in fields.items() if isinstance(value, str) and "\n" in value}
    short = [
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
        if name not in long
    ]
    texts = [(part or name, text) for name, value in long.items() for part, text in _in_field(name, value)]
    return [*([("", "\n".join(short))] if short else []), *texts]


def _in_field(name: str, value: str) -> Iterator[tuple[str, str]]:
    """A provider with no plain-text tools gets a script as the field `input`."""
    return _script_and_its_files(value) if name == "input" else iter([("", value)])


def _script_and_its_files(script: str) -> Iterator[tuple[str, str]]:
    """A script of Codex's code mode holds a patch or a file as a string literal."""
    texts: list[str] = []

    def moved_out(literal: re.Match[str]) -> str:
        text = as_object(f'{{"text": {literal[0]}}}').get("text")
        if not isinstance(text, str) or text.count("\n") < 2:
            return literal[0]
        texts.append(text)
        return f"‹text {len(texts)}›"

    yield "", _STRING_LITERAL.sub(moved_out, script) if "tools." in script else script
    yield from ((f"text {number}", text) for number, text in enumerate(texts, 1))


def _last_traceback(text: str) -> re.Match[str] | None:
    start = text.rfind("Traceback (most recent call last):")
    return _TRACEBACK.match(text, start) if start >= 0 else None


def _first(text: str, lines: int) -> str:
    return "\n".join(text[: lines * _LINE_CHARACTERS].split("\n")[:lines])


def _last(text: str, lines: int) -> str:
    return "\n".join(text[-lines * _LINE_CHARACTERS :].split("\n")[-lines:]) if lines else ""
