"""Times `find` on a run of 10,000 attempts, start-up included.

python -m benchmarks.find [FOLDER]

With a folder, the run is kept there and reused.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.large_run import REPEATS, timed
from tests.support.runs import building, used
from vialscope.analysis.behaviour.observing import observe
from vialscope.records import ShownImage, Step, ToolCall
from vialscope.store.folder import open_run

TASKS, ROLLOUTS = 1667, 3
QUERIES = [
    ("--did", "zoom", "--wrong"),
    ("--did", "right-to-wrong"),
    ("--text", "saturated"),
    ("--text", r"saturated|smear(ed|ing)|\d+ kDa", "--format", "jsonl"),
    ("--text", "lane"),
]
WORDS = [
    "the",
    "band",
    "in",
    "lane",
    "is",
    "faint",
    "so",
    "I",
    "will",
    "measure",
    "its",
    "intensity",
    "against",
    "a",
    "ladder",
    "and",
    "crop",
    "that",
    "region",
    "to",
    "look",
    "closer",
    "at",
    "background",
    "before",
    "counting",
    "each",
    "peak",
    "again",
    "with",
    "another",
    "threshold",
]
SCRIPT = """python3 - <<'EOF'
import numpy as np
from PIL import Image
from scipy import ndimage, signal
image = Image.open("image.png").convert("L")
pixels = 255 - np.asarray(image, float)
for left in range({0}, image.width - 40, 80):
    profile = ndimage.gaussian_filter1d(pixels[:, left : left + 40].mean(1), 2)
    peaks, found = signal.find_peaks(profile, prominence={1})
    print(left, peaks, found["prominences"].round(1))
image.crop(({0}, {1}, 400, 300)).resize((1200, 900)).save("crop.png")
EOF"""


def prose(chance, words):
    return " ".join(chance.choices(WORDS, k=words)) + " It is saturated." * (chance.random() < 0.005)


def steps_of(chance, task, turns, candidate):
    image = task.images[0].rendered
    yield Step(kind="user", text=prose(chance, 220))
    for turn in range(turns - 1):
        if turn % 2:
            command = SCRIPT.format(chance.randrange(99), chance.randrange(30))
            call = ToolCall(id="c", name="bash", arguments=json.dumps({"command": command}), command=command)
            result = {"text": "\n".join(str(chance.sample(range(999), 9)) for _ in range(12))}
        else:
            box = (0, 0, 8, 8) if chance.random() < 0.3 else None
            call = ToolCall(
                id="c", name="view_image", arguments=json.dumps({"path": "image.png", "box": box})
            )
            shown = ShownImage(rendered=image, task_image=0, box=box)
            result = {"text": "image.png is 1600x1200 pixels.", "images": [shown]}
        yield Step(kind="reply", reasoning=prose(chance, 70), text=prose(chance, 15), tool_calls=[call])
        yield Step(kind="tool_result", tool_call_id="c", **result)
    for answer in [task.answer] * (chance.random() < 0.1) + [candidate] if turns > 1 else []:
        yield Step(kind="answer", text=f"EXPLANATION: {prose(chance, 50)}\nANSWER: {answer}")
    yield Step(kind="reply", reasoning=prose(chance, 70), text=f"ANSWER: {candidate}")


def build(folder):
    chance = random.Random(0)
    with building(folder) as run:
        arms = run.arm("direct"), run.arm("loop")
        for number in range(TASKS):
            task = run.tasks[run.task(f"task-{number}")]
            for arm in arms * ROLLOUTS:
                turns = 1 if arm == arms[0] else 2 + int(chance.lognormvariate(1.8, 0.7))
                attempt = run.attempt(arm, task.id, chance.random() < 0.4, usages=[used()] * turns)
                steps = list(steps_of(chance, task, turns, attempt.candidate))
                run.steps(attempt, *steps)
                behaviour = observe(attempt, task, run.arms[arm], steps, run.store.blobs)
                run.store.update_attempt(attempt.replace(behaviour=behaviour))


def main(folder):
    run = folder / "find"
    if not run.exists():
        build(run)
    with open_run(run) as store:
        steps, size = store.query("SELECT count(*), sum(length(record)) FROM steps").fetchone()
    print(f"{2 * TASKS * ROLLOUTS:,} attempts, {steps:,} steps, {size / 1e6:.0f} MB: median of {REPEATS}")
    for query in QUERIES:
        wall, cpu = sorted(timed(("find", *query), run) for _ in range(REPEATS))[REPEATS // 2]
        print(f"  {' '.join(query):56} {wall:5.2f} s, {cpu:5.2f} s of CPU", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
