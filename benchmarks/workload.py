"""The work that every contender is given: the same images, prompts, tools and models."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.scripted_model import COMMANDS, QUESTION
from vialscope.agents.tools import TOOLS
from vialscope.agents.wording import Wording
from vialscope.grader.decisions import schema_of
from vialscope.models.history import declarations_of
from vialscope.prompts import Prompts
from vialscope.records import RULES, Question

MODEL, JUDGE = "openai/gpt-5", "openai/gpt-5-mini"


@dataclass(frozen=True)
class Workload:
    agent: str  # "direct" or "loop"
    tasks: int
    rollouts: int
    at_once: int
    judge: str = JUDGE

    @property
    def attempts(self):
        return self.tasks * self.rollouts

    @property
    def calls(self):
        turns = 1 if self.agent == "direct" else len(COMMANDS) + 1
        return self.attempts * (turns + (self.judge != RULES))


def write_tasks(folder: Path, count: int, size=(640, 480)) -> Path:
    """Distinct pictures, each of which has its width for its answer. A PNG of 640 × 480 takes 170 kB."""
    folder.mkdir(parents=True)
    width, height = size
    grain = np.random.default_rng(0).integers(0, 256, (height, width + 16), dtype=np.uint8)
    field = Image.fromarray(grain).filter(ImageFilter.GaussianBlur(3)).convert("RGB")
    with (folder / "tasks.jsonl").open("w") as lines:
        for number in range(count):
            image = field.crop((0, 0, width + number % 16, height))
            image.putpixel((0, 0), tuple(number.to_bytes(3)))
            image.save(folder / f"{number}.png", compress_level=1)
            task = {"id": f"t{number}", "image": f"{number}.png", "question": QUESTION}
            print(json.dumps(task | {"answer": str(image.width)}), file=lines)
    return folder / "tasks.jsonl"


def write_brief(folder: Path, workload: Workload, tasks: Path, image: str | None) -> Path:
    """All that the programs in `programs/` need to know, since the peers' Pythons have no vialscope."""
    prompts = Prompts()
    wording, question = Wording(prompts), Question(text=QUESTION, images=())
    paths = {"task_dir": "/tmp", "answer_file": "/tmp/answer.txt", "images": ["/tmp/image.png"]}
    schema = schema_of(reasoning={"type": "string"}, equivalent={"type": "boolean"})
    case = {"question": QUESTION, "reference": "{criterion}", "candidate": "{answer}", "accepted_range": ""}
    rows = map(json.loads, tasks.read_text().splitlines())
    brief = {
        "agent": workload.agent,
        "rollouts": workload.rollouts,
        "at_once": workload.at_once,
        "tasks": [row | {"image": str(tasks.with_name(row["image"]))} for row in rows],
        "sandbox_image": image,
        "commands": COMMANDS,
        "model": MODEL,
        "system": wording.system(),
        "direct_prompt": wording.direct(question),
        "agent_prompt": wording.with_tools(question, **paths, originals=(), demonstration=""),
        "tools": declarations_of(TOOLS),
        "judge": workload.judge,
        "judge_system": prompts.render("judge_system", with_images=False),
        "judge_prompt": prompts.render("judge", **case),
        "judge_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": schema, "strict": True},
        },
    }
    (folder / "brief.json").write_text(json.dumps(brief))
    return folder / "brief.json"
