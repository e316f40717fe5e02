"""The code that an agent's commands ran, scripts included, and what can be read from it."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from vialscope.records import ToolCall

_MAX_CHARACTERS = 100_000  # characters of one call that are looked at
_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|["\\/nt])')
_ESCAPED = {"n": "\n", "t": "\t"}
_SCRIPT = r"(?<![\w.-])([\w.-]{1,100}\.(?:py|sh))\b"
_WRITTEN_SCRIPT = re.compile(
    rf"""(?:path"\s*:\s*"|\*\*\* (?:Add|Update) File: )[^"\n]{{0,300}}?{_SCRIPT}""", re.I
)
_RUN_SCRIPT = re.compile(
    rf"(?:\b(?:python[\d.]*|bash|sh)\b[^\n;&|]{{0,300}}?|(?:^|[;&|]) *\.?/\S{{0,300}}?){_SCRIPT}", re.M
)
_HEREDOC = re.compile(r"""(?<!<)<<-? *["'\\]?(\w+)""")
_INTO_FILE = re.compile(r"""\b(?:cat\b[^|;&>]{0,100}(>>?)|tee( -a)?) *["']?([^\s"'<;|&]+)""")

_OCR = re.compile(
    r"\bimage_to_(?:string|data|boxes|osd|alto_xml|pdf_or_hocr)\s*\(|\.readtext\(|\bPaddleOCR\(|\btesserocr\."
    r"""|\btesseract["'], *(?!["']--(?:version|help|list))"""
    # The program, where a command can start.
    r"""|(?:^|[;&|(`"']|\b(?:do|then|else|xargs|timeout \w+)|=\w+) *(?:/\S{1,40}/)?"""
    r"tesseract +(?!--(?:version|help|list)|-[vh]\b)[^\n;&|]{0,300}?"
    r"(?:[${]|stdin\b|stdout\b|\.(?i:png|jpe?g|tiff?|bmp|p[bgpn]m|webp)\b)",
    re.M,
)
_SAVES_IMAGE = re.compile(r"\.save\(|\b(?:imwrite|imsave|savefig)\(|\b(?:convert|magick) ")
_CROP = re.compile(r"\.crop\(|\s-crop\s|\bgetRectSubPix\(|\.resize\([^\n]{0,200}\bbox *=")
_AXIS_LIMITS = re.compile(r"\b(?:set_)?[xy]lim\(")
_RESIZE = re.compile(r"\b(?:resize|rescale|zoom|kron|repeat|savefig)\b")
_TWO_AXES = re.compile(r"[\w)\]]\[([^\[\],\n]{1,80}),([^\[\],\n]{1,80})[,\]]")
_NAMED_AXES = re.compile(r"\[[^\[\]\n]{0,80}:[^\[\]\n]{0,80}\b(?:min|max|int)\([^\n]{0,160},[^\n]{0,160}:")
_SIMPLE_INDEX = re.compile(r"\[\w+\]")


def unescaped(text: str) -> str:
    """JSON's strings with their line breaks and quotes, wherever in the text they stand."""
    if "\\" not in text:
        return text
    plain = _ESCAPE.sub(lambda escape: _character(escape[1]), text)
    # An emoji is escaped as two halves.
    return plain if plain.isascii() else plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(code: str) -> str:
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)


class ScriptTracker:
    """Follows an attempt's calls in order. `left_file` gives the text of a script that no call shows."""

    def __init__(self, left_file: Callable[[str], str]) -> None:
        self._texts: dict[str, str] = {}  # by file name
        self._left_file = left_file

    def code_run_by(self, call: ToolCall) -> str:
        """The code that the call runs. What it only writes to a file is not part of it."""
        if call.command is None or "*** Begin Patch" in call.arguments:
            arguments = unescaped(call.arguments[:_MAX_CHARACTERS])
            is_whole = '"content"' in arguments or "*** Add File" in arguments
            for name in _WRITTEN_SCRIPT.findall(arguments):
                self._write(name, arguments, replaces=is_whole)
            if call.command is None and "tools.exec_command(" in arguments:
                return self._with_scripts(arguments)  # a script of Codex that computes its commands
        if not call.command:
            return ""
        return self._with_scripts(self._without_written_files(call.command[:_MAX_CHARACTERS]))

    def _without_written_files(self, command: str) -> str:
        kept, lines = [], iter(command.split("\n"))
        for line in lines:
            kept.append(line)
            heredoc = _HEREDOC.search(line)
            target = heredoc and _INTO_FILE.search(line)
            if heredoc and (target or "apply_patch" in line):
                body = []
                while (inner := next(lines, heredoc[1])).strip() != heredoc[1]:
                    body.append(inner)
                if target:
                    appends = target[1] == ">>" or bool(target[2])
                    self._write(PurePosixPath(target[3]).name, "\n".join(body), replaces=not appends)
        return "\n".join(kept)

    def _write(self, name: str, text: str, *, replaces: bool) -> None:
        self._texts[name] = text if replaces else f"{self._texts.get(name, '')[-_MAX_CHARACTERS:]}\n{text}"

    def _with_scripts(self, code: str) -> str:
        names = dict.fromkeys(_RUN_SCRIPT.findall(code))
        return "\n".join([code, *(self._texts.get(name) or self._left_file(name) for name in names)])


def runs_ocr(code: str) -> bool:
    return _OCR.search(code) is not None


def code_that_saved(path: str | None, earlier_code: Sequence[str]) -> str | None:
    """The latest code that saves an image, and of those the latest that names the file, if one does."""
    saving = [code for code in reversed(earlier_code) if _SAVES_IMAGE.search(code)]
    file = PurePosixPath(path or "")
    # A loop numbers its files.
    for name in filter(None, (file.name, file.stem.rstrip("0123456789_-"))):
        for code in saving:
            if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W\d_])", code):
                return code
    return next(iter(saving), None)


def makes_a_crop(code: str, *, of_full_size: bool) -> bool:
    """`of_full_size` is whether the image that it made is as large as the task's."""
    if of_full_size and not _RESIZE.search(code):
        return False
    if "savefig(" in code and not re.search(r"\.save\(|\bim(?:write|save)\(", code):
        return "imshow(" in code and bool(_AXIS_LIMITS.search(code) or _crops_or_slices(code))
    return _crops_or_slices(code)


def _crops_or_slices(code: str) -> bool:
    if _CROP.search(code):
        return True
    code = _SIMPLE_INDEX.sub("", code)
    slices = (axes for axes in _TWO_AXES.findall(code) if all(":" in axis for axis in axes))
    has_bound = any(bound.strip() for axes in slices for axis in axes for bound in axis.split(":")[:2])
    return has_bound or _NAMED_AXES.search(code) is not None
