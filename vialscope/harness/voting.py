"""The `vote` agent. It counts the direct rollouts that the run has, and buys the rest itself.

So `direct` keeps its own number of rollouts, and each call is billed to one attempt.
"""

import itertools
from collections.abc import Awaitable, Callable, Iterable
from statistics import fmean

from vialscope.agents.base import Job
from vialscope.errors import AttemptError
from vialscope.formatting import counted, shortened
from vialscope.grader.consensus import majority
from vialscope.grader.grading import Grader
from vialscope.records import DIRECT, LOOP, VOTE, Arm, Attempt, Ballot
from vialscope.store.store import Store

FEWEST_VOTES = 3
MAX_VOTES = "max_votes"  # in a vote's setup

_VOTES_SO_FAR = """
SELECT json_array_length(record, '$.ballots') AS votes FROM attempts
WHERE arm = ? AND votes AND status != 'limit' ORDER BY rowid LIMIT 1
"""
_VOTES_AT_TASK = """
SELECT max(json_array_length(record, '$.ballots')) FROM attempts
WHERE arm = ? AND task_id = ? AND NOT abandoned AND status != 'limit'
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


def vote_count(vote: Arm, store: Store) -> int | None:
    """As many as the arm's first vote counted, or as cost what `loop` does. None where the run can't say."""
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


# One more direct call: the attempt as that call alone would leave it, and the call's ledger row.
Ask = Callable[[], Awaitable[tuple[Attempt, int | None]]]


class Voting:
    def __init__(self, store: Store, grader: Grader) -> None:
        self._store, self._grader = store, grader
        arms = store.arms().values()
        votes = (arm for arm in arms if arm.base == VOTE)
        self._direct = {vote.name: arm.name for vote in votes if (arm := direct_arm_of(vote, arms))}
        self._counts: dict[str, int] = {}  # by arm

    async def vote(self, job: Job, arm: Arm, attempt: Attempt, ask: Ask) -> Attempt:
        rollouts = rollouts_counted(attempt.rollout, self._count(arm, attempt.task_id))
        reused = {rollout: self._ended_direct(attempt, rollout) for rollout in rollouts}
        cast: list[tuple[int, Attempt, int | None]] = []
        for rollout, earlier in reused.items():
            ended, call_id = (earlier, None) if earlier else await ask()
            cast.append((rollout, ended, call_id))
            if ended.limit == "cost" and not earlier:
                attempt = attempt.replace(status="limit", limit="cost", detail=ended.detail)
                break

        steps = {step.call_id: n for n, step in enumerate(self._store.steps(attempt.id), 1) if step.call_id}
        ballots = [
            Ballot(
                rollout=rollout,
                status=ended.status,
                candidate=ended.candidate,
                attempt_id=ended.id if reused[rollout] else None,
                step=steps.get(call_id or 0),
            )
            for rollout, ended, call_id in cast
        ]
        agrees = self._grader.vote_judge(attempt.id)
        winners = await majority(job.question, [ballot.candidate for ballot in ballots], agrees)
        job.recorder.note(_tally(ballots, winners))
        # With no readable answer the vote fails as its first rollout did.
        _, chosen, _ = cast[winners[0] if winners else 0]
        attempt = attempt.replace(ballots=ballots, candidate=chosen.candidate, confidence=chosen.confidence)
        if attempt.status == "limit":
            return attempt
        return attempt.replace(status=chosen.status, limit=chosen.limit, detail=chosen.detail)

    def _count(self, arm: Arm, task_id: str) -> int:
        """Merged shards may differ in it. A task keeps its own, or two of its votes would overlap."""
        if arm.name not in self._counts:
            self._counts[arm.name] = vote_count(arm, self._store) or max_votes(arm)
        (at_task,) = self._store.query(_VOTES_AT_TASK, arm.name, task_id).fetchone()
        return int(at_task or self._counts[arm.name])

    def transfer_reply(self, attempt: Attempt) -> Ballot | None:
        """Give a direct attempt the reply that a vote has bought for its rollout. Its cost moves on use."""
        for name in (vote for vote, direct in self._direct.items() if direct == attempt.arm):
            for number in itertools.count(1):
                if (vote := self._store.attempt_at(name, attempt.task_id, number)) is None:
                    break
                for ballot in vote.ballots:
                    if ballot.rollout == attempt.rollout and ballot.attempt_id is None:
                        self._transfer(vote, ballot, attempt)
                        return ballot
        return None

    def _transfer(self, vote: Attempt, ballot: Ballot, to: Attempt) -> None:
        ballots = [each.replace(attempt_id=to.id) if each is ballot else each for each in vote.ballots]
        with self._store.transaction():
            self._store.update_attempt(vote.replace(ballots=ballots))
            if ballot.step:
                self._store.move_replies(vote.id, to.id, self._store.steps(vote.id)[ballot.step - 1].call_id)

    def _ended_direct(self, vote: Attempt, rollout: int) -> Attempt | None:
        direct = self._direct.get(vote.arm)
        attempt = self._store.attempt_at(direct, vote.task_id, rollout) if direct else None
        if attempt is None or (attempt.status == "error" and attempt.started_at is None):
            return None
        if attempt.status == "error":
            raise AttemptError("a direct rollout that it counts has yet to be finished")
        return attempt


def _tally(ballots: list[Ballot], winners: list[int]) -> str:
    lines = [f"The most common answer has {len(winners)} of {counted(len(ballots), 'vote')}, marked *:"]
    for at, ballot in enumerate(ballots):
        source = f"step {ballot.step}" if ballot.step else ballot.attempt_id or "a call"
        answer = shortened(ballot.candidate or "(no answer)", 200)
        lines.append(f"{'*' if at in winners else '-'} {source}: {answer}")
    return "\n".join(lines)
