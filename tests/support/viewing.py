"""The viewer as a real process, and a run with one of everything that a trajectory can hold."""

import asyncio
import io
import signal
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, contextmanager
from unittest import mock

from PIL import Image, ImageOps

from tests.support.crops import plot_of, seeded, textured
from tests.support.runs import building, used
from vialscope.records import Activity, Demonstration, OutputFile, SelfReport, ShownImage, Step, ToolCall
from vialscope.viewer.server import serving
from vialscope.viewer.state.snapshot import ViewOptions

HOSTILE = (
    '</pre></textarea></title>"><script>window.broken=1</script><img src=/planted onerror="window.broken=1">'
    "{{ 7*7 }}\x1b[2J\u202e"
)
ODD_TASK = f"../a b/?x=1&y=#%2F+é\n{HOSTILE}"
ASKED_BOX = (40, 60, 200, 180)
CROPPED_BOX = (380, 220, 560, 400)
PART_OF_CROP = (425, 265, 440, 280)  # too small to be found by itself


@contextmanager
def viewer(*folders):
    """Gives the address that the command printed, and the process."""
    command = [sys.executable, "-m", "vialscope", "view", *map(str, folders), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def viewer_in_process(*folders, **options):
    """Gives its address. It starts much faster than the command, and draws no figures."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    with mock.patch("vialscope.analysis.figures.draw.draw", return_value=[]):
        try:
            starting = stack.enter_async_context(serving(folders, 0, ViewOptions(**options)))
            yield asyncio.run_coroutine_threadsafe(starting, loop).result()
        finally:
            asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def settle(page):
    """Until the styles and scripts are there, and no part of the page is on its way."""
    page.wait_for_load_state()
    page.wait_for_selector("#page:not([data-waiting])", state="attached")


def at(address, path):
    """Another page of the viewer, with the token of its printed address."""
    origin, _, token = address.partition("/?")
    return f"{origin}{path}{'&' if '?' in path else '?'}{token}"


def encoded(image):
    data = io.BytesIO()
    image.save(data, "PNG")
    return data.getvalue()


def eventful_run(folder):
    """a1 and a2 are direct and loop on `cells`; a3 and a4 the same on a task that is hostile throughout."""
    with building(folder) as run:
        images = [textured(1, (320, 240)), textured(2)]
        run.task("cells", images=map(encoded, images), domain="counting", lower=3, upper=5)
        run.task(ODD_TASK, images=["odd"], question=HOSTILE, answer=HOSTILE, domain=HOSTILE, tags=[HOSTILE])
        direct, loop = run.arm("direct"), run.arm("loop")
        run.attempt(direct, "cells", False, steps=True)
        _investigation(run, loop, images[1])
        run.attempt(direct, ODD_TASK, steps=True)
        _hostile_attempt(run, run.arm("loop", name=HOSTILE, label=HOSTILE))
    return folder


def _investigation(run, arm, image):
    attempt = run.planned(arm, "cells")
    started = run.now()
    crop = ImageOps.autocontrast(image.crop(CROPPED_BOX).resize((720, 720), Image.Resampling.LANCZOS))

    def turn(name, arguments, command=None, thread="main", usage=None, **result):
        call = run.call("solver", attempt, usage or used(), retry=int(usage is not None))
        tool = ToolCall(id="c", name=name, arguments=arguments, command=command)
        run.steps(
            attempt,
            Step(kind="reply", thread=thread, reasoning="Closer.", tool_calls=[tool], call_id=call.id),
            Step(kind="tool_result", thread=thread, tool_call_id="c", seconds=0.25, **result),
        )

    def view(image, path, **fields):
        shown = ShownImage(rendered=run.stored_image(encoded(image)), path=path, **fields)
        turn("view_image", f'{{"path": "{path}"}}', images=[shown])

    run.steps(attempt, Step(kind="user", text="How many cells?"))
    view(image.resize((320, 240)), "image_2.png", task_image=1, resized_from=image.size)
    view(image.crop(ASKED_BOX), "image_2.png", task_image=1, box=ASKED_BOX)
    run.call("solver", attempt, used(0, 0), outcome="rate_limited", error="Slow down.")
    turn("bash", "{}", "python3 crop.py", usage=used(2000, 50), text="No such file", failed=True, exit_code=2)
    view(crop, "/task/crop.png")
    view(crop.crop((180, 180, 240, 240)), "/task/crop.png", box=(180, 180, 240, 240))
    run.call("solver", attempt, None)
    view(plot_of(image, seeded(0)), "plot.png")
    turn("bash", "{}", "seq 40", thread="subagent 1", text="\n".join(map(str, range(1, 41))))
    run.steps(
        attempt,
        Step(kind="refusal", text="The request asked for web search."),
        Step(kind="note", text="The program compacted the conversation."),
        Step(kind="answer", text="REASONING: I counted.\nANSWER: 4"),
    )
    example = run.tasks["cells"].without_answer().replace(text="How many in this one?")
    example = example.replace(
        images=[example.images[0].replace(rendered=run.stored_image(encoded(textured(3, (320, 240)))))]
    )
    run.store.update_attempt(
        attempt.replace(
            status="answered",
            detail="",
            candidate="4",
            confidence=4,
            started_at=started,
            ended_at=run.now(),
            activity=Activity(turns=7),
            files=[_left(run, "crop.png", encoded(crop)), OutputFile(path="huge.npy", size=9**9, blob=None)],
            self_report=SelfReport(input_tokens=7000),
            demonstration=Demonstration(task_id="example", question=example, answer="17", similarity=0.8125),
        )
    )
    run.verdict("cells", "4", False, judge="openai/second-judge", reasoning="I read it as five.")
    run.verdict("cells", "4", True)


def _hostile_attempt(run, arm):
    page = f"<html><body>{HOSTILE}</body></html>".encode()
    drawing = b'<svg xmlns="http://www.w3.org/2000/svg"><script>window.broken=1</script></svg>'
    files = [_left(run, f"{HOSTILE}.html", page), _left(run, "drawing.svg", drawing)]
    attempt = run.attempt(
        arm, ODD_TASK, False, candidate=f"{HOSTILE}!", files=files, verdict={"reasoning": HOSTILE}, price=None
    )
    tool = ToolCall(id=HOSTILE, name=HOSTILE, arguments=HOSTILE)
    disguised = run.tasks[ODD_TASK].images[0].rendered.replace(blob=files[1].blob, mime="image/svg+xml")
    run.steps(
        attempt,
        Step(kind="reply", thread=HOSTILE, text=HOSTILE, reasoning=HOSTILE, tool_calls=[tool]),
        Step(kind="tool_result", text=HOSTILE, images=[ShownImage(rendered=disguised, path=HOSTILE)]),
        Step(kind="answer", text=HOSTILE),
    )
    run.label(attempt, "FABRICATED_FINDING", reason=HOSTILE)


def _left(run, path, data):
    return OutputFile(path=path, size=len(data), blob=run.store.blobs.put(data))


def scripted_attempt(run, arm, task, right, *turns, **fields):
    """Each turn is a box to view, a command with its output, or a step. A last reply follows them."""
    attempt = run.attempt(arm, task, right, usages=[used()] * (len(turns) + 1), **fields)
    original = run.tasks[task].images[0].rendered
    run.steps(attempt, Step(kind="user", text=run.tasks[task].question))
    for turn, call in zip([*turns, None], list(run.store.calls(attempt.id)), strict=True):
        reply = Step(kind="reply", text=f"A remark of {attempt.id}.", call_id=call.id)
        if turn is None or isinstance(turn, Step):
            run.steps(attempt, reply, *filter(None, [turn]))
            continue
        if len(turn) == 4:
            crop = Image.open(io.BytesIO(run.store.blobs.get(original.blob))).crop(turn)
            shown = ShownImage(
                rendered=run.stored_image(encoded(crop)), path="image.png", task_image=0, box=turn
            )
            tool = ToolCall(id="c", name="view_image", arguments=f'{{"box": {list(turn)}}}')
            result = Step(kind="tool_result", tool_call_id="c", images=[shown])
        else:
            tool = ToolCall(id="c", name="bash", arguments="{}", command=turn[0])
            result = Step(kind="tool_result", tool_call_id="c", text=turn[1])
        run.steps(attempt, reply.replace(tool_calls=[tool]), result)
    return attempt
