"""How many direct rollouts a vote counts, and whose it can reuse."""

from collections.abc import Iterable
from statistics import fmean

from vialscope.records import DIRECT, LOOP, Arm
from vialscope.store.store import Store

FEWEST_VOTES = 3
MAX_VOTES = "max_votes"  # in a vote's setup

_VOTES_SO_FAR = """
SELECT json_array_length(record, '$.ballots') AS votes FROM attempts
WHERE arm = ? AND votes AND status != 'limit' LIMIT 1
"""
_MEAN_BY_TASK = """
SELECT task_id, total(cost_usd) / count(DISTINCT attempts.id),
    total(input_tokens + output_tokens) / count(DISTINCT attempts.id), max(unpriced)
FROM attempts JOIN calls ON attempts.id = attempt_id
WHERE arm = ? AND role = 'solver' AND status != 'error' AND NOT abandoned GROUP BY task_id
"""


def direct_arm_of(vote: Arm, arms: Iterable[Arm]) -> Arm | None:
    """The arm that sends the very request that the vote would."""

    def request(arm: Arm) -> object:
        setup = {name: value for name, value in arm.setup.items() if name != MAX_VOTES}
        return arm.label, arm.variant, arm.parameters, arm.confidence, arm.prompts, setup

    return next((arm for arm in arms if arm.agent == DIRECT and request(arm) == request(vote)), None)


def max_votes(vote: Arm) -> int:
    return int(str(vote.setup[MAX_VOTES]))


def votes_of(vote: Arm, store: Store) -> int | None:
    """As many as the arm has counted so far, or as cost what `loop` does. None where the run can't say."""
    if counted := store.query(_VOTES_SO_FAR, vote.name).fetchone():
        return int(counted[0])
    arms = [arm for arm in store.arms().values() if (arm.label, arm.variant) == (vote.label, vote.variant)]
    direct, loop = (
        {
            task: means
            for arm in arms
            if arm.agent == agent
            for task, *means in store.query(_MEAN_BY_TASK, arm.name)
        }
        for agent in (DIRECT, LOOP)
    )
    if not (tasks := direct.keys() & loop.keys()):
        return None
    (cost, tokens, unpriced), (loop_cost, loop_tokens, loop_unpriced) = (
        [fmean(column) for column in zip(*(arm[task] for task in tasks), strict=True)]
        for arm in (direct, loop)
    )
    if cost and not (unpriced or loop_unpriced):
        ratio = loop_cost / cost
    elif tokens:
        ratio = loop_tokens / tokens
    else:
        return None
    return max(FEWEST_VOTES, min(max_votes(vote), round(ratio)))


def rollouts_counted(rollout: int, votes: int) -> range:
    """The direct rollouts behind one rollout of a vote. No two votes share any."""
    return range((rollout - 1) * votes + 1, rollout * votes + 1)
