"""The workloads as an Inspect AI task. As a program, it prints how many of a log's samples were right."""

import asyncio
import base64
import io
import json
import os
import sys
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log_sample_summaries
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText, get_model
from inspect_ai.scorer import CORRECT, model_graded_qa
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash, tool
from inspect_ai.util import sandbox
from PIL import Image

BRIEF = json.loads(Path(os.environ["BRIEF"]).read_text())


@solver
def read_answer():
    async def solve(state, generate):
        state.output.completion = await sandbox().read_file("answer.txt")
        return state

    return solve


@tool
def view_image():
    async def execute(path: str, box: list[int] | None = None):
        """Look at an image file, or at one part of it.

        Args:
            path: The file.
            box: The part to see: [x1, y1, x2, y2] in pixels. Leave out to see it all.
        """
        data = await sandbox().read_file(path, text=False)
        if box:
            data = await asyncio.to_thread(cropped, data, box)
        return ContentImage(image=f"data:image/png;base64,{base64.b64encode(data).decode()}")

    return execute


def cropped(data, box):
    Image.open(io.BytesIO(data)).crop(box).save(saved := io.BytesIO(), "PNG", compress_level=1)
    return saved.getvalue()


def direct_sample(row):
    parts = [ContentImage(image=row["image"]), ContentText(text=BRIEF["direct_prompt"])]
    messages = [ChatMessageSystem(content=BRIEF["system"]), ChatMessageUser(content=parts)]
    return Sample(messages, target=row["answer"], id=row["id"])


def agent_sample(row):
    return Sample(
        BRIEF["agent_prompt"], target=row["answer"], id=row["id"], files={"image.png": row["image"]}
    )


@task
def workload():
    rules = BRIEF["judge_system"].replace("{", "{{").replace("}", "}}")
    judge = model_graded_qa(
        template=f"{rules}\n\n{BRIEF['judge_prompt']}", model=get_model(BRIEF["judge"], responses_api=False)
    )
    if BRIEF["agent"] == "direct":
        return Task([direct_sample(row) for row in BRIEF["tasks"]], solver=generate(), scorer=judge)
    return Task(
        [agent_sample(row) for row in BRIEF["tasks"]],
        solver=[use_tools(bash(), view_image()), generate(), read_answer()],
        scorer=judge,
        sandbox=("docker", "compose.yaml"),
    )


if __name__ == "__main__":
    samples = read_eval_log_sample_summaries(sys.argv[1])
    print(sum(score.value == CORRECT for sample in samples for score in (sample.scores or {}).values()))
