"""Which tasks of several runs are one task, and what keeps the runs from being merged."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from vialscope.errors import InputError
from vialscope.harness.differences import differences, indented_list, short_value
from vialscope.harness.planning.task_changes import stored_tasks
from vialscope.records import Task
from vialscope.store.store import Store
from vialscope.tasks.format_1_matching import differ_only_by_our_shuffle, file_fingerprint, with_digests
from vialscope.tasks.identity import difference, fingerprint, has_generated_id

_ALLOWABLE = {"endpoint": "endpoint", "sandbox": "sandbox", "image": "image_id"}  # and the Conditions field


@dataclass
class MergedTasks:
    tasks: dict[str, Task] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)
    ids: list[dict[str, str]] = field(default_factory=list)  # for each run, from its ids to the merged ones
    conflicts: list[str] = field(default_factory=list)


def merge_tasks(stores: Sequence[Store]) -> MergedTasks:
    merged = MergedTasks()
    stores_by_task: dict[str, Store] = {}
    for store in stores:
        excluded = store.tasks(excluded=True)
        own = _with_origins(store, stored_tasks(store))
        theirs, ours = _comparable(merged.tasks, stores_by_task, own, store)
        ids = _matched_ids(theirs, ours)
        merged.ids.append(ids)
        for task, comparable in zip(own, ours, strict=True):
            name = ids[task.id]
            if name not in theirs:
                merged.tasks[name], stores_by_task[name] = task, store
                merged.excluded |= {name} if task.id in excluded else set()
                continue
            first, places = merged.tasks[name], (stores_by_task[name].folder, store.folder)
            if (name in merged.excluded) != (task.id in excluded):
                lacks, has = places if name in merged.excluded else places[::-1]
                merged.conflicts.append(f"task {name} was removed from {lacks}, and is still in {has}")
            for part in () if task.id in excluded else difference(theirs[name], comparable).fields:
                values = [getattr(one, part) for one in (first, task)]
                if part == "images":
                    merged.conflicts.append(
                        f"task {name}: its images differ between {places[0]} and {places[1]}"
                    )
                elif part == "choices" and differ_only_by_our_shuffle(first, task):
                    continue
                elif all(values) or part not in ("readings", "evidence"):
                    merged.conflicts.append(
                        _describe_conflict(f"task {name}: {part}", map(short_value, values), places)
                    )
            merged.tasks[name] = first.replace(
                readings=first.readings or task.readings,
                evidence=first.evidence or task.evidence,
                extra_columns=task.extra_columns | first.extra_columns,
            )
    return merged


def refuse_conflicts(stores: Sequence[Store], of_tasks: list[str], allowed: Collection[str]) -> None:
    """`allowed` names conditions that the user says can't affect the answers."""
    if unknown := set(allowed) - set(_ALLOWABLE):
        raise InputError(f"--allow-change takes {', '.join(_ALLOWABLE)}, and not {unknown.pop()!r}")
    facts = [_conditions(store) for store in stores]
    of_arms: dict[str, str] = {}  # each difference, with the condition that it is in
    for (one, ours), (other, theirs) in combinations(zip(stores, facts, strict=True), 2):
        of_arms |= dict.fromkeys(_arm_conflicts(one, other), "settings")
        for (subject, name), values in ours.items():
            others = theirs.get((subject, name), values)
            if name not in allowed and not (values <= others or others <= values):
                shown = (" and ".join(sorted(each)) for each in (values, others))
                of_arms[_describe_conflict(f"{subject}: the {name}", shown, (one.folder, other.folder))] = (
                    name
                )
    advice = []
    if of_tasks:
        advice.append(
            "Make each run match the right task file, with: vialscope run TASKS -o RUN --amend. "
            "That pays only for what changed."
        )
    if set(of_arms.values()) - set(_ALLOWABLE):
        folders = " ".join(shlex.quote(str(store.folder)) for store in stores)
        advice.append(
            f"One arm can't hold both. To compare them as two arms, with no merge: vialscope report {folders}"
        )
    if flags := [f"--allow-change {name}" for name in _ALLOWABLE if name in of_arms.values()]:
        advice.append(f"If that can't affect the answers, add {' '.join(flags)}; the report then notes it.")
    if advice:
        raise InputError(
            "\n".join(["these runs can't be merged:", *indented_list([*of_tasks, *of_arms]), *advice])
        )


def _describe_conflict(subject: str, values: Iterable[str], places: Sequence[object]) -> str:
    return f"{subject} is " + ", and ".join(
        f"{value} in {at}" for value, at in zip(values, places, strict=True)
    )


def _with_origins(store: Store, tasks: list[Task]) -> list[Task]:
    """A run of format 1 has its tasks' origin only in its commands, which a merge mixes with others."""
    origins = {str(one.settings.get("tasks")) for one in store.invocations() if one.command == "run"}
    return [
        task.replace(origin=min(origins)) if not task.origin and len(origins) == 1 else task for task in tasks
    ]


def _comparable(
    merged: dict[str, Task], stores_by_task: dict[str, Store], own: list[Task], store: Store
) -> tuple[dict[str, Task], list[Task]]:
    """A run of format 1 knows its images by their files, and a later one by their pixels."""
    theirs: dict[str, Task] = {}
    for other in dict.fromkeys(stores_by_task.values()):
        tasks = [task for task in merged.values() if stores_by_task[task.id] is other]
        if any(image.digest for task in own for image in task.images):
            tasks = with_digests(tasks, other.blobs, own, store.blobs)
        if any(image.digest for task in tasks for image in task.images):
            own = with_digests(own, store.blobs, tasks, other.blobs)
        theirs |= {task.id: task for task in tasks}
    return theirs, own


def _matched_ids(theirs: dict[str, Task], ours: Sequence[Task]) -> dict[str, str]:
    """A task with no id of the user's is known by what it asks, since an edit or a release changes its id."""
    ids = {task.id: task.id for task in ours}
    # By its files too: an image that two releases show differently is a conflict, and no second task.
    for key in (fingerprint, file_fingerprint):
        unmatched, taken = defaultdict(list), set(ids.values())
        for task in (task for task in theirs.values() if task.id not in taken):
            unmatched[key(task)].append(task)
        for task in (task for task in ours if ids[task.id] not in theirs):
            alike = unmatched[key(task)]
            if partners := [one for one in alike if has_generated_id(one) or has_generated_id(task)]:
                alike.remove(partner := min(partners, key=lambda one: one.answer != task.answer))
                ids[task.id] = partner.id
    return ids


def _arm_conflicts(one: Store, other: Store) -> Iterator[str]:
    places, theirs = (one.folder, other.folder), other.arms()
    models = {arm.label: arm.model for arm in theirs.values()}
    for name, arm in one.arms().items():
        if name not in theirs:
            if models.get(arm.label, arm.model) != arm.model:
                yield _describe_conflict(
                    f"the model named {arm.label}", (arm.model, models[arm.label]), places
                )
            continue
        settings = (
            each.model_dump(mode="json", exclude={"replaced_prompts"}) for each in (arm, theirs[name])
        )
        for setting, *values in differences(next(settings), next(settings)):
            if setting.startswith("prompts."):
                prompt = setting.removeprefix("prompts.")
                yield f"arm {name}: the prompt {prompt}.md differs between {places[0]} and {places[1]}"
            else:
                yield _describe_conflict(f"arm {name}: {setting}", values, places)


def _conditions(store: Store) -> dict[tuple[str, str], set[str]]:
    """What its ended attempts ran under, by subject and condition."""
    arms = store.arms()
    resources = {
        n: short_value(one.settings.get("resources")) for n, one in enumerate(store.invocations(), 1)
    }
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, served in store.served_models().items():
        found[f"arm {name}", "model that answered"].add(served)
    for attempt in store.attempts():
        arm = arms[attempt.arm]
        for conditions in attempt.all_conditions if attempt.status != "error" else ():
            values = {name: getattr(conditions, part) for name, part in _ALLOWABLE.items()}
            if conditions.sandbox:
                values["sandbox's resources"] = resources.get(conditions.invocation)
            for name, value in values.items():
                # A model's arms are compared with each other, so they need one server.
                subject = f"model {arm.label}" if name == "endpoint" else f"arm {arm.name}"
                if value:
                    found[subject, name].add(value)
    return found
