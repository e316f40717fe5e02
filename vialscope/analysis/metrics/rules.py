"""The PlantMicro metrics, for the kinds that rules score: choice, count and box."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from statistics import fmean

from vialscope.analysis.statistics import paired_test
from vialscope.analysis.study import TaskResults
from vialscope.grader.rules.box import CORRECT_FROM_IOU, Box, read_grid_box
from vialscope.grader.rules.open_answers import within_range
from vialscope.records import Record, Result

_LARGEST_ERROR = 10**150  # a model can write a count whose square no float holds
_CLEAR_GAIN_IN_IOU = 0.1


class ChoiceScores(Record):
    tasks: int
    micro: float
    macro_category: float
    macro_class: float
    by_category: dict[str, float]


class ChoiceBaselines(Record):
    chance: ChoiceScores
    most_frequent: ChoiceScores


class CountScores(Record):
    attempts: int
    failures: int  # gave no readable count, so they are wrong, and outside MAE and RMSE
    accuracy: float
    mae: float | None
    rmse: float | None


class GridScores(Record):
    """Of the same boxes, read in thousandths of the image."""

    y_first: bool
    mean_iou: float
    map50: float


class BoxScores(Record):
    attempts: int
    failures: int  # gave no readable box, so their IoU is 0
    mean_iou: float | None  # None where the user has disputed every reference
    map50: float
    grid: GridScores | None  # only where the arm's boxes fit the grid clearly better than pixels


class RuleScores(Record):
    """Of the questions that rules score. `by_category` has the same, for one category each."""

    choice: ChoiceScores | None
    choice_baselines: ChoiceBaselines | None
    count: CountScores | None
    count_most_frequent: CountScores | None
    count_by_category: dict[str, CountScores]
    box: BoxScores | None
    box_by_category: dict[str, BoxScores]


def rule_scores(tasks: Iterable[TaskResults]) -> RuleScores:
    """`tasks` each have a scored rollout."""
    of_kind = grouped(tasks, lambda rollouts: rollouts.task.kind)
    choices, counts, boxes = of_kind["choice"], of_kind["count"], of_kind["box"]
    y_first = _grid_order(boxes) if boxes else None
    return RuleScores(
        choice=_choice(choices, lambda rollouts: rollouts.rate) if choices else None,
        choice_baselines=_choice_baselines(choices) if choices else None,
        count=_count(counts) if counts else None,
        count_most_frequent=_most_frequent_count(counts) if counts else None,
        count_by_category={name: _count(group) for name, group in _by_category(counts).items()},
        box=_box(boxes, y_first) if boxes else None,
        box_by_category={name: _box(group, y_first) for name, group in _by_category(boxes).items()},
    )


def grouped(tasks: Iterable[TaskResults], key: Callable[[TaskResults], str]) -> dict[str, list[TaskResults]]:
    groups = defaultdict(list)
    for rollouts in tasks:
        groups[key(rollouts)].append(rollouts)
    return groups


def is_invalid(result: Result) -> bool:
    return result.verdict is not None and not result.verdict.valid


def is_read(result: Result) -> bool:
    return result.verdict is not None and result.verdict.valid


def _failures(tasks: Sequence[TaskResults]) -> int:
    return sum(not is_read(result) for rollouts in tasks for result in rollouts.scored)


def count_error(result: Result) -> float | None:
    if result.verdict is None or result.verdict.count_error is None:
        return None
    return float(min(abs(result.verdict.count_error), _LARGEST_ERROR))


def iou(result: Result) -> float | None:
    return None if result.verdict is None or not result.verdict.valid else result.verdict.iou


def _by_category(tasks: Iterable[TaskResults]) -> dict[str, list[TaskResults]]:
    return dict(sorted(grouped(tasks, lambda rollouts: rollouts.category).items()))


def _choice(tasks: Sequence[TaskResults], score: Callable[[TaskResults], float]) -> ChoiceScores:
    def over_classes(group: list[TaskResults]) -> float:
        classes = grouped(group, lambda rollouts: rollouts.task.answer)
        return fmean(fmean(map(score, members)) for members in classes.values())

    categories = _by_category(tasks)
    by_category = {name: fmean(map(score, group)) for name, group in categories.items()}
    return ChoiceScores(
        tasks=len(tasks),
        micro=fmean(map(score, tasks)),
        macro_category=fmean(by_category.values()),
        macro_class=fmean(map(over_classes, categories.values())),
        by_category=by_category,
    )


def _most_frequent_answers(tasks: Sequence[TaskResults]) -> dict[str, str]:
    def commonest(group: list[TaskResults]) -> str:
        answers = Counter(rollouts.task.answer for rollouts in group)
        return max(sorted(answers), key=answers.__getitem__)

    return {name: commonest(group) for name, group in _by_category(tasks).items()}


def _choice_baselines(tasks: Sequence[TaskResults]) -> ChoiceBaselines:
    guesses = _most_frequent_answers(tasks)
    return ChoiceBaselines(
        chance=_choice(tasks, lambda rollouts: 1 / len(rollouts.task.choices)),
        most_frequent=_choice(tasks, lambda rollouts: rollouts.task.answer == guesses[rollouts.category]),
    )


def _count(tasks: Sequence[TaskResults]) -> CountScores:
    errors = [[count_error(result) for result in rollouts.scored] for rollouts in tasks]
    return _count_scores(errors, fmean(rollouts.rate for rollouts in tasks), _failures(tasks))


def _most_frequent_count(tasks: Sequence[TaskResults]) -> CountScores:
    guesses = {category: Fraction(answer) for category, answer in _most_frequent_answers(tasks).items()}
    errors, right = [], []
    for rollouts in tasks:
        guess = guesses[rollouts.category]
        error = abs(int(guess - Fraction(rollouts.task.answer)))
        errors.append([float(min(error, _LARGEST_ERROR))])
        right.append(not error or within_range(rollouts.task, guess))
    return _count_scores(errors, fmean(right), 0)


def _count_scores(errors: Sequence[Sequence[float | None]], accuracy: float, failures: int) -> CountScores:
    read = [known for task in errors if (known := [error for error in task if error is not None])]
    return CountScores(
        attempts=sum(map(len, errors)),
        failures=failures,
        accuracy=accuracy,
        mae=fmean(map(fmean, read)) if read else None,
        rmse=math.sqrt(fmean(fmean(error**2 for error in task) for task in read)) if read else None,
    )


def _box(tasks: Sequence[TaskResults], y_first: bool | None) -> BoxScores:
    # A box that was read has no IoU only where the user has disputed the task's reference.
    measured = [task for task in tasks if all(iou(one) is not None for one in filter(is_read, task.scored))]
    return BoxScores(
        attempts=sum(len(task.scored) for task in tasks),
        failures=_failures(tasks),
        mean_iou=fmean(map(_mean_iou, measured)) if measured else None,
        map50=fmean(task.rate for task in tasks),
        grid=None if y_first is None else _grid_scores(tasks, y_first),
    )


def _mean_iou(task: TaskResults) -> float:
    return fmean(iou(result) or 0 for result in task.scored)


def _grid_ious(task: TaskResults, y_first: bool) -> list[float]:
    reference, image = Box(*json.loads(task.task.answer)), task.task.images[0].rendered
    candidates = (result.attempt.candidate or "" for result in task.scored)
    boxes = (read_grid_box(text, image.width, image.height, y_first=y_first) for text in candidates)
    return [box.iou(reference) if box else 0.0 for box in boxes]


def _grid_scores(tasks: Sequence[TaskResults], y_first: bool) -> GridScores:
    overlaps = [_grid_ious(task, y_first) for task in tasks]
    return GridScores(
        y_first=y_first,
        mean_iou=fmean(map(fmean, overlaps)),
        map50=fmean(fmean(overlap >= CORRECT_FROM_IOU for overlap in task) for task in overlaps),
    )


def _grid_order(tasks: Sequence[TaskResults]) -> bool | None:
    """Whether y comes first, if the boxes are on the 0-1000 grid; else None.

    One reading serves the whole arm: the best reading of each box would reward bad boxes.
    """
    if not all(task.task.images for task in tasks):
        return None
    in_pixels = [_mean_iou(task) for task in tasks]
    on_grid = {order: [fmean(_grid_ious(task, order)) for task in tasks] for order in (False, True)}
    y_first = sum(on_grid[True]) > sum(on_grid[False])
    gains = [grid - pixels for grid, pixels in zip(on_grid[y_first], in_pixels, strict=True)]
    # Small objects give a low IoU on any reading, so a small gain counts if it is consistent.
    p_value = paired_test([float(gain > 0) - (gain < 0) for gain in gains], range(len(gains))).p_value
    is_consistent = fmean(gains) > 2 * fmean(in_pixels) and p_value is not None and p_value < 0.01
    finds_more = _grid_scores(tasks, y_first).map50 > fmean(task.rate for task in tasks)
    return y_first if finds_more and (fmean(gains) >= _CLEAR_GAIN_IN_IOU or is_consistent) else None
