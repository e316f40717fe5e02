"""Fonts for names in scripts that matplotlib's own font lacks, such as Chinese."""

import functools
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def use_installed_fonts(figure: Figure) -> set[str]:
    """Gives each text the installed fonts that it needs. Returns the characters that none of them has."""
    lacking: set[str] = set()
    for text in figure.findobj(Text):
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        needed = {
            each for each in text.get_text() if not each.isascii() and not own.get_char_index(ord(each))
        }
        if needed:
            families, left = _families_with(frozenset(needed))
            text.set_fontfamily([*text.get_fontfamily(), *families])
            lacking |= left
    return lacking


def spell_out(figure: Figure, characters: set[str]) -> None:
    """As code points, which tell two names apart where empty boxes would not."""
    spelled = {ord(each): f"\\u{ord(each):04x}" for each in characters}
    for text in figure.findobj(Text):
        text.set_text(text.get_text().translate(spelled))


@functools.cache
def _families_with(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    families = []
    for path, name, codes in _installed_fonts():
        if found := {each for each in characters if ord(each) in codes}:
            # It may have been installed since matplotlib made its list.
            if all(font.fname != path for font in font_manager.fontManager.ttflist):
                font_manager.fontManager.addfont(path)
            families.append(name)
            characters -= found
    return families, characters


@functools.cache
def _installed_fonts() -> list[tuple[str, str, frozenset[int]]]:
    """Those with the most characters first, so that one name is drawn in one font."""
    fonts = {}
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError, ValueError):
            font = FT2Font(path)
            name = font.family_name
            is_of_boxes = "lastresort" in name.replace(" ", "").lower()
            if font.scalable and not is_of_boxes and (name not in fonts or font.style_name == "Regular"):
                fonts[name] = path, name, frozenset(font.get_charmap())
    return sorted(fonts.values(), key=lambda font: -len(font[2]))
