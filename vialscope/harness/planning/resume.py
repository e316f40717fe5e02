"""Joining a plan to a run folder: what must be unchanged, what is added, and what is redone.

Attempts that were made under different settings or conditions must never be pooled under one arm's name.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from vialscope.agents.loop import Loop
from vialscope.errors import InputError
from vialscope.harness.differences import differences, indented_list
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.harness.planning.task_changes import (
    describe_change,
    describe_renames,
    image_blobs,
    renamed_tasks,
    task_changes,
    with_outdated_example,
)
from vialscope.models.catalog import split_name
from vialscope.models.connection import base_url_of
from vialscope.models.spec import ModelSpec
from vialscope.records import DIRECT, LOOP, Arm, Attempt, Conditions, TaskImage
from vialscope.store.blobs import digest_of
from vialscope.store.folder import is_run, open_run
from vialscope.store.store import Store

# An attempt that never got a reply binds nothing, so a wrong address or a broken image can be fixed.
_LATEST_CONDITIONS = """
SELECT json_extract(record, '$.conditions') AS conditions FROM attempts
WHERE arm = ? AND NOT abandoned AND conditions IS NOT NULL AND (
    status != 'error' OR EXISTS (SELECT 1 FROM calls WHERE attempt_id = attempts.id AND outcome = 'ok')
)
ORDER BY json_extract(record, '$.conditions.invocation') DESC LIMIT 1
"""
_DEFAULT_ENDPOINT = "default"


def open_if_run(folder: Path) -> AbstractContextManager[Store | None]:
    """For reading. It gives None where a command has yet to make the run."""
    return open_run(folder) if is_run(folder) else nullcontext()


def refuse_changes(store: Store, plan: Plan) -> None:
    arms = _with_pinned_models(store, plan)
    planned = (arm_plan.arm for arm_plan in plan.arms)
    changes = [line for arm in planned if arm.name in arms for line in _arm_changes(arms[arm.name], arm)]
    changes += [*_label_clashes(arms, plan), *_resource_changes(store, plan)]
    edits = [] if plan.experiment.amend else list(_task_edits(store, plan))
    if changes or edits:
        advice = ["Put these back to go on with this run, or give -o a new folder."]
        if edits:
            advice.append(
                "To make the run match the file, paying only for what changed, add --amend --reason TEXT."
            )
        heading = f"{store.folder} was run with other {'settings' if changes else 'tasks'}:"
        raise InputError("\n".join([heading, *indented_list([*changes, *edits]), *advice]))


def _is_to_do(attempt: Attempt | None, plan: Plan) -> bool:
    return attempt is None or attempt.status == "error" or attempt.status in plan.experiment.retry


def attempts_to_do(store: Store | None, plan: Plan) -> Iterator[PlannedAttempt]:
    return (
        planned
        for planned in plan.planned_attempts()
        if store is None or _is_to_do(store.attempt_at(*planned.key), plan)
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
            if attempt is None or (attempt.status != "error" and _is_to_do(attempt, plan)):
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
    return prompts | image_blobs(images)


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
    changes = task_changes(store, plan.all_tasks, plan.blobs, plan.origin)
    renamed = renamed_tasks(changes)
    yield from describe_renames(renamed)
    for change in changes:
        if change.stored and change.stored.id not in renamed:
            yield from describe_change(change, plan.origin)
    # A pilot takes its examples from the whole file, so the run may hold no other record of one.
    stored = store.tasks()
    others = {task.id: task for task in plan.all_tasks if task.id not in stored}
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


def _resource_changes(store: Store, plan: Plan) -> Iterator[str]:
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


def endpoint_id(spec: ModelSpec) -> str:
    """A hash, since run folders get shared and an address may be private."""
    url = base_url_of(spec)
    return digest_of(url.replace("//localhost", "//127.0.0.1").encode())[:12] if url else _DEFAULT_ENDPOINT


def conditions_of(plan: Plan, arm_plan: ArmPlan, invocation: int, image_id: str | None) -> Conditions:
    return Conditions(
        invocation=invocation,
        endpoint=endpoint_id(arm_plan.spec),
        sandbox=plan.experiment.sandbox if arm_plan.agent.in_sandbox else None,
        image_id=image_id,
    )


def check_conditions(
    store: Store, plan: Plan, arms: Iterable[ArmPlan], image_ids: Mapping[str, str]
) -> list[str]:
    """The changes that the user allowed. Any other is refused. `image_ids` has those known so far, by arm."""
    allowed, refused = [], {}
    for arm_plan in arms:
        earlier = latest_conditions(store, [arm_plan.arm.name])
        now = conditions_of(plan, arm_plan, 0, image_ids.get(arm_plan.arm.name))
        # A run of format 1 resumes with the command that made it, even where that release's image is gone.
        is_upgrade = (
            earlier and earlier.endpoint is None and not (arm_plan.agent.image or plan.experiment.image)
        )
        for name, change in _condition_changes(store, arm_plan, earlier, now):
            line = f"arm {arm_plan.arm.name}: {change}"
            if name in plan.experiment.allow_changes or (name == "image" and is_upgrade):
                allowed.append(line)
            else:
                refused[line] = f"--allow-change {name}"
    if refused:
        flags = " ".join(dict.fromkeys(refused.values()))
        advice = (
            "Put these back, or give -o a new folder. If the change can't affect the answers, add "
            f"{flags}; the report then says that the arm had both."
        )
        heading = f"{store.folder} was run under other conditions:"
        raise InputError("\n".join([heading, *(f"  {line}" for line in refused), advice]))
    return allowed


def _condition_changes(
    store: Store, arm_plan: ArmPlan, earlier: Conditions | None, now: Conditions
) -> Iterator[tuple[str, str]]:
    # A new arm is compared with its model's others, so it needs their server.
    siblings = [arm.name for arm in store.arms().values() if arm.label == arm_plan.arm.label]
    of_model = earlier or latest_conditions(store, siblings)
    if of_model and of_model.endpoint not in (None, now.endpoint):
        address = base_url_of(arm_plan.spec) or "the provider's own"
        yield "endpoint", f"the endpoint is now {address}, and was another (a run keeps no addresses)"
    if earlier and earlier.sandbox != now.sandbox:
        yield "sandbox", f"the sandbox was {earlier.sandbox}, and is now {now.sandbox}"
    elif earlier and earlier.image_id and now.image_id and earlier.image_id != now.image_id:
        yield "image", f"the image was {earlier.image_id}, and is now {now.image_id} (--image takes an id)"


def latest_conditions(store: Store, arms: Iterable[str]) -> Conditions | None:
    found = [
        Conditions.model_validate_json(text)
        for arm in arms
        for (text,) in store.query(_LATEST_CONDITIONS, arm)
    ]
    return max(found, key=lambda conditions: conditions.invocation, default=None)


def with_recorded_arms(plan: Plan, store: Store, warn: Callable[[str], None]) -> Plan:
    """A run's arm goes on with the prompts, loop and image that it recorded, though ours have changed.

    A template that the user gives, or gave, is left as planned, so that a change to it is refused.
    """
    recorded = store.arms()
    arms = [
        _as_recorded(arm_plan, recorded[arm_plan.arm.name], plan, store)
        if arm_plan.arm.name in recorded
        else _with_prompts_of_direct(arm_plan, recorded, plan, store)
        for arm_plan in plan.arms
    ]
    older = [
        new.arm.name for new, old in zip(plan.arms, arms, strict=True) if new.arm.prompts != old.arm.prompts
    ]
    added = [one.arm.name for one in arms if one.arm.name not in recorded and one.arm.name not in older]
    if older and added:
        warn(
            f"{', '.join(older)} will go on with the prompts of an earlier release, and {', '.join(added)} "
            "will get today's. To compare them under one wording, give -o a new folder."
        )
    return replace(plan, arms=arms)


def _as_recorded(arm_plan: ArmPlan, old: Arm, plan: Plan, store: Store) -> ArmPlan:
    new = arm_plan.arm
    replaced = {*old.replaced_prompts, *new.replaced_prompts}
    ours = {name: digest for name, digest in old.prompts.items() if name not in replaced}
    given = {name: digest for name, digest in new.prompts.items() if name in replaced}
    # Giving a copy of one of our prompts, or ceasing to, changes nothing.
    arm_plan = replace(arm_plan, arm=new.replace(prompts=given, replaced_prompts=old.replaced_prompts))
    conditions, experiment = latest_conditions(store, [old.name]), plan.experiment
    if conditions and experiment.sandbox == "docker" and "image" not in experiment.allow_changes:
        arm_plan = replace(arm_plan, earlier_image_id=conditions.image_id)
    return _with_recorded_loop(_with_stored_prompts(arm_plan, ours, plan, store), old)


def _with_recorded_loop(arm_plan: ArmPlan, old: Arm) -> ArmPlan:
    """The tools are the user's choice, so a change to them is left to be refused."""
    if not arm_plan.arm.base_agent == old.base_agent == LOOP:
        return arm_plan
    loop = Loop.recorded(old)
    if loop.tools != arm_plan.agent.tools:
        return arm_plan
    setup = {name: value for name, value in arm_plan.arm.setup.items() if name not in Loop.model_fields}
    setup |= {name: value for name, value in old.setup.items() if name in Loop.model_fields}
    return replace(
        arm_plan, arm=arm_plan.arm.replace(setup=setup), agent=replace(arm_plan.agent, in_sandbox=loop)
    )


def _with_prompts_of_direct(
    arm_plan: ArmPlan, recorded: Mapping[str, Arm], plan: Plan, store: Store
) -> ArmPlan:
    """A new arm that is made of direct calls must differ from its `direct` in one thing only."""
    new = arm_plan.arm
    for old in recorded.values():
        if not new.has_tools and (old.label, old.agent, old.variant) == (new.label, DIRECT, new.variant):
            shared = old.prompts.keys() & new.prompts.keys() - {*old.replaced_prompts, *new.replaced_prompts}
            return _with_stored_prompts(arm_plan, {name: old.prompts[name] for name in shared}, plan, store)
    return arm_plan


def _with_stored_prompts(arm_plan: ArmPlan, digests: Mapping[str, str], plan: Plan, store: Store) -> ArmPlan:
    for digest in digests.values():  # the plan's own copy comes first, so that a damaged one is stored again
        plan.blobs.copy_from(store.blobs, digest)
    texts = {name: plan.blobs.get(digest).decode() for name, digest in digests.items()}
    builder = replace(arm_plan.prompt_builder, prompts=arm_plan.prompt_builder.prompts.with_texts(texts))
    return replace(
        arm_plan,
        arm=arm_plan.arm.replace(prompts={**arm_plan.arm.prompts, **digests}),
        prompt_builder=builder,
    )
