"""An arm that a run holds goes on with the prompts that it recorded, though ours have changed since."""

from collections.abc import Callable
from dataclasses import replace

from vialscope.harness.planning.plan import ArmPlan, Plan
from vialscope.records import Arm
from vialscope.store.store import Store


def with_recorded_arms(plan: Plan, store: Store, warn: Callable[[str], None]) -> Plan:
    """A template that the user gives, or gave, is left as planned, so that a change to it is refused."""
    recorded = store.arms()
    arms = [
        _as_recorded(arm_plan, recorded[arm_plan.arm.name], plan, store)
        if arm_plan.arm.name in recorded
        else arm_plan
        for arm_plan in plan.arms
    ]
    older = [
        new.arm.name for new, old in zip(plan.arms, arms, strict=True) if new.arm.prompts != old.arm.prompts
    ]
    added = [arm_plan.arm.name for arm_plan in arms if arm_plan.arm.name not in recorded]
    if older and added:
        warn(
            f"{', '.join(older)} will go on with the prompts of an earlier release, and {', '.join(added)} "
            "will get today's. To compare them under one wording, give -o a new folder."
        )
    return replace(plan, arms=arms)


def _as_recorded(arm_plan: ArmPlan, old: Arm, plan: Plan, store: Store) -> ArmPlan:
    new = arm_plan.arm
    users = {*old.replaced_prompts, *new.replaced_prompts}
    texts = {name: store.blobs.get(digest) for name, digest in old.prompts.items() if name not in users}
    prompts = {name: digest for name, digest in new.prompts.items() if name in users}
    prompts |= {name: plan.blobs.put(text) for name, text in texts.items()}
    # Giving a copy of one of our prompts, or ceasing to, changes nothing.
    arm = new.replace(prompts=prompts, replaced_prompts=old.replaced_prompts)
    templates = arm_plan.wording.prompts.with_texts({name: text.decode() for name, text in texts.items()})
    return replace(arm_plan, arm=arm, wording=replace(arm_plan.wording, prompts=templates))
