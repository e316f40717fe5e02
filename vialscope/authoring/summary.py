"""Sum a set of tasks up, with what could make its scores mislead."""

import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from vialscope.records import Task
from vialscope.tasks.identity import fingerprint

_ENOUGH_TO_JUDGE = 10  # tasks; balance means little in fewer
_LOPSIDED = 0.2  # above an even share
_SURPRISE = 3  # standard deviations
_ASKS_A_COUNT = re.compile(r"\b(how many|count|number of)\b", re.IGNORECASE)


@dataclass(frozen=True)
class AnswerBalance:
    name: str
    tasks: int
    distinct_answers: int
    commonest: str
    commonest_count: int


@dataclass(frozen=True)
class TaskSummary:
    tasks: int
    kinds: Counter[str]
    with_range: int
    domains: list[AnswerBalance]
    categories: list[AnswerBalance]
    formats: Counter[str]  # of the distinct files
    sizes: list[tuple[int, int]]  # of the distinct images, by area
    most_images: int  # in one task
    conversions: Counter[str]
    shared_images: int  # images that several tasks show
    same_file_names: list[list[str]]  # one image under several names
    duplicates: list[list[str]]  # ids of tasks with the same question and images
    positions: Counter[str]  # the right option's letter
    doubts: list[str]


def summarise(tasks: list[Task]) -> TaskSummary:
    images = {image.identity: image for task in tasks for image in task.images}
    uses = Counter(key for task in tasks for key in {image.identity for image in task.images})
    names = defaultdict(set)
    for task in tasks:
        for image in task.images:
            names[image.identity].add(image.name.partition("#")[0])
    choices = [task for task in tasks if task.kind == "choice"]
    positions = Counter(string.ascii_uppercase[task.choices.index(task.answer)] for task in choices)
    domains = _groups(tasks, lambda task: task.domain or "(none)")
    categories = _groups([task for task in tasks if task.category], lambda task: task.category)
    return TaskSummary(
        tasks=len(tasks),
        kinds=Counter(task.kind for task in tasks),
        with_range=sum(task.lower is not None or task.upper is not None for task in tasks),
        domains=domains,
        categories=categories,
        formats=Counter({image.original: image.suffix for image in images.values()}.values()),
        sizes=sorted(((one.rendered.width, one.rendered.height) for one in images.values()), key=math.prod),
        most_images=max(len(task.images) for task in tasks),
        conversions=Counter(
            note.partition(":")[0]
            for image in images.values()
            for note in image.notes
            if not note.startswith(("page ", "channel "))
        ),
        shared_images=sum(count > 1 for count in uses.values()),
        same_file_names=sorted(map(sorted, {frozenset(alike) for alike in names.values() if len(alike) > 1})),
        duplicates=[[task.id for task in alike] for alike in _by(tasks, fingerprint).values() if alike[1:]],
        positions=positions,
        doubts=[
            *_lopsided_answers(categories or domains),
            *_lopsided_positions(choices, positions),
            *_spellings("domain", domains),
            *_spellings("category", categories),
        ],
    )


def likely_counts(tasks: list[Task]) -> Iterable[str]:
    """A set with other kinds was written by someone who knows of the column."""
    counts = sum(task.answer.isdecimal() and bool(_ASKS_A_COUNT.search(task.question)) for task in tasks)
    if 2 * counts > len(tasks) and all(task.kind == "open" for task in tasks):
        yield (
            f"{counts:,} of {len(tasks):,} tasks look like counts, but their kind is open, so a judge is "
            "paid to grade them. Write count in a column named kind to score them for free, with their "
            "mean error."
        )


def _by(tasks: list[Task], key: Callable[[Task], Hashable]) -> dict[Hashable, list[Task]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[key(task)].append(task)
    return groups


def _groups(tasks: list[Task], key: Callable[[Task], Hashable]) -> list[AnswerBalance]:
    groups = []
    for name, members in _by(tasks, key).items():
        answers = Counter(task.answer for task in members)
        groups.append(AnswerBalance(str(name), len(members), len(answers), *answers.most_common(1)[0]))
    return sorted(groups, key=lambda group: (-group.tasks, group.name))


def _lopsided_answers(groups: list[AnswerBalance]) -> Iterable[str]:
    for group in groups:
        share = group.commonest_count / group.tasks
        if group.tasks >= _ENOUGH_TO_JUDGE and share >= 1 / max(2, group.distinct_answers) + _LOPSIDED:
            where = "" if group.name == "(none)" else f" on {group.name}"
            yield f"always answering {group.commonest[:40]!r} scores {share:.0%}{where}"


def _lopsided_positions(choices: list[Task], positions: Counter[str]) -> Iterable[str]:
    for letter, count in sorted(positions.items()):
        index = string.ascii_uppercase.index(letter)
        chances = [1 / len(task.choices) for task in choices if index < len(task.choices)]
        spread = math.sqrt(sum(chance * (1 - chance) for chance in chances))
        if len(choices) >= _ENOUGH_TO_JUDGE and count > sum(chances) + _SURPRISE * spread:
            yield f"the right option is {letter} in {count / len(choices):.0%} of the choice tasks"


def _spellings(field: str, groups: list[AnswerBalance]) -> Iterable[str]:
    alike = defaultdict(list)
    for group in groups:
        alike["".join(filter(str.isalnum, group.name.casefold()))].append(repr(group.name))
    for names in alike.values():
        if len(names) > 1:
            yield f"{field} is spelled {' and '.join(names)}, which are reported apart"
