"""Prompt templates: ours, which sit beside the code that uses them, or a user's replacements."""

import copy
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import SandboxedEnvironment

from vialscope.errors import InputError

_ENVIRONMENT = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class Prompts:
    """Templates by name: `judge` is the file `judge.md`."""

    def __init__(self, replacements: Path | None = None) -> None:
        self._texts = {path.stem: _read(path) for path in Path(__file__).parent.glob("*/prompts/*.md")}
        given = {} if replacements is None else self._checked(replacements)
        self.replaced = frozenset(given)
        self._texts |= given
        self._templates = _compiled(self._texts)

    def with_texts(self, texts: Mapping[str, str]) -> "Prompts":
        """A copy with other texts for some templates, such as those that a run recorded."""
        changed = copy.copy(self)
        changed._texts, changed._templates = self._texts | dict(texts), self._templates | _compiled(texts)
        return changed

    def with_replacements_of(self, other: "Prompts") -> "Prompts":
        """A copy with another folder's replacements on top."""
        changed = self.with_texts({name: other.text(name) for name in other.replaced})
        changed.replaced = self.replaced | other.replaced
        return changed

    def text(self, name: str) -> str:
        return self._texts[name]

    def variables(self, name: str) -> frozenset[str]:
        return _variables(self._texts[name])

    def render(self, name: str, /, **values: Any) -> str:
        try:
            return self._templates[name].render(values).strip()
        except (TemplateError, TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise InputError(f"the prompt {name}.md can't be filled in: {error}") from error

    def _checked(self, folder: Path) -> dict[str, str]:
        if not folder.is_dir():
            raise InputError(f"the prompts folder {folder} does not exist")
        known = ", ".join(f"{name}.md" for name in sorted(self._texts))
        texts = {}
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.is_dir():
                continue
            if path.suffix != ".md" or path.stem not in self._texts:
                raise InputError(f"{path} replaces no prompt; the prompts are {known}")
            texts[path.stem] = _read(path)
            _check_variables(path, texts[path.stem], self._texts[path.stem])
        if not texts:
            raise InputError(f"{folder} holds no prompts; the prompts are {known}")
        return texts


def _compiled(texts: Mapping[str, str]) -> dict[str, Template]:
    templates = {name: _ENVIRONMENT.from_string(text) for name, text in texts.items()}
    for template in templates.values():
        template.globals = dict(template.globals)  # each render copies them, slowly from a ChainMap
    return templates


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


@functools.cache
def _variables(text: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(_ENVIRONMENT.parse(text)))


def _check_variables(path: Path, replacement: str, ours: str) -> None:
    offered = _variables(ours)
    try:
        used = _variables(replacement)
    except TemplateError as error:
        raise InputError(f"{path} is not a valid Jinja template: {error}") from error
    if unknown := used - offered:
        raise InputError(f"{path} uses {', '.join(sorted(unknown))}; it can use {', '.join(sorted(offered))}")
    # Without these a model would be scored on a question that it never got.
    if missing := (offered & {"question", "reference", "candidate"}) - used:
        raise InputError(f"{path} must use {', '.join('{{ ' + name + ' }}' for name in sorted(missing))}")
