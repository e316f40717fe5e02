"""The model and the judge of the speed benchmarks. An answer is right only where every step really ran."""

import itertools
import re

from tests.support.provider.script import Say
from tests.support.study import bash, judge

QUESTION = "How many pixels wide is the image?"
OPEN = "from PIL import Image; "
COMMANDS = (
    "ls",
    f"python3 -c \"{OPEN}im = Image.open('image.png'); im.crop((0, 0, im.width, 64)).save('crop.png')\"",
    f"python3 -c \"{OPEN}import numpy; print(numpy.asarray(Image.open('crop.png')).shape[1])\"",
    "echo 'ANSWER: {answer}' > answer.txt",
)
# vialscope judges equal answers to a task once, so each answer is worded differently.
_readings = itertools.count(1)


def script(request):
    if found := re.search(r"<reference>\n(\d+)\n.*<candidate>\n(.*)\n</candidate>", request.texts[-1], re.S):
        return _verdict(request, equivalent=f"{found[1]} pixels" in found[2])
    if request.wants_json:
        return judge(request)
    if not request.tools:
        return Say(f"REASONING: I measured it.\nANSWER: {_worded(request.images[-1].width)}")
    outputs = [result.text.strip() for result in request.tool_results]
    if request.turn >= len(COMMANDS) or (outputs and "image.png" not in outputs[0]):
        return Say("Done.")
    command = COMMANDS[request.turn]
    return bash(command.format(answer=_worded(outputs[-1])) if outputs else command)


def for_the_rules(request):
    return Say(f"REASONING: I measured it.\nANSWER: {request.images[-1].width}")


def _worded(width):
    return f"{width} pixels, on reading {next(_readings)}"


def _verdict(request, *, equivalent):
    if request.wants_json:
        return Say(f'{{"reasoning": "By the rule on numbers.", "equivalent": {str(equivalent).lower()}}}')
    return Say(f"By the rule on numbers.\nGRADE: {'C' if equivalent else 'I'}")  # as Inspect asks
