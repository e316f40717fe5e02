"""Printing that keeps outside text as text."""

import re

from rich.console import Console
from rich.text import Text

# Control characters other than tab and newline, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPED_WIDTH = 160


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    """Text from a user or a model, safe to hand to rich."""
    return Text(printable(text), style=style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has had enough, as `head` has, ends the printing and not the work."""
        self.quiet = True


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup. Results go to stdout, progress to stderr."""
    made = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, _PIPED_WIDTH)
    return made


def say(message: str, style: str = "") -> None:
    """Print progress, a warning or an error."""
    console(stderr=True).print(plain(message, style), soft_wrap=True)
