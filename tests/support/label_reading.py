"""Sampling generated problems, and reading their labels back from the pixels."""

import os
import re
import subprocess
from difflib import get_close_matches
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image

from tests.support.needs import need_program

DIFFICULTIES = ("easy", "medium", "hard")


@cache
def problems(kinds, name, difficulty, count):
    kind = next(kind for kind in kinds if kind.name == name)
    salt = [kinds.index(kind), DIFFICULTIES.index(difficulty)]
    return [kind.sample(np.random.default_rng([seed, *salt]), difficulty) for seed in range(count)]


def members(answer):
    listed = answer.split(", ")
    assert len(set(listed)) == len(listed)
    return set(listed)


def read_lines(crops, allowed=""):
    """One line of text from each crop, in a single run of tesseract."""
    need_program("tesseract")
    row = max(crop.height for crop in crops) + 14
    sheet = Image.new("L", (max(crop.width for crop in crops) + 20, row * len(crops) + 10), 255)
    for index, crop in enumerate(crops):
        # The brightest channel, brightened, so that a pastel background turns white.
        grey = Image.fromarray(np.asarray(crop).max(axis=2)).point(lambda level: min(255, level * 9 // 8))
        sheet.paste(grey, (10, 10 + row * index))
    encoded = BytesIO()
    sheet.resize((sheet.width * 2, sheet.height * 2), Image.Resampling.LANCZOS).save(encoded, "bmp")
    text = subprocess.run(
        ["tesseract", "stdin", "stdout", "--psm", "6", "-c", f"tessedit_char_whitelist={allowed}"],
        input=encoded.getvalue(),
        capture_output=True,
        check=True,
        env={**os.environ, "OMP_THREAD_LIMIT": "1"},
    ).stdout.decode()
    lines = re.findall(r"\S.*", text)
    assert len(lines) == len(crops), lines
    return lines


def nearest_word(read, vocabulary):
    """Forgive OCR a wrong letter, as a reader who knows the names would."""
    return get_close_matches(read, vocabulary, 1, 0.3)[0]
