"""The reference and the answers of a `box` task, to be drawn on its first image."""

from collections.abc import Iterable
from dataclasses import dataclass

from vialscope.grader.rules.box import Box, read_box
from vialscope.records import Result, Task


@dataclass(frozen=True)
class DrawnBox:
    box: Box
    name: str  # "reference", or what the page calls the attempt
    iou: float | None = None


def answer_boxes(task: Task, results: Iterable[tuple[str, Result]]) -> list[DrawnBox]:
    """An attempt that was shown other images is left out. The reference comes last, so that it is on top."""
    if task.kind != "box":
        return []
    drawn = [
        DrawnBox(box, name, verdict.iou)
        for name, result in results
        if result.attempt.other_images is None
        and (verdict := result.verdict)
        and (box := read_box(verdict.reading or ""))
    ]
    reference = read_box(task.answer)
    return [*drawn, *([DrawnBox(reference, "reference")] if reference else [])]
