"""One or several runs, arranged by arm and task."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, count, product
from typing import Literal

import numpy as np

from vialscope.analysis.cost.money import add_up
from vialscope.analysis.metrics.settings_sent import settings_sent
from vialscope.analysis.statistics import mean
from vialscope.errors import InputError
from vialscope.records import DIRECT, IMPORTED, STAND_IN, Arm, Result, RunData, Spend, Task
from vialscope.tabular.rows import column_key
from vialscope.tasks.identity import has_generated_id
from vialscope.tasks.selection import matching_tasks

ClusterBy = Literal["image", "source"]

BASE = "base"
NO_DOMAIN = "(no domain)"
NO_CATEGORY = "(no category)"
_GROUPING_FIELDS = ("domain", "category", "source", "kind")


@dataclass(frozen=True, slots=True)
class TaskResults:
    """One arm's attempts on one task."""

    task: Task
    cluster: int
    results: list[Result]
    scored: list[Result]
    right: int

    @property
    def rate(self) -> float:
        return self.right / len(self.scored)

    @property
    def mostly_right(self) -> bool | None:
        """None for a tie."""
        return None if 2 * self.right == len(self.scored) else 2 * self.right > len(self.scored)

    def group(self, column: str) -> str:
        """Its value in one of the user's own columns, or in a field such as `source`."""
        field = getattr(self.task, column) if column in _GROUPING_FIELDS else None
        return self.task.extra_columns.get(column) or field or f"(no {column})"

    @property
    def domain(self) -> str:
        return self.task.domain or NO_DOMAIN

    @property
    def category(self) -> str:
        return self.task.category or NO_CATEGORY

    @property
    def mean_cost(self) -> float:
        return sum(result.spend.cost_usd for result in self.scored) / len(self.scored)

    @property
    def mean_tokens(self) -> float:
        spends = [result.spend for result in self.scored]
        return sum(spend.input_tokens + spend.output_tokens for spend in spends) / len(spends)


@dataclass(frozen=True, eq=False)
class StudyArm:
    name: str  # unique in the study
    run_name: str
    run: RunData
    arm: Arm
    tasks: dict[int, TaskResults]  # two runs' tasks share a key only where they are the same task

    @cached_property
    def scored_tasks(self) -> dict[int, TaskResults]:
        return {key: rollouts for key, rollouts in self.tasks.items() if rollouts.scored}

    @cached_property
    def results(self) -> list[Result]:
        return [result for rollouts in self.tasks.values() for result in rollouts.results]

    @cached_property
    def scored(self) -> list[Result]:
        return [result for rollouts in self.tasks.values() for result in rollouts.scored]

    @property
    def is_uneven(self) -> bool:
        """Then a mean over attempts is not the mean over tasks."""
        return len({len(task.scored) for task in self.scored_tasks.values()}) > 1

    @cached_property
    def spend(self) -> Spend:
        """Of the scored attempts."""
        return add_up(result.spend for result in self.scored)

    @cached_property
    def sent(self) -> dict[str, list[str]]:
        return settings_sent(self.run.sent.get(self.arm.name, []))

    def paired_with(self, other: "StudyArm") -> list[tuple[TaskResults, TaskResults]]:
        theirs = other.scored_tasks
        return [(ours, theirs[key]) for key, ours in self.scored_tasks.items() if key in theirs]

    def is_tool_use_of(self, other: "StudyArm") -> bool:
        same_prompt = self.arm.variant == other.arm.variant
        return self._has_model_of(other) and same_prompt and self.arm.agent != other.arm.agent == DIRECT

    def is_custom_agent_of(self, other: "StudyArm") -> bool:
        """`look` and `code` are set against `loop` in the attribution instead."""
        is_custom = self.arm.agent not in (other.arm.agent, "look", "code")
        same_prompt = self.arm.variant == other.arm.variant
        return self._has_model_of(other) and same_prompt and is_custom and self.arm.base == other.arm.agent

    def is_variant_of(self, other: "StudyArm") -> bool:
        same_agent = self.arm.agent == other.arm.agent
        return self._has_model_of(other) and same_agent and self.arm.variant != other.arm.variant == BASE

    def _has_model_of(self, other: "StudyArm") -> bool:
        return (self.arm.label, self.arm.model) == (other.arm.label, other.arm.model)


@dataclass(frozen=True)
class Study:
    runs: dict[str, RunData]  # under names that are unique in the study
    arms: dict[str, StudyArm]
    cluster_by: ClusterBy

    def arm(self, name: str) -> StudyArm:
        if name not in self.arms:
            raise InputError(f"there is no arm {name!r}; the arms are: {', '.join(self.arms)}")
        return self.arms[name]

    def pair_named(self, text: str) -> tuple[StudyArm, StudyArm]:
        """From "ARM,BASELINE", where an arm's own name may hold a comma."""
        for at in (at for at, sign in enumerate(text) if sign == ","):
            arm, baseline = text[:at].strip(), text[at + 1 :].strip()
            if arm in self.arms and baseline in self.arms:
                return self.arms[arm], self.arms[baseline]
        arms = ", ".join(self.arms)
        raise InputError(f"--compare takes ARM,BASELINE, and {text!r} is not two of the arms: {arms}")

    def usual_pairs(self) -> list[tuple[StudyArm, StudyArm]]:
        """Each agent with direct and its base, and each variant with base: in its run, or else in others."""
        pairs = []
        for arm in self.arms.values():
            for has_baseline in (arm.is_tool_use_of, arm.is_custom_agent_of, arm.is_variant_of):
                baselines = [other for other in self.arms.values() if has_baseline(other)]
                own = [other for other in baselines if other.run is arm.run]
                pairs += [(arm, baseline) for baseline in own or baselines]
        return pairs

    def pairs_with_imports(self) -> list[tuple[StudyArm, StudyArm]]:
        """Each imported arm is a baseline for later ones, and for the models' arms with the plain prompt."""
        imported = [arm for arm in self.arms.values() if arm.arm.agent == IMPORTED]
        plain = (arm for arm in self.arms.values() if arm.arm.variant == BASE and arm not in imported)
        pairs = [*product(plain, imported), *((later, first) for first, later in combinations(imported, 2))]
        return [(arm, baseline) for arm, baseline in pairs if arm.tasks.keys() & baseline.tasks.keys()]


def accuracy_of(tasks: Iterable[TaskResults]) -> float | None:
    """Every task weighs the same, however many of its rollouts were scored."""
    return mean(rollouts.rate for rollouts in tasks if rollouts.scored)


def jointly_scored(arms: Iterable[StudyArm]) -> list[int]:
    """The keys of the tasks that all these arms have scored."""
    return sorted(set.intersection(*(set(arm.scored_tasks) for arm in arms)))


def display_name(name: str, model: str) -> str:
    """A name for people to read, which never hides that the model is the stand-in."""
    return f"{name} ({STAND_IN})" if model == STAND_IN and STAND_IN not in name else name


def restrict_to_tasks(
    runs: Sequence[RunData], task_ids: Collection[str], domains: Collection[str]
) -> list[RunData]:
    """The runs on some of their tasks. What the other tasks cost stays in each run's total."""
    tasks = [task for run in runs for task in run.tasks.values()]
    chosen = set(map(id, matching_tasks(tasks, task_ids, domains)))
    kept = []
    for run in runs:
        own = {name: task for name, task in run.tasks.items() if id(task) in chosen}
        metered = (result for result in run.results if not result.attempt.imported)
        others = add_up(result.spend for result in metered if result.attempt.task_id not in own)
        kept.append(
            replace(
                run,
                tasks=own,
                results=[result for result in run.results if result.attempt.task_id in own],
                overhead=run.overhead | {"other_tasks": others},
                verdicts={
                    judge: {answer: verdict for answer, verdict in given.items() if answer[0] in own}
                    for judge, given in run.verdicts.items()
                },
            )
        )
    return kept


def grouping_column(runs: Sequence[RunData], name: str) -> str:
    """The column as the task file spelled it."""
    own = (column for run in runs for task in run.tasks.values() for column in task.extra_columns)
    columns = {column_key(column): column for column in dict.fromkeys([*_GROUPING_FIELDS, *own])}
    if column_key(name) not in columns:
        raise InputError(f"the tasks have no column {name!r}; --by takes: {', '.join(columns.values())}")
    return columns[column_key(name)]


def build_study(runs: Sequence[RunData], cluster_by: ClusterBy = "image") -> Study:
    named = dict(zip(unique_names(run.name for run in runs), runs, strict=True))
    task_keys = _task_keys(named)
    clusters = _clusters(
        ((key, named[name].tasks[task_id]) for (name, task_id), key in task_keys.items()), cluster_by
    )
    uses = Counter(name for run in runs for name in run.arms)
    names = iter(unique_names(f"{r}/{a}" if uses[a] > 1 else a for r, run in named.items() for a in run.arms))
    arms = {}
    for run_name, run in named.items():
        grouped: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
        for result in sorted(with_reused_spend(run), key=lambda result: result.attempt.rollout):
            grouped[result.attempt.arm][result.attempt.task_id].append(result)
        for arm in run.arms.values():
            tasks = {}
            for task_id, results in grouped[arm.name].items():
                key = task_keys[run_name, task_id]
                scored = [result for result in results if result.correct is not None]
                right = sum(bool(result.correct) for result in scored)
                tasks[key] = TaskResults(run.tasks[task_id], clusters[key], results, scored, right)
            name = next(names)
            arms[name] = StudyArm(name, run_name, run, arm, dict(sorted(tasks.items())))
    return Study(named, arms, cluster_by)


def with_reused_spend(run: RunData) -> list[Result]:
    """A vote costs all the rollouts that it counts, though some were billed to `direct`."""
    if not any(result.attempt.ballots for result in run.results):
        return run.results
    by_id = {result.attempt.id: result.spend for result in run.results}
    # An attempt that was redone since is charged as the one that replaced it.
    by_rollout = {
        (arm.label, arm.variant, result.attempt.task_id, result.attempt.rollout): result.spend
        for result in run.results
        if (arm := run.arms[result.attempt.arm]).agent == DIRECT
    }
    unknown = Spend(calls=1, unknown_usage_calls=1)

    def with_ballots(result: Result) -> Result:
        arm = run.arms[result.attempt.arm]
        reused = [
            by_id.get(ballot.attempt_id)
            or by_rollout.get((arm.label, arm.variant, result.attempt.task_id, ballot.rollout), unknown)
            for ballot in result.attempt.ballots
            if ballot.attempt_id
        ]
        return replace(result, spend=add_up([result.spend, *reused]))

    return [with_ballots(result) if result.attempt.ballots else result for result in run.results]


def unique_names(names: Iterable[str]) -> list[str]:
    taken: list[str] = []
    for name in names:
        free, number = name, 1
        while free in taken:
            number += 1
            free = f"{name}#{number}"
        taken.append(free)
    return taken


def _task_keys(runs: Mapping[str, RunData]) -> dict[tuple[str, str], int]:
    """By run and id. Releases differ in the ids that they generate, and in how they shuffle options."""
    # A run of format 1 knows its images only by their files.
    tasks = (task for run in runs.values() for task in run.tasks.values())
    with_digests = all(image.digest for task in tasks for image in task.images)
    known: dict[Hashable, list[tuple[int, Task]]] = defaultdict(list)
    keys, numbers = {}, count()
    for name, run in runs.items():
        taken = set()
        for task in run.tasks.values():
            alike = known[_content_key(task, with_digests)]
            same = (key for key, other in alike if key not in taken and _has_same_options(task, other))
            if (key := next(same, None)) is None:
                alike.append((key := next(numbers), task))
            keys[name, task.id] = key
            taken.add(key)
    return keys


def _content_key(task: Task, with_digests: bool) -> Hashable:
    images = tuple(image.identity if with_digests else (image.original, image.page) for image in task.images)
    own_id, answers = None if has_generated_id(task) else task.id, frozenset(task.accepted_answers)
    return own_id, task.question, answers, images, task.kind, frozenset(task.choices), task.lower, task.upper


def _has_same_options(task: Task, other: Task) -> bool:
    if task.choices == other.choices:
        return True
    # Slow to import, and seldom needed.
    from vialscope.tasks.format_1_matching import differ_only_by_our_shuffle

    return differ_only_by_our_shuffle(task, other)


def _clusters(tasks: Iterable[tuple[int, Task]], cluster_by: ClusterBy) -> dict[int, int]:
    """Tasks joined by any chain of shared images, or of images and sources, get one number."""
    first_with: dict[tuple[str, str], int] = {}
    keys, links = set(), []
    for key, task in tasks:
        keys.add(key)
        shared = [("image", one) for image in task.images for one in (image.rendered.blob, image.identity)]
        if cluster_by == "source" and task.source:
            shared.append(("source", task.source))
        links += [(key, first) for thing in shared if (first := first_with.setdefault(thing, key)) != key]
    if not links:
        return {key: key for key in keys}
    # Imported only where needed, since every run ends with a summary.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(keys), len(keys)))
    return dict(enumerate(connected_components(graph, directed=False)[1].tolist()))
