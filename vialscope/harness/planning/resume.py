"""Joining a plan to a run folder, new or old: what must be unchanged, what is added, and what is redone."""

from collections.abc import Iterator

from vialscope.errors import InputError
from vialscope.harness.planning.differences import differences, indented
from vialscope.harness.planning.plan import Plan, PlannedAttempt
from vialscope.harness.planning.task_matching import describe_change, task_changes, with_outdated_example
from vialscope.models.catalog import split_name
from vialscope.records import Arm, Attempt, TaskImage
from vialscope.store.store import Store


def refuse_changes(store: Store, plan: Plan) -> None:
    """Attempts made under different conditions must never be pooled under one name."""
    arms = _with_pinned_models(store, plan)
    changes = [
        change for arm_plan in plan.arms if arm_plan.arm.name in arms
        for change in _arm_changes(arms[arm_plan.arm.name], arm_plan.arm)
    ]  # fmt: skip
    changes += [*_label_clashes(arms, plan), *_sandbox_changes(store, plan)]
    edits = [] if plan.experiment.amend else list(_task_edits(store, plan))
    if changes or edits:
        advice = ["Put these back to go on with this run, or give -o a new folder."]
        if edits:
            advice.append(
                "To make the run match the file, paying only for what changed, add --amend --reason TEXT."
            )
        heading = f"{store.folder} was run with other {'settings' if changes else 'tasks'}:"
        raise InputError("\n".join([heading, *indented([*changes, *edits]), *advice]))


def is_to_do(attempt: Attempt | None, plan: Plan) -> bool:
    return attempt is None or attempt.status == "error" or attempt.status in plan.experiment.retry


def attempts_to_do(store: Store | None, plan: Plan) -> Iterator[PlannedAttempt]:
    return (
        planned
        for planned in plan.planned_attempts()
        if store is None or is_to_do(store.attempt_at(*planned.key), plan)
    )


def store_plan(store: Store, plan: Plan) -> None:
    """Store the plan, with an attempt that has not started for each that is to do."""
    for digest in _blobs_used(plan):
        store.blobs.copy_from(plan.blobs, digest)
    arms, tasks = store.arms(), store.tasks()
    with store.transaction():
        for task in plan.tasks if plan.arms else ():
            if task.id not in tasks:
                store.add_task(task)
        for task in plan.all_tasks:  # what is no edit, such as the user's own columns, is brought up to date
            if tasks.get(task.id, task) != task:
                store.update_task(task)
        for arm_plan in plan.arms:
            if arm_plan.arm.name not in arms:
                store.add_arm(arm_plan.arm)
        for planned in plan.planned_attempts():
            attempt = store.attempt_at(*planned.key)
            if attempt is None or (attempt.status != "error" and is_to_do(attempt, plan)):
                store.add_attempt(*planned.key)


def _blobs_used(plan: Plan) -> set[str]:
    images: list[TaskImage] = [image for task in plan.tasks for image in task.images]
    for presented in {arm_plan.arm.variant: arm_plan.presented for arm_plan in plan.arms}.values():
        for one in presented.values():
            images += [
                *one.question.images,
                *(one.demonstration.question.images if one.demonstration else ()),
            ]
    prompts = {digest for arm_plan in plan.arms for digest in arm_plan.arm.prompts.values()}
    return prompts | {digest for image in images for digest in (image.original, image.rendered.blob)}


def _with_pinned_models(store: Store, plan: Plan) -> dict[str, Arm]:
    """The run's arms. One whose alias has moved may go on under the name of the model that served it."""
    arms = store.arms()
    for new in (arm_plan.arm for arm_plan in plan.arms):
        renamed = [old for old in arms.values() if old.label == new.label and old.model != new.model]
        if renamed and split_name(new.model).bare in map(
            store.served_models().get, (old.name for old in renamed)
        ):
            arms |= {old.name: old.replace(model=new.model) for old in renamed}
    return arms


def _arm_changes(old: Arm, new: Arm) -> Iterator[str]:
    for name, before, after in differences(old.model_dump(mode="json"), new.model_dump(mode="json")):
        if name.startswith("prompts."):
            yield f"arm {old.name}: the prompt {name.removeprefix('prompts.')}.md has changed"
        else:
            yield f"arm {old.name}: {name} was {before}, and is now {after}"


def _task_edits(store: Store, plan: Plan) -> Iterator[str]:
    for change in task_changes(store, plan.all_tasks, plan.blobs, plan.origin):
        yield from describe_change(change, plan.origin)
    # A pilot takes its examples from the whole file, so the run may hold no other record of one.
    held = store.tasks()
    others = {task.id: task for task in plan.all_tasks if task.id not in held}
    examples = (attempt.demonstration for attempt in with_outdated_example(store, others))
    # Those of a format-1 run may only be read differently today.
    for task_id in {one.task_id: None for one in examples if one and one.question.images[0].digest}:
        yield f"task {task_id} was shown as a worked example, and its answer or images have changed"


def _label_clashes(arms: dict[str, Arm], plan: Plan) -> list[str]:
    """A new agent is compared with the arms that share its label, so they must share its model too."""
    models = {arm.label: arm.model for arm in arms.values()}
    return [
        f"arm {arm.name}: {arm.label} was the model {models[arm.label]}, and is now {arm.model}"
        for arm in (arm_plan.arm for arm_plan in plan.arms)
        if arm.name not in arms and models.get(arm.label, arm.model) != arm.model
    ]


def _sandbox_changes(store: Store, plan: Plan) -> Iterator[str]:
    """These bind an arm only once it has an ended attempt, so a sandbox that won't start can be fixed."""
    commands = store.invocations()
    ended = (
        "SELECT max(json_extract(record, '$.started_at')) FROM attempts WHERE status != 'error' AND arm = ?"
    )
    for arm_plan in (arm_plan for arm_plan in plan.arms if arm_plan.agent.in_sandbox):
        (started_at,) = store.query(ended, arm_plan.arm.name).fetchone()
        # A merged run also has other machines' commands.
        own = (one for one in commands if one.planned(arm_plan.arm.name))
        if earlier := [one.settings for one in own if one.at <= (started_at or 0)]:
            now = plan.experiment.model_dump(mode="json", include={"resources"})
            for name, before, after in differences({"resources": earlier[-1].get("resources")}, now):
                yield f"arm {arm_plan.arm.name}: {name} was {before}, and is now {after}"
