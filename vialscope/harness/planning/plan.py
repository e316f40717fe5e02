"""From an experiment to its tasks, its arms and the order of its attempts. Nothing here costs money."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from vialscope.agents.loop import Loop
from vialscope.agents.prompt_builder import PromptBuilder
from vialscope.agents.registry import ABLATIONS, AgentSpec
from vialscope.agents.tiles import tiles_each
from vialscope.errors import InputError
from vialscope.formatting import counted
from vialscope.harness.planning.custom_agents import refuse_taken_names, resolve_agent, with_custom_prompts
from vialscope.harness.planning.experiment import Experiment, ModelEntry, definitions_of
from vialscope.harness.planning.task_changes import read_for_run, read_pool, renamed_tasks, task_changes
from vialscope.harness.planning.variants import (
    PresentedTask,
    VariantSettings,
    check_variant,
    partners_so_far,
    present,
)
from vialscope.harness.voting import MAX_VOTES
from vialscope.models.spec import ModelSpec
from vialscope.prompts import Prompts
from vialscope.records import DIRECT, HINTS, LOOP, STAND_IN, VOTE, Arm, Task
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.store import Store
from vialscope.tasks.selection import matching_tasks


@dataclass(frozen=True)
class ArmPlan:
    arm: Arm
    spec: ModelSpec
    agent: AgentSpec
    prompt_builder: PromptBuilder
    presented: Mapping[str, PresentedTask]  # by task id
    rollouts: int
    earlier_image_id: str | None = None  # of the sandboxes that its attempts have had so far


@dataclass(frozen=True)
class PlannedAttempt:
    """One rollout of one arm on one task."""

    arm_plan: ArmPlan
    task: Task
    rollout: int

    @property
    def key(self) -> tuple[str, str, int]:
        return self.arm_plan.arm.name, self.task.id, self.rollout

    @property
    def presented(self) -> PresentedTask:
        return self.arm_plan.presented[self.task.id]


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    origin: str
    tasks: list[Task]  # those selected
    all_tasks: list[Task]
    arms: list[ArmPlan]
    prompts: Prompts
    blobs: Blobs  # the tasks' images and the prompts, until the run folder takes them
    warnings: list[str]

    @property
    def needs_judge(self) -> bool:
        return any(task.kind == "open" for task in self.tasks)

    @property
    def solvers(self) -> list[ModelSpec]:
        return [spec for spec, _ in solvers_of(self.arms)]

    @property
    def attempts(self) -> int:
        return len(self.tasks) * sum(arm_plan.rollouts for arm_plan in self.arms)

    @property
    def size_in_words(self) -> str:
        least, most = (end(arm_plan.rollouts for arm_plan in self.arms) for end in (min, max))
        rollouts = f"{least} to " * (least < most) + counted(most, "rollout")
        product = f"{counted(len(self.tasks), 'task')} × {counted(len(self.arms), 'arm')} × {rollouts}"
        return f"{product} = {counted(self.attempts, 'attempt')}"

    def concurrency(self, arm_plan: ArmPlan) -> int:
        """How many attempts this arm's model works on at once, over all its arms."""
        return arm_plan.spec.concurrency or self.experiment.concurrency

    def planned_attempts(self, arms: Sequence[ArmPlan] | None = None) -> Iterator[PlannedAttempt]:
        """Arms take turns and tasks are shuffled, so a run that stops early is a fair, paired sample."""
        shuffled = sorted(self.tasks, key=lambda task: digest_of(task.id.encode()))
        for rollout in range(1, max((arm_plan.rollouts for arm_plan in self.arms), default=0) + 1):
            taking_part = [one for one in (self.arms if arms is None else arms) if rollout <= one.rollouts]
            for task in shuffled:
                for arm_plan in taking_part:
                    yield PlannedAttempt(arm_plan, task, rollout)


def arms_of(attempts: Iterable[PlannedAttempt]) -> list[ArmPlan]:
    return list({planned.arm_plan.arm.name: planned.arm_plan for planned in attempts}.values())


def solvers_of(arms: Sequence[ArmPlan]) -> list[tuple[ModelSpec, bool]]:
    """Each model once, with whether any of these arms gives it tools."""
    with_tools = {one.arm.label for one in arms if one.agent.in_sandbox}
    return list({one.arm.label: (one.spec, one.arm.label in with_tools) for one in arms}.values())


def make_plan(
    experiment: Experiment, store: Store | None, blobs: Blobs, progress: Callable[[str], None]
) -> Plan:
    """`store` is the run that it goes on with, if any."""
    if experiment.tasks is None:
        raise InputError('the experiment names no tasks; add a line such as tasks = "tasks.jsonl"')
    pairs = _pair_models_with_agents(experiment)
    variants = list(dict.fromkeys(["base", *experiment.variants]))
    for variant in variants:  # before the tasks are read, which may take minutes
        check_variant(variant)
    prompts = Prompts(experiment.prompts)

    task_set = read_for_run(experiment.tasks, experiment, store, blobs, progress)
    tasks = matching_tasks(task_set.tasks, experiment.task_ids, experiment.domains)[: experiment.limit]
    setups = [arm.setup.get("variant_settings") for arm in store.arms().values()] if store else []
    recorded = [VariantSettings.model_validate(setup) for setup in setups if setup]
    settings, pool, pool_digest = experiment.variant_settings, task_set.tasks, None
    if settings.exclude_same_source is None and any(one.exclude_same_source is False for one in recorded):
        settings = settings.replace(exclude_same_source=False)  # the default of format 1
    # The run's own set may grow. A pool of its own is a condition of the arm, known by what it holds.
    if settings.pool and len(variants) > 1:
        pool, pool_digest = read_pool(
            settings.pool, experiment, {one.pool for one in recorded}, blobs, progress
        )
    # The pool's path is this machine's business; each attempt records the example that it got.
    settings = settings.replace(pool=pool_digest)
    renamed = {}
    if store and experiment.amend and len(variants) > 1:
        renamed = renamed_tasks(task_changes(store, task_set.tasks, blobs, task_set.origin))
    presented = {}
    for variant in variants:
        earlier = partners_so_far(store, variant, settings, renamed) if store else None
        presented[variant] = present(
            variant, tasks, pool, blobs, settings, progress, earlier_partners=earlier
        )
    arms = [
        _plan_arm(experiment, model, agent, variant, presented[variant], settings, prompts, blobs)
        for model, agent in pairs
        for variant in variants
        if variant == "base" or agent.name not in _added_by_ablation(experiment, model)
    ]
    for name, count in Counter(arm_plan.arm.name for arm_plan in arms).items():
        if count > 1:
            raise InputError(f"{count} arms would be named {name}; give each its own name")
    return Plan(experiment, task_set.origin, tasks, task_set.tasks, arms, prompts, blobs, task_set.warnings)


def _added_by_ablation(experiment: Experiment, model: ModelEntry) -> list[str]:
    named = experiment.agents_of(model)
    return [name for name in (DIRECT, LOOP, *ABLATIONS) if experiment.ablate and name not in named]


def _pair_models_with_agents(experiment: Experiment) -> list[tuple[ModelEntry, AgentSpec]]:
    if not (experiment.models or experiment.amend):
        raise InputError("no model was given; add -m MODEL, with a litellm name such as gpt-5.6-sol")
    refuse_taken_names(experiment.custom_agents, experiment.ablate)
    pairs = []
    for model in experiment.models:
        names = dict.fromkeys([*experiment.agents_of(model), *_added_by_ablation(experiment, model)])
        if not names:
            raise InputError(f"{model.label} has no agents")
        agents = [resolve_agent(name, experiment.custom_agents) for name in names]
        if model.model == STAND_IN and any(one.in_sandbox and one.base != LOOP != one.name for one in agents):
            raise InputError("the stand-in model works with direct and loop only, and agents based on them")
        if experiment.ablate and any(one.name in ABLATIONS and not one.base for one in agents):
            raise InputError(
                f"--ablate needs the names {', '.join(ABLATIONS)}, and an installed agent has one"
            )
        pairs += [(model, agent) for agent in agents]
    for label, count in Counter(model.label for model in experiment.models).items():
        if count > 1:
            raise InputError(f"{label} is given twice; to compare its settings, give each entry its own name")
    versions = {(program.name, program.version) for _, agent in pairs for program in agent.programs}
    if len(versions) > len(dict(versions)):
        raise InputError("one command can use one version of each agent program; run the other on its own")
    return pairs


def _plan_arm(
    experiment: Experiment,
    model: ModelEntry,
    agent: AgentSpec,
    variant: str,
    presented: Mapping[str, PresentedTask],
    variant_settings: VariantSettings,
    prompts: Prompts,
    blobs: Blobs,
) -> ArmPlan:
    definitions = definitions_of(agent.name, experiment.custom_agents)
    if agent.base == VOTE:
        experiment = experiment.model_copy(update={"rollouts": 1})
    for definition in definitions:
        experiment = experiment.model_copy(update=definition.overrides)
    prompt_builder = PromptBuilder(
        prompts,
        confidence=experiment.confidence,
        step_by_step=variant == "cot",
        tiles=agent.tiles,
        tools=agent.tools,
        limits=experiment.limits,
        is_loop=isinstance(agent.in_sandbox, Loop),
    )
    prompt_builder = with_custom_prompts(prompt_builder, agent, definitions)
    prompts = prompt_builder.prompts
    if agent.tiles:
        _check_room_for_tiles(model, presented)
    for one in {(one.question.kind, len(one.question.images)): one for one in presented.values()}.values():
        prompt_builder.validate(one.question, one.demonstration, direct=agent.in_sandbox is None)
    demonstrates = any(one.demonstration for one in presented.values())
    templates = prompt_builder.templates(
        direct=agent.in_sandbox is None, demonstrates=demonstrates, hints=variant in HINTS
    )
    setup = dict(agent.in_sandbox.setup(model.spec)) if agent.in_sandbox else {}
    if agent.image:
        setup["image"] = agent.image
    if agent.base == VOTE:
        setup[MAX_VOTES] = experiment.max_votes
    if model.image_limits:
        setup["image_limits"] = dict(model.image_limits)
    if model.image_detail:
        setup["image_detail"] = model.image_detail
    if demonstrates or any(one.images_from for one in presented.values()):
        setup["variant_settings"] = variant_settings.model_dump(mode="json")
    arm = Arm(
        name=model.arm_names.get(agent.name, f"{model.label}:{agent.name}")
        + ("" if variant == "base" else f"+{variant}"),
        model=model.model,
        label=model.label,
        agent=agent.name,
        base=agent.base,
        variant=variant,
        parameters=model.parameters,
        limits=experiment.limits,
        confidence=experiment.confidence,
        prompts={name: blobs.put(prompts.text(name).encode()) for name in templates},
        replaced_prompts=tuple(sorted(prompts.replaced.intersection(templates))),
        setup=setup,
    )
    return ArmPlan(arm, model.spec, agent, prompt_builder, presented, experiment.rollouts)


def _check_room_for_tiles(model: ModelEntry, presented: Mapping[str, PresentedTask]) -> None:
    most = model.effective_image_limits.max_images
    for task_id, one in presented.items():
        others = len(one.demonstration.question.images) if one.demonstration else 0
        if not tiles_each(len(one.question.images), others, most):
            raise InputError(
                f"a request to {model.model} holds {most} images, which leaves no room for the tiles of the "
                f"task {task_id}. Leave that task out, or name the other agents with -a"
            )
