"""Small tasks and stored runs for the grader's and the variants' tests."""

import io
import json
import re

import numpy as np
from PIL import Image

from tests.support.properties import repeatable
from tests.support.provider.script import Say
from vialscope.grader.scoring import score
from vialscope.records import Activity, Arm, Task
from vialscope.store.images import store_pages

seeded = repeatable(max_examples=60)


def a_task(answer="4", question="How many platelets?", **fields):
    return Task(**{"id": "t1", "images": (), **fields}, question=question, answer=answer)


def a_field(seed, size=(192, 144)):
    """Blotches under the same uneven lamp: alike to the eye, and different for each seed."""
    coarse = np.random.default_rng(seed).normal(0, 25, (size[1] // 8, size[0] // 8)).astype(np.float32)
    blotches = np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))
    lamp = np.linspace(60, 200, size[0])
    return Image.fromarray((lamp + blotches).clip(0, 255).astype(np.uint8)).convert("RGB")


def stored(blobs, image, form="PNG", **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return store_pages(file.getvalue(), blobs, "image")


def add_attempt(store, task, candidate, *, arm="m:direct", steps=(), **fields):
    """The arm's next rollout on the task, ended."""
    if task.id not in store.tasks():
        store.add_task(task)
    if arm not in store.arms():
        agent, _, variant = arm.partition(":")[2].partition("+")
        store.add_arm(Arm(name=arm, model="m", label="m", agent=agent, variant=variant or "base"))
    rollout = 1 + sum((one.arm, one.task_id) == (arm, task.id) for one in store.attempts())
    status = "no_answer" if candidate is None else "answered"
    ending = {"status": status, "detail": "", "activity": Activity(turns=1), **fields}
    attempt = store.add_attempt(arm, task.id, rollout).replace(candidate=candidate, started_at=1, **ending)
    store.update_attempt(attempt)
    for step in steps:
        store.add_step(attempt.id, step)
    return attempt


def tagged(request, tag):
    found = re.search(rf"<{tag}>\n(.*?)\n</{tag}>", request.texts[-1], re.S)
    return found and found[1]


def ruling(equivalent, reasoning="By the rule on numbers."):
    return Say(json.dumps({"explanation": reasoning, "equivalent": equivalent}))


def literal_judge(request):
    return ruling(tagged(request, "candidate") == tagged(request, "reference"))


CROPS = ("Rice", "Wheat", "Maize", "Barley")


def picked(reply, choices=CROPS):
    verdict = score(a_task(choices[1], kind="choice", choices=choices), reply)
    assert verdict.valid is (verdict.reading is not None)
    assert verdict.correct is (verdict.reading == choices[1])
    return verdict.reading


def counted(reply, answer="11", **fields):
    return score(a_task(answer, kind="count", **fields), reply)


def located(reply, answer="[10, 20, 110, 120]"):
    return score(a_task(answer, kind="box"), reply)
