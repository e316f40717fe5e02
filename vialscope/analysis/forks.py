"""An attempt's forks, by step and edit, and how often each branch ended right."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vialscope.analysis.cost.money import add_up
from vialscope.records import Fork, Result, Spend
from vialscope.store.results import load_result
from vialscope.store.store import Store


@dataclass(frozen=True)
class Branch:
    """The forks that continued from one step with one edit, or with none."""

    fork: Fork
    results: Sequence[Result]

    @property
    def scored(self) -> int:
        return sum(result.correct is not None for result in self.results)

    @property
    def right(self) -> int:
        return sum(bool(result.correct) for result in self.results)

    @property
    def spend(self) -> Spend:
        return add_up(result.spend for result in self.results)

    @property
    def edits(self) -> dict[str, str]:
        given = {"say": self.fork.say, "result": self.fork.result, "model": self.fork.model}
        return {name: text for name, text in given.items() if text is not None}

    @property
    def diverged_steps(self) -> list[int]:
        """The kept steps whose commands gave other output when they were run again."""
        resumptions = (one for result in self.results for one in result.attempt.resumptions)
        return sorted({step for one in resumptions for step in one.diverged_steps if step <= self.fork.step})

    @property
    def not_restored(self) -> list[str]:
        resumptions = (one for result in self.results for one in result.attempt.resumptions)
        return list(dict.fromkeys(text for one in resumptions for text in one.not_restored))

    @property
    def only_repeats(self) -> bool:
        """The model had finished, and got no turn, so its forks are copies of one answer."""
        return bool(self.scored) and not self.spend.calls

    def p_value(self, other: "Branch") -> float | None:
        """Fisher's exact test, two-sided, of the two being right equally often."""
        if not (self.scored and other.scored) or self.only_repeats or other.only_repeats:
            return None
        right = self.right + other.right
        ways = [
            math.comb(self.scored, ours) * math.comb(other.scored, right - ours) for ours in range(right + 1)
        ]
        return sum(count for count in ways if count <= ways[self.right]) / sum(ways)


def branches_of(store: Store, attempt_id: str, verdicts: str | None = None) -> list[Branch]:
    """By step, the unchanged branch first."""
    forks: dict[str, Fork] = {}
    results = defaultdict(list)
    for attempt in store.forks_of(attempt_id):
        assert attempt.fork
        key = attempt.fork.model_dump_json()
        forks[key] = attempt.fork
        results[key].append(load_result(store, attempt.id, verdicts))
    branches = (Branch(fork, results[key]) for key, fork in forks.items())
    return sorted(branches, key=lambda branch: (branch.fork.step, branch.fork.is_edited))
