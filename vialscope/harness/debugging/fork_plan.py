"""From what a user asks of `fork` to its branches. All that can be refused is refused here, for free."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vialscope.agents.prompt_builder import PromptBuilder
from vialscope.agents.registry import recorded_agent
from vialscope.errors import InputError
from vialscope.harness.debugging.history import final_reply_step, invocation_of, steps_up_to
from vialscope.harness.local_state import knows_sandbox, recall_model
from vialscope.harness.planning.experiment import Experiment
from vialscope.harness.planning.plan import ArmPlan, Plan, PlannedAttempt
from vialscope.harness.planning.resume import endpoint_id
from vialscope.harness.planning.variants import PresentedTask
from vialscope.models.connection import base_url_of
from vialscope.models.spec import ModelSpec
from vialscope.prompts import Prompts
from vialscope.records import LOOP, Arm, Attempt, Fork, Step
from vialscope.sandbox.backends.registry import diagnose
from vialscope.sandbox.resources import Resources
from vialscope.store.store import Store

_MOST_NAMED = 8


@dataclass(frozen=True)
class ForkRequest:
    attempt_id: str
    step: int
    rollouts: int
    say: str | None = None
    result: str | None = None
    model: str | None = None
    sandbox: str | None = None
    image: str | None = None


@dataclass(frozen=True)
class BranchPlan:
    fork: Fork
    steps: list[Step]  # that each of its attempts starts with
    planned: PlannedAttempt


@dataclass(frozen=True)
class ForkPlan:
    parent: Attempt
    branches: list[BranchPlan]  # the unchanged one, and then any edited one
    plan: Plan


def plan_fork(
    store: Store, request: ForkRequest, experiment: Experiment, warn: Callable[[str], None]
) -> ForkPlan:
    parent = store.attempt(request.attempt_id)
    arm, task = store.arms()[parent.arm], store.task_of(parent)
    _check_parent(parent, arm)
    kept = steps_up_to(store, parent.id, request.step)
    _check_limits(store, arm, kept)
    _check_edits(request, store.steps(parent.id))

    texts = {name: store.blobs.get(digest).decode() for name, digest in arm.prompts.items()}
    agent = recorded_agent(arm)
    prompt_builder = PromptBuilder(
        Prompts().with_texts(texts),
        confidence=arm.confidence,
        step_by_step=arm.variant == "cot",
        tools=agent.tools,
        limits=arm.limits,
    )
    presented = PresentedTask(parent.question_of(task), parent.demonstration, parent.images_from)
    spec = _recorded_spec(store, arm, experiment)
    _check_endpoint(parent, spec, warn)
    image_id = parent.conditions.image_id if parent.conditions and request.image is None else None
    own = ArmPlan(arm, spec, agent, prompt_builder, {task.id: presented}, request.rollouts, image_id)

    other, fork = own, Fork(parent=parent.id, step=request.step, say=request.say, result=request.result)
    if request.model is not None:
        label, spec = _named_model(store, request.model, experiment)
        if label == arm.label:
            raise InputError(f"{label} is the model of {parent.id} already; leave out -m, or name another")
        names = {"name": f"{label}:{arm.agent}", "label": label, "model": spec.model}
        other = replace(own, arm=arm.replace(**names, parameters=spec.parameters), spec=spec)
        fork = fork.replace(model=label, parameters=spec.parameters)
    branches = [BranchPlan(fork.unchanged(), kept, PlannedAttempt(own, task, parent.rollout))]
    if fork.is_edited:
        edited = kept if fork.result is None else [*kept[:-1], _with_result(kept[-1], fork.result)]
        branches.append(BranchPlan(fork, edited, PlannedAttempt(other, task, parent.rollout)))

    experiment = experiment.model_copy(update=_sandbox_settings(store, parent, request, warn))
    arms = [own] if other is own else [own, other]
    plan = Plan(experiment, "", [task], [task], arms, Prompts(experiment.prompts), store.blobs, [])
    return ForkPlan(parent, branches, plan)


def _check_parent(parent: Attempt, arm: Arm) -> None:
    if parent.fork:
        raise InputError(f"{parent.id} is itself a fork; fork {parent.fork.parent}, which it comes from")
    if arm.base_agent != LOOP:
        raise InputError(
            f"{parent.id} is an attempt of {arm.agent}, and fork works for loop and the agents based on it. "
            "No other agent can be put back at a step of its conversation"
        )
    if parent.task_version:
        raise InputError(
            f"the task {parent.task_id} has been amended since {parent.id}; fork a later attempt"
        )


def _check_limits(store: Store, arm: Arm, kept: Sequence[Step]) -> None:
    """A fork has what the attempt had left of its limits."""
    limits, replies = arm.limits, [step for step in kept if step.kind == "reply"]
    spent = sum(store.call(step.call_id).limit_usd for step in replies if step.call_id)
    reached = {
        f"{limits.max_turns} turns": len(replies) >= limits.max_turns,
        f"{limits.timeout_s:g} s": kept[-1].clock_s >= limits.timeout_s,
        f"${limits.max_cost_usd or 0:g}": limits.max_cost_usd is not None and spent >= limits.max_cost_usd,
    }
    for limit in filter(reached.get, reached):
        raise InputError(
            f"by step {len(kept)} the attempt had reached its limit of {limit}, so the model would get no "
            "turn; choose an earlier step"
        )


def _check_edits(request: ForkRequest, steps: Sequence[Step]) -> None:
    if request.say is not None and not request.say.strip():
        raise InputError("--say is empty; give the words that the model is to be told")
    if request.result is not None and steps[request.step - 1].kind != "tool_result":
        results = [number for number, step in enumerate(steps, 1) if step.kind == "tool_result"]
        nearest = sorted(sorted(results, key=lambda number: abs(number - request.step))[:_MOST_NAMED])
        advice = (
            f"the nearest are steps {', '.join(map(str, nearest))}" if results else "the attempt has none"
        )
        raise InputError(f"--result replaces a tool result, and step {request.step} is not one; {advice}")
    if request.say is None and (final_step := final_reply_step(steps)) and request.step >= final_step:
        raise InputError(
            f"the model had its last word in step {final_step}, so nothing would follow; choose an earlier "
            "step, or give it something to answer with --say"
        )


def _with_result(step: Step, text: str) -> Step:
    exit_code = None if step.exit_code is None else 0
    return step.replace(
        text=text if text.strip() else "[no output]", images=(), failed=False, exit_code=exit_code
    )


def _recorded_spec(store: Store, arm: Arm, experiment: Experiment) -> ModelSpec:
    """The file or this machine says how to reach the model, and the arm what to send it."""
    spec = next((entry.spec for entry in experiment.models if entry.label == arm.label), None)
    try:
        spec = spec or recall_model(store, "solver", ModelSpec(model=arm.model))
    except InputError:
        raise InputError(
            f"this run reached {arm.model} at an endpoint or with a key variable that this machine has no "
            "record of; give the run's experiment file with --experiment"
        ) from None
    recorded: dict[str, Any] = {
        "parameters": arm.parameters,
        "image_limits": arm.setup.get("image_limits", {}),
        "image_detail": arm.setup.get("image_detail"),
    }
    return spec.replace(**recorded)


def _check_endpoint(parent: Attempt, spec: ModelSpec, warn: Callable[[str], None]) -> None:
    if parent.conditions is None or parent.conditions.endpoint == endpoint_id(spec):
        return
    if base_url_of(spec) is None:
        raise InputError(
            f"{parent.id} reached {spec.model} at another address than the provider's own. Set that address "
            "as you did for the run, or give the run's experiment file with --experiment"
        )
    warn(f"{parent.id} reached {spec.model} at another address than {base_url_of(spec)}")


def _named_model(store: Store, name: str, experiment: Experiment) -> tuple[str, ModelSpec]:
    """An entry of the file, a model of the run under its label, or any other."""
    if not name.strip():
        raise InputError("-m is empty; give a model's name")
    for entry in sorted(experiment.models, key=lambda entry: entry.label != name):
        if name in (entry.label, entry.model):
            return entry.label, entry.spec
    arm = next((arm for arm in store.arms().values() if arm.label == name), None)
    return name, _recorded_spec(store, arm, experiment) if arm else ModelSpec(model=name)


def _sandbox_settings(
    store: Store, attempt: Attempt, request: ForkRequest, warn: Callable[[str], None]
) -> dict[str, Any]:
    """As given, or else the attempt's.

    A run may be a stranger's, so it chooses `local`, a cluster or an image only on the machine that made it.
    """
    kind, image, invocation = request.sandbox, request.image, invocation_of(store, attempt)
    settings = invocation.settings if invocation else {}
    own_kind = str(settings.get("sandbox") or "docker")
    named = store.arms()[attempt.arm].setup.get("image") or settings.get("image")
    own_image = str(named) if named else None
    is_ours = invocation is not None and knows_sandbox(invocation, own_image)
    if kind is None and (is_ours or own_kind in ("docker", "bubblewrap")):
        kind = own_kind
    elif kind is None:
        kind = "bubblewrap" if own_kind != "ray" and diagnose("bubblewrap") is None else "docker"
        warn(
            f"this machine has no record of making the run, so {kind} takes the place of its {own_kind} "
            f"sandbox, and paths may differ. If you trust the run, give --sandbox {own_kind}"
        )
    if image is None and own_image and kind in ("docker", "ray"):
        image = own_image if is_ours else None
        if not is_ours:
            warn(f"the attempt ran in the image {own_image}. If you trust the run, give it with --image")
    return {
        "sandbox": kind,
        "image": image,
        "resources": Resources.model_validate(settings.get("resources", {})),
    }
