"""From an attempt's steps to its `Behaviour`. docs/debugging.md defines each part."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Literal

from vialscope.analysis.behaviour.code import ScriptTracker, code_that_saved, makes_a_crop, runs_ocr
from vialscope.analysis.behaviour.evidence import area_of
from vialscope.analysis.locating.views import (
    CropSearch,
    Placement,
    ShownView,
    originals_of,
    shown_views,
    whole_of,
)
from vialscope.errors import InputError
from vialscope.grader.extraction import extract
from vialscope.grader.scoring import score
from vialscope.records import Arm, Attempt, Behaviour, Result, RunData, Step, StoredImage, Task
from vialscope.store.blobs import Blobs
from vialscope.store.store import Store

_MAX_SCRIPT_BYTES = 100_000
_NEARLY_WHOLE = 0.9  # of an image's area
# Python prints no heading for a script that it can't compile. Some programs escape a command's output.
_SYNTAX_ERROR = re.compile(
    r"\^ *(?:\n|\\n)(?:Syntax|Indentation|Tab)Error: |(?:\n|\\n)(?:Indentation|Tab)Error: "
)


def with_behaviours(store: Store, run: RunData) -> RunData:
    """An attempt of format 1, or one that has not ended, has none on record, so its steps are read."""

    def observed(result: Result) -> Result:
        attempt = result.attempt
        if attempt.behaviour or attempt.started_at is None or not (steps := store.steps(attempt.id)):
            return result
        behaviour = observe(attempt, run.tasks[attempt.task_id], run.arms[attempt.arm], steps, store.blobs)
        return replace(result, attempt=attempt.model_copy(update={"behaviour": behaviour}))

    return replace(run, results=list(map(observed, run.results)))


def observe(
    attempt: Attempt,
    task: Task,
    arm: Arm,
    steps: Sequence[Step],
    blobs: Blobs,
    found: Mapping[CropSearch, Placement | None] | None = None,
) -> Behaviour:
    """`found` has the places of the images that the agent made. Without it they are judged by its code."""
    scripts = ScriptTracker(partial(_left_file, attempt, blobs))
    ran = [
        (number, code)
        for number, step in enumerate(steps, 1)
        for call in step.tool_calls
        if (code := scripts.code_run_by(call))
    ]
    originals = [image.rendered for image in originals_of(attempt, task)]
    zooms, regions, unplaced = [], [], 0
    search: Literal["done", "possible", "needed"] = "done"
    for view in shown_views(attempt, task, steps):
        place = (found or {}).get(view.place) if isinstance(view.place, CropSearch) else view.place
        if place:
            is_zoom = area_of(place.box) < _NEARLY_WHOLE * area_of(whole_of(originals[place.image]))
            regions += [place.box] if is_zoom and place.image == 0 else []
        else:
            earlier_code = [code for number, code in ran if number < view.step]
            saving_code = code_that_saved(view.shown.path, earlier_code)
            is_zoom = _seems_a_zoom(view, saving_code, originals)
            unplaced += is_zoom or found is None
            if found is None and search != "needed":
                search = "needed" if saving_code is None and view.shown.box is None else "possible"
        zooms += [view.step] if is_zoom else []
    return Behaviour(
        zooms=tuple(zooms) if arm.has_tools else (),
        ocr_commands=tuple(number for number, code in ran if runs_ocr(code)),
        tracebacks=tuple(number for number, step in enumerate(steps, 1) if _has_traceback(step)),
        answers=_changed_answers(attempt, task, arm, steps) if arm.has_tools else (),
        regions=tuple(dict.fromkeys(regions)),
        unplaced_images=unplaced if arm.has_tools else 0,
        search=search if arm.has_tools else "done",
    )


def _seems_a_zoom(view: ShownView, saving_code: str | None, originals: Sequence[StoredImage]) -> bool:
    shown = view.shown
    sizes = {(image.width, image.height) for image in originals}
    if shown.box and (shown.box[:2] != (0, 0) or shown.box[2:] not in sizes):
        return True
    of_full_size = (shown.resized_from or (shown.rendered.width, shown.rendered.height)) in sizes
    return not of_full_size if saving_code is None else makes_a_crop(saving_code, of_full_size=of_full_size)


def _has_traceback(step: Step) -> bool:
    return step.kind == "tool_result" and (
        "Traceback (most recent call last)" in step.text
        or ("Error: " in step.text and _SYNTAX_ERROR.search(step.text) is not None)
    )


def _left_file(attempt: Attempt, blobs: Blobs, name: str) -> str:
    for file in attempt.files:
        if file.blob and file.size <= _MAX_SCRIPT_BYTES and PurePosixPath(file.path).name == name:
            with suppress(InputError):
                return blobs.get(file.blob).decode(errors="replace")
    return ""


def _changed_answers(
    attempt: Attempt, task: Task, arm: Arm, steps: Sequence[Step]
) -> tuple[tuple[int, str], ...]:
    """The same answer in other words, or with another explanation, is no change."""
    answers: list[tuple[int, str]] = []
    for number, candidate in _candidates(task, arm, steps):
        if not answers or not _same_answer(task, answers[-1][1], candidate):
            answers.append((number, candidate))
    is_withdrawn = attempt.candidate is None and attempt.status != "error"
    return tuple(answers) if len(answers) > 1 or is_withdrawn else ()


def _candidates(task: Task, arm: Arm, steps: Sequence[Step]) -> Iterator[tuple[int, str]]:
    """From answer.txt or, of an agent that has no files, from the replies that state one."""
    has_file = "bash" in _tools_of(arm) or any(step.kind == "answer" for step in steps)
    for number, step in enumerate(steps, 1):
        if step.kind == ("answer" if has_file else "reply") and not step.failed:
            is_remark = bool(step.tool_calls)  # beside a call
            given = extract(
                step.text, task.without_answer(), confidence=arm.confidence, needs_marker=is_remark
            )
            if given.candidate is not None:
                yield number, given.candidate


def _tools_of(arm: Arm) -> Sequence[object]:
    tools = arm.setup.get("tools")
    return tools if isinstance(tools, list) else ["bash"]


def _same_answer(task: Task, one: str, other: str) -> bool:
    if one.casefold().rstrip(". ").split() == other.casefold().rstrip(". ").split():
        return True
    if task.kind == "open":
        as_reference = task.model_copy(
            update={"answer": one, "other_answers": (), "lower": None, "upper": None}
        )
        return score(as_reference, other).correct and score(as_reference.replace(answer=other), one).correct
    reading = score(task, one).reading
    return reading is not None and reading == score(task, other).reading
