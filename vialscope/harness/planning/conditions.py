"""Where attempts ran, which no arm's settings show: the server, and the sandbox with its image."""

from collections.abc import Iterable, Iterator, Mapping

from vialscope.errors import InputError
from vialscope.harness.planning.plan import ArmPlan, Plan
from vialscope.models.providers import base_url_of
from vialscope.models.spec import ModelSpec
from vialscope.records import Conditions
from vialscope.store.blobs import digest_of
from vialscope.store.store import Store

# An attempt that never got a reply binds nothing, so a wrong address or a broken image can be fixed.
_LATEST = """
SELECT json_extract(record, '$.conditions') AS conditions FROM attempts
WHERE arm = ? AND NOT abandoned AND conditions IS NOT NULL AND (
    status != 'error' OR EXISTS (SELECT 1 FROM calls WHERE attempt_id = attempts.id AND outcome = 'ok')
)
ORDER BY json_extract(record, '$.conditions.invocation') DESC LIMIT 1
"""
_PROVIDERS_OWN = "default"


def endpoint_id(spec: ModelSpec) -> str:
    """A hash, since run folders get shared and an address may be private."""
    url = base_url_of(spec)
    return digest_of(url.replace("//localhost", "//127.0.0.1").encode())[:12] if url else _PROVIDERS_OWN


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
        for name, change in _changes(store, plan, arm_plan, image_ids.get(arm_plan.arm.name)):
            line = f"arm {arm_plan.arm.name}: {change}"
            if name in plan.experiment.allow_changes or (
                name == "image" and _is_upgrade(store, plan, arm_plan)
            ):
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


def _is_upgrade(store: Store, plan: Plan, arm_plan: ArmPlan) -> bool:
    """A run of format 1 resumes with the command that made it, even where that release's image is gone."""
    before = latest_conditions(store, [arm_plan.arm.name])
    return bool(before and before.endpoint is None and not (arm_plan.agent.image or plan.experiment.image))


def _changes(store: Store, plan: Plan, arm_plan: ArmPlan, image_id: str | None) -> Iterator[tuple[str, str]]:
    now, own = conditions_of(plan, arm_plan, 0, image_id), latest_conditions(store, [arm_plan.arm.name])
    # A new arm is compared with its model's others, so it needs their server.
    siblings = [arm.name for arm in store.arms().values() if arm.label == arm_plan.arm.label]
    before = own or latest_conditions(store, siblings)
    if before and before.endpoint not in (None, now.endpoint):
        address = base_url_of(arm_plan.spec) or "the provider's own"
        yield "endpoint", f"the endpoint is now {address}, and was another (a run keeps no addresses)"
    if own and own.sandbox != now.sandbox:
        yield "sandbox", f"the sandbox was {own.sandbox}, and is now {now.sandbox}"
    elif own and own.image_id and image_id and own.image_id != image_id:
        yield "image", f"the image was {own.image_id}, and is now {image_id} (--image takes an id)"


def latest_conditions(store: Store, arms: Iterable[str]) -> Conditions | None:
    found = [Conditions.model_validate_json(text) for arm in arms for (text,) in store.query(_LATEST, arm)]
    return max(found, key=lambda conditions: conditions.invocation, default=None)
