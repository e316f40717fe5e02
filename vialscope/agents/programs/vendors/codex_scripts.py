"""The tool calls in a script of Codex's code mode, as far as they can be read without running it."""

import re

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\$]|\\.|\$(?!\{))*+`)"""
_PROPERTY = re.compile(rf"""\s*["']?(\w+)["']?\s*:\s*({_STRING}|-?[\d._]+|true|false)\s*([,}}])""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_OBJECT_END = re.compile(r"\s*\}")


def calls_to(tool: str, script: str) -> list[dict[str, str]]:
    """Each call's string arguments. A call with an argument that the script computes is given as empty."""
    calls = re.finditer(rf"\btools\.{tool}\(\s*(\{{)?", script)
    return [_literal_object(script, call.end()) if call[1] else {} for call in calls]


def _literal_object(script: str, position: int) -> dict[str, str]:
    strings = {}
    while found := _PROPERTY.match(script, position):
        name, value, after = found.groups()
        if value[0] in "\"'`":
            strings[name] = _ESCAPE.sub(_unescaped, value[1:-1])
        position = found.end()
        if after == "}" or _OBJECT_END.match(script, position):
            return strings
    return {}


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
