"""A run's arm goes on with the prompts, loop and image that it recorded, though ours have changed."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from vialscope.agents.loop import Loop
from vialscope.harness.planning.conditions import latest_conditions
from vialscope.harness.planning.plan import ArmPlan, Plan
from vialscope.records import DIRECT, LOOP, Arm
from vialscope.store.store import Store


def with_recorded_arms(plan: Plan, store: Store, warn: Callable[[str], None]) -> Plan:
    """A template that the user gives, or gave, is left as planned, so that a change to it is refused."""
    recorded = store.arms()
    arms = [
        _as_recorded(arm_plan, recorded[arm_plan.arm.name], plan, store)
        if arm_plan.arm.name in recorded
        else _worded_as_direct(arm_plan, recorded, plan, store)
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
    users = {*old.replaced_prompts, *new.replaced_prompts}
    texts = {name: _text(digest, plan, store) for name, digest in old.prompts.items() if name not in users}
    prompts = {name: digest for name, digest in new.prompts.items() if name in users}
    # Giving a copy of one of our prompts, or ceasing to, changes nothing.
    arm_plan = replace(arm_plan, arm=new.replace(replaced_prompts=old.replaced_prompts))
    conditions, experiment = latest_conditions(store, [old.name]), plan.experiment
    if conditions and experiment.sandbox == "docker" and "image" not in experiment.allow_changes:
        arm_plan = replace(arm_plan, earlier_image_id=conditions.image_id)
    return _with_recorded_loop(_with_texts(arm_plan, texts, prompts, plan), old)


def _text(digest: str, plan: Plan, store: Store) -> bytes:
    """The plan's own copy comes first, so that a damaged one in the run is stored again."""
    plan.blobs.copy_from(store.blobs, digest)
    return plan.blobs.get(digest)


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


def _worded_as_direct(arm_plan: ArmPlan, recorded: Mapping[str, Arm], plan: Plan, store: Store) -> ArmPlan:
    """A new arm that is made of direct calls must differ from its `direct` in one thing only."""
    new = arm_plan.arm
    for old in recorded.values():
        if not new.has_tools and (old.label, old.agent, old.variant) == (new.label, DIRECT, new.variant):
            shared = old.prompts.keys() & new.prompts.keys() - {*old.replaced_prompts, *new.replaced_prompts}
            texts = {name: _text(old.prompts[name], plan, store) for name in shared}
            return _with_texts(arm_plan, texts, new.prompts, plan)
    return arm_plan


def _with_texts(
    arm_plan: ArmPlan, texts: Mapping[str, bytes], others: Mapping[str, str], plan: Plan
) -> ArmPlan:
    prompts = {**others, **{name: plan.blobs.put(text) for name, text in texts.items()}}
    templates = arm_plan.wording.prompts.with_texts({name: text.decode() for name, text in texts.items()})
    return replace(
        arm_plan,
        arm=arm_plan.arm.replace(prompts=prompts),
        wording=replace(arm_plan.wording, prompts=templates),
    )
