"""Generated tasks as a model gets them: a question and a decoded image file."""

import io
import json
import os
import re
import subprocess
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from tests.support.needs import need_program
from vialscope.authoring.generate.domains import DOMAINS
from vialscope.authoring.generate.plan import Recipe
from vialscope.authoring.generate.write import make_task

DIFFICULTIES = ("easy", "medium", "hard")
# Raise this to check more images, and all 200 answers of each kind, after changing a generator.
SEEDS = range(int(os.environ.get("VIALSCOPE_TEST_GENERATOR_SEEDS", "1")))
CASES = [(difficulty, seed) for difficulty in DIFFICULTIES for seed in SEEDS]


@dataclass
class Seen:
    question: str
    image: Image.Image
    task: dict
    recipe: Recipe

    @property
    def pixels(self):
        return np.asarray(self.image, float)

    def stated(self, pattern):
        return re.search(pattern, self.question)[1]

    def check_number(self, value, share_of_range=1.0):
        answer = float(self.task["answer"])
        slack = share_of_range * (self.task.get("upper", answer) - answer)
        assert abs(value - answer) <= slack, f"measured {value}, but the answer is {answer}"

    def check_set(self, members):
        assert sorted(map(str, members)) == sorted(self.task["answer"].split(", ")), self.task


def recipe_for(domain_name, kind_name, difficulty, seed):
    domain = next(domain for domain in DOMAINS if domain.name == domain_name)
    return Recipe("task", domain, kind_name, difficulty, seed, 1)


def see(domain_name, kind_name, difficulty, seed):
    recipe = recipe_for(domain_name, kind_name, difficulty, seed)
    finished = make_task(recipe)
    task = json.loads(finished.line)
    return Seen(task["question"], Image.open(io.BytesIO(finished.image)), task, recipe)


def read_lines(image, boxes, form):
    """OCR each box as one line. A reading that lacks the expected form is tried again at another size."""
    readings = dict.fromkeys(boxes, "")
    for zoom in (2, 3, 1.5, 4, 1):
        unread = [box for box in boxes if not re.fullmatch(form, readings[box])]
        if unread:
            crops = [ImageOps.autocontrast(image.crop(box).convert("L")) for box in unread]
            pages = [ImageOps.expand(ImageOps.scale(crop, zoom), 20, "white") for crop in crops]
            readings.update(zip(unread, _tesseract(pages), strict=False))
    assert all(re.fullmatch(form, reading) for reading in readings.values()), readings
    return list(readings.values())


def _tesseract(pages):
    need_program("tesseract")
    file = io.BytesIO()
    pages[0].save(file, "TIFF", save_all=True, append_images=pages[1:])
    command = ["tesseract", "-", "-", "--psm", "7"]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    output = subprocess.run(command, input=file.getvalue(), capture_output=True, check=True, env=environment)
    return [page.strip() for page in output.stdout.decode().split("\f")]
