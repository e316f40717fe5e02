"""What the gain from tools is owed to. docs/method.md gives the formulas."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from vialscope.analysis.metrics.comparisons import compare
from vialscope.analysis.statistics import Effect, paired_test
from vialscope.analysis.study import BASE, Study, StudyArm, TaskResults, jointly_scored
from vialscope.formatting import Bound
from vialscope.records import DIRECT, LOOP, VOTE, Record

# Each effect is a weighted sum of the arms' accuracies on a task.
WEIGHTS: dict[str, dict[str, float]] = {
    "gain": {LOOP: 1, DIRECT: -1},
    "looking": {"look": 0.5, DIRECT: -0.5, LOOP: 0.5, "code": -0.5},
    "computing": {"code": 0.5, DIRECT: -0.5, LOOP: 0.5, "look": -0.5},
    "tiles": {"tiles": 1, DIRECT: -1},
    "voting": {VOTE: 1, DIRECT: -1},
}
# A user's own program may have one of these names, and has no base.
_BASES = {DIRECT: None, LOOP: None, "look": LOOP, "code": LOOP, "tiles": DIRECT, VOTE: VOTE}

SharedTask = dict[str, TaskResults]  # one task, by agent


class VotingEffect(Effect):
    rollouts: int
    # Against `loop`, whose cost a vote is meant to match.
    cost_ratio: float | None
    cost_ratio_bound: Bound | None
    token_ratio: float | None
    token_ratio_bound: Bound | None


class Effects(Record):
    """Against `direct`. `looking` and `computing` add up to `gain`."""

    gain: Effect | None = None
    looking: Effect | None = None
    computing: Effect | None = None
    tiles: Effect | None = None
    voting: Effect | None = None
    tasks: dict[str, int] = {}  # by effect

    @property
    def by_name(self) -> dict[str, Effect]:
        return {name: effect for name in WEIGHTS if (effect := getattr(self, name))}


class Attribution(Effects):
    label: str
    arms: dict[str, str] = {}  # by agent
    voting: VotingEffect | None = None
    by_domain: dict[str, Effects] = {}


def ablation_arms(arm: StudyArm, study: Study) -> dict[str, StudyArm]:
    """The arms of its model, by agent: from its own run or, failing that, from another."""
    arms: dict[str, StudyArm] = {}
    for other in sorted(study.arms.values(), key=lambda other: other.run is not arm.run):
        if is_in_ablation(other) and (other.arm.label, other.arm.model) == (arm.arm.label, arm.arm.model):
            arms.setdefault(other.arm.agent, other)
    return arms


def attributions(study: Study) -> list[Attribution]:
    """One for each `direct` arm, and one with no effects for a model that has none."""
    found = []
    for label in dict.fromkeys(arm.arm.label for arm in study.arms.values()):
        own = (arm for arm in study.arms.values() if arm.arm.label == label and is_in_ablation(arm))
        directs = [arm for arm in own if arm.arm.agent == DIRECT]
        found += [_attribution(ablation_arms(arm, study)) for arm in directs] or [Attribution(label=label)]
    return found


def is_in_ablation(arm: StudyArm) -> bool:
    return arm.arm.variant == BASE and (arm.arm.agent, arm.arm.base) in _BASES.items()


def _shared_tasks(arms: Mapping[str, StudyArm], effect: str) -> list[SharedTask]:
    if not WEIGHTS[effect].keys() <= arms.keys():
        return []
    keys = jointly_scored(arms[agent] for agent in WEIGHTS[effect])
    return [{agent: arms[agent].tasks[key] for agent in WEIGHTS[effect]} for key in keys]


def _attribution(arms: Mapping[str, StudyArm]) -> Attribution:
    direct = arms[DIRECT]
    tasks = {effect: _shared_tasks(arms, effect) for effect in WEIGHTS}
    # The gain takes the tasks of its parts, so that they add up to it.
    tasks["gain"] = tasks["looking"] or tasks["gain"]
    overall = _effects(tasks)
    every = [task[DIRECT] for own in tasks.values() for task in own]
    domains = {task.domain for task in every} if any(task.task.domain for task in every) else set()
    by_domain = {
        domain: _effects(
            {name: [one for one in own if one[DIRECT].domain == domain] for name, own in tasks.items()}
        )
        for domain in sorted(domains, key=str.casefold)
    }
    voting = overall.voting and _voting_effect(overall.voting, arms)
    return Attribution(
        **dict(overall) | {"voting": voting},
        label=direct.arm.label,
        arms={agent: arm.name for agent, arm in arms.items()},
        by_domain=by_domain,
    )


def _effects(tasks: Mapping[str, Sequence[SharedTask]]) -> Effects:
    effects = {name: _effect(own, WEIGHTS[name]) for name, own in tasks.items() if own}
    return Effects(**effects, tasks={name: len(tasks[name]) for name in effects})


def _effect(tasks: Sequence[SharedTask], weights: Mapping[str, float]) -> Effect:
    differences = [sum(weight * task[agent].rate for agent, weight in weights.items()) for task in tasks]
    return paired_test(differences, [task[DIRECT].cluster for task in tasks])


def _voting_effect(effect: Effect, arms: Mapping[str, StudyArm]) -> VotingEffect:
    vote, loop = arms[VOTE], arms.get(LOOP)
    against_loop = compare(vote, loop) if loop else None
    return VotingEffect(
        **dict(effect),
        rollouts=round(fmean(len(result.attempt.ballots) for result in vote.scored)),
        cost_ratio=against_loop and against_loop.cost_ratio,
        cost_ratio_bound=against_loop and against_loop.cost_ratio_bound,
        token_ratio=against_loop and against_loop.token_ratio,
        token_ratio_bound=against_loop and against_loop.token_ratio_bound,
    )
