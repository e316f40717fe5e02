"""The work that every runner is given."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from benchmarks.measuring import CACHE
from vialscope.records import RULES

MODEL, JUDGE = "openai/gpt-5.2", "openai/gpt-5.4-mini"  # these take tools on OpenAI's chat route
QUESTION = "How many pixels wide is the image?"
LARGE_IMAGE = (3000, 2000)
WIDTH_STEP = 8  # wide enough for a width to be told from a scaled copy


@dataclass(frozen=True)
class Workload:
    agent: str  # "direct" or "loop"
    tasks: int
    rollouts: int
    at_once: int
    judge: str = JUDGE
    size: tuple[int, int] = (640, 480)
    turns: int = 5  # of `loop`: four commands and a last word, with any further turns before the answer
    crop: tuple[int, int] = (800, 600)
    crop_every: int = 2  # of the further turns; the others run a quick command

    @property
    def attempts(self):
        return self.tasks * self.rollouts

    @property
    def calls(self):
        return self.attempts * ((1 if self.agent == "direct" else self.turns) + (self.judge != RULES))

    @property
    def crop_turns(self):
        """Turn 3 looks at the whole image."""
        return range(4, self.turns - 2, self.crop_every)


def tasks_of(workload: Workload) -> Path:
    """Distinct images, each of which has its width for its answer. They are drawn once, and kept.

    They are grey but for one pixel, so they are scaled as colour images are. A PNG of 640 × 480 takes
    170 kB, and one of 3000 × 2000 takes 3 MB.
    """
    width, height = workload.size
    file = CACHE / f"images-{width}x{height}" / f"tasks-{workload.tasks}.jsonl"
    if file.exists():
        return file
    file.parent.mkdir(parents=True, exist_ok=True)
    grain = np.random.default_rng(0).integers(0, 256, (height, width + 2 * WIDTH_STEP), dtype=np.uint8)
    field = Image.fromarray(grain).filter(ImageFilter.GaussianBlur(3)).convert("RGB")
    lines = []
    for number in range(workload.tasks):
        answer, path = width + number % 3 * WIDTH_STEP, file.with_name(f"{number}.png")
        if not path.exists():
            # Shifted, so that the crops differ from task to task too.
            image = ImageChops.offset(field, 7 * number, 3 * number).crop((0, 0, answer, height))
            image.putpixel((0, 0), tuple(number.to_bytes(3)))
            image.save(unfinished := path.with_suffix(".part"), "PNG", compress_level=1)
            unfinished.rename(path)
        lines.append({"id": f"t{number}", "image": path.name, "question": QUESTION, "answer": str(answer)})
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file
