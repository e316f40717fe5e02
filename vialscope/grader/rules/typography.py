"""Undoing the differences between texts that are only in how they were typed."""

import re
import unicodedata

_SUPERSCRIPT_DIGITS = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_VULGAR_FRACTION = re.compile("(?<=\\d)(?=[¼-¾⅐-⅞])")
_DASH_BEFORE_WORDS = re.compile("—(?=[a-z]{2})")
_SAME_SIGNS = str.maketrans(
    {
        **dict.fromkeys("‐‑‒–—―−", "-"),
        "。": ".",
        **dict.fromkeys("‘’′", "'"),
        **dict.fromkeys("“”", '"'),
        **dict.fromkeys("\u200b\u200c\u200d\ufeff`$", ""),
        **dict.fromkeys("≈∼", "~"),
        "×": "x",
        "⁄": "/",
        "→": "->",
    }
)
# What open models wrap a reply in, where their server leaves it: <|im_end|>, <answer>, <box>.
_MODEL_TAG = re.compile(r"<\|\w{1,30}\|>|</?(?:answer|box)>")
_LOWERED_OR_ITALIC = re.compile(r"_\{(\w{1,20})\}|(?<![\w*])\*(\w[^*\n]{0,80}?)(?<! )\*(?![\w*])")
_LATEX_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathrm|mathbf)\{((?:[^{}]|\{[^{}]{0,40}\}){0,400}+)\}")
_LATEX_FRACTION = re.compile(r"\\d?frac\{(\d{1,9})\}\{(\d{1,9})\}")
_LATEX_SIGNS = {
    r"\times": "x",
    r"\approx": "~",
    r"\sim": "~",
    r"\rightarrow": "->",
    r"\mu ": "μ",
    r"\mu": "μ",
    r"\%": "%",
    "{,}": ",",
    r"\,": " ",
    "\\ ": " ",
    **dict.fromkeys((r"\(", r"\)", r"\[", r"\]", "**"), ""),
}


def without_thinking(text: str) -> str:
    """Some servers leave a model's thinking in its reply. A draft in there is no answer."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def tidy(text: str) -> str:
    """One form for each sign, no tags, emphasis or LaTeX, single spaces, and no full stop at the end."""
    text = _MODEL_TAG.sub("", without_thinking(text))
    text = _DASH_BEFORE_WORDS.sub(" - ", text)
    # Left to NFKC, 10³ would become 103, and 1½ would become 11/2.
    text = _VULGAR_FRACTION.sub(" ", _SUPERSCRIPT_DIGITS.sub(r"^\g<0>", text))
    text = unicodedata.normalize("NFKC", text).translate(_SAME_SIGNS)
    text = _LATEX_FRACTION.sub(r"\1/\2", text)
    text = _LATEX_WRAPPER.sub(r"\1", _LATEX_WRAPPER.sub(r"\1", text))
    for written, meant in _LATEX_SIGNS.items():
        text = text.replace(written, meant)
    text = _LOWERED_OR_ITALIC.sub(r"\1\2", text)
    lines = (" ".join(line.split()) for line in text.splitlines())
    text = "\n".join(line for line in lines if line).removesuffix(".").strip()
    for mark in "\"*_'":
        if len(text) > 2 and text[0] == text[-1] == mark and text.count(mark) == 2:
            text = text[1:-1].strip()
    # The prompt's form has `ANSWER: <the answer>`, and some models keep the brackets.
    return re.sub(r"^<([^<>]+)>$", r"\1", text).removesuffix(".")


def singular(word: str) -> str:
    return re.sub(r"ies$", "y", word).removesuffix("s")
