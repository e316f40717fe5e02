"""The model and the judge of the speed benchmarks. An answer is right only where every step really ran."""

import functools
import itertools
import json
import os
import re

from benchmarks.workload import WIDTH_STEP, Workload
from tests.support.provider.script import Say
from tests.support.study import bash, view
from vialscope.records import RULES

OPEN = "from PIL import Image; "
COMMANDS = (
    "ls",
    f"python3 -c \"{OPEN}im = Image.open('image.png'); im.crop((0, 0, im.width, 64)).save('crop.png')\"",
    f"python3 -c \"{OPEN}import numpy; print(numpy.asarray(Image.open('crop.png')).shape[1])\"",
    "echo 'ANSWER: {answer}' > answer.txt",
)
GIVE_UP = Say("Something went wrong.")
# vialscope judges equal answers to a task once, so each answer is worded differently.
_readings = itertools.count(1)


@functools.cache
def _workload():
    return Workload(**json.loads(os.environ["WORKLOAD"]))


def script(request):
    """For the provider's own process, which is told the workload in a variable."""
    return reply_to(request, _workload())


def reply_to(request, work):
    if found := re.search(r"<reference>\n(\d+)\n.*<candidate>\n(.*)\n</candidate>", request.texts[-1], re.S):
        return _verdict(request, equivalent=f"{found[1]} pixels" in found[2])
    if request.wants_json:  # the judge's trial
        return _verdict(request, equivalent=True)
    if request.tools:
        return _next_step(request, work)
    image = request.images[-1]
    width = round(image.width * work.size[1] / image.height / WIDTH_STEP) * WIDTH_STEP
    return Say(f"I measured it.\nANSWER: {_worded(width, work)}")


def _next_step(request, work):
    turn, outputs = request.turn, [result.text.strip() for result in request.tool_results]
    if outputs and "image.png" not in outputs[0]:
        return GIVE_UP
    if turn - 1 in work.crop_turns and not _shows(request.images[-1:], _box(turn - 1, work)):
        return GIVE_UP
    if turn < 3:
        return bash(COMMANDS[turn])
    if turn == work.turns - 2:
        return bash(COMMANDS[3].format(answer=_worded(outputs[2], work)))
    if turn == work.turns - 1:
        return Say("Done.")
    if turn in work.crop_turns:
        return view(box=_box(turn, work))
    return view() if turn == 3 else bash("wc -c crop.png")


def _box(turn, work):
    """Each crop is in another place, and of another shape than the last."""
    width, height = work.crop[0] - work.crop_turns.index(turn) % 2 * 32, work.crop[1]
    left, top = turn * 37 % (work.size[0] - width), turn * 23 % (work.size[1] - height)
    return [left, top, left + width, top + height]


def _shows(images, box):
    shape = (box[2] - box[0]) / (box[3] - box[1])
    return any(abs(image.width / image.height - shape) < 0.01 for image in images)


def _worded(width, work):
    return width if work.judge == RULES else f"{width} pixels, on reading {next(_readings)}"


def _verdict(request, *, equivalent):
    if request.wants_json:
        return Say(json.dumps({"explanation": "By the rule on numbers.", "equivalent": equivalent}))
    return Say(f"By the rule on numbers.\nGRADE: {'C' if equivalent else 'I'}")  # as Inspect asks
