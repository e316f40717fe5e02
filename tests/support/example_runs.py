"""Whole runs: the paper's published row, and one with everything that a report can show."""

import itertools
import random

from tests.support.runs import JUDGE, PRICE, building, used
from vialscope.records import Ballot, Price, SelfReport

# Domain: its tasks with 3, 2 and 1 right rollouts, and all its tasks. The paper gives only the sums.
PUBLISHED_DIRECT = {
    "blotting": (3, 4, 4, 23),
    "cell counting": (2, 1, 3, 23),
    "flow cytometry": (3, 4, 3, 23),
    "molecular structure": (3, 4, 2, 20),
    "phylogenetics": (5, 6, 3, 23),
    "plasmid maps": (2, 2, 4, 21),
    "protein structure": (2, 1, 2, 21),
    "other": (0, 1, 1, 7),
}


def published_run(folder):
    """GPT-5.6 Sol's counts: 128 of 483 right directly, and 237 with Codex."""
    with building(folder) as run:
        direct, codex = (run.arm(agent, model="gpt-5.6-sol") for agent in ("direct", "codex"))
        gains = 237 - 128
        for domain, (three, two, one, tasks) in PUBLISHED_DIRECT.items():
            for number, right in enumerate(
                [3] * three + [2] * two + [1] * one + [0] * (tasks - three - two - one)
            ):
                task = run.task(f"{domain}-{number}", domain=domain)
                gained = min(gains, 3 - right) if number % 3 == 0 else 0
                gains -= gained
                run.rollouts(direct, task, ("1" * right).ljust(3, "0"), usages=[used(1600, 2500)])
                run.rollouts(
                    codex, task, ("1" * (right + gained)).ljust(3, "0"), usages=[used(160_000, 5000)]
                )
        assert not gains
    return folder


FAILURE_CODES = [
    "ASSAY_COUNTING_ERROR",
    "MISINTERPRETED_DIAGNOSTIC_VALUE",
    "MISSED_LOAD_BEARING_EVIDENCE",
    "DIAGRAM_CONVENTION_ERROR",
    "DOMAIN_QUANTITATIVE_ERROR",
    "MISAPPLIED_DOMAIN_RULE",
    "FABRICATED_FINDING",
]
EXAMPLE_MODELS = ("openai/large-vlm", "hosted_vllm/example-lab/Small-VL-32B-Instruct-FP8")


def example_run(
    folder, *, tasks=40, models=EXAMPLE_MODELS, agents=("direct", "loop", "codex"), k=3, steps=True
):
    """Seeded, invented results, with confidence, failure labels, a second judge and some of each mishap."""
    chance = random.Random(0)
    with building(folder) as run:
        run.call("preflight", usage=used(20, 2))
        domains = list(PUBLISHED_DIRECT)
        ease = {
            run.task(
                f"task-{n}", domain=domains[n % 8], source=f"paper-{n // 4}", answer=str(4 + n % 9)
            ): chance.gauss()
            for n in range(tasks)
        }
        for (rank, model), (effort, agent) in itertools.product(enumerate(models), enumerate(agents)):
            price = Price(**{name: rate / (1 + 5 * rank) for name, rate in PRICE if rate})
            arm = run.arm(
                agent, model=model, confidence=True, setup={"translated": bool(rank and effort > 1)}
            )
            for task, easiness in ease.items():
                skill = easiness - 0.4 - 0.5 * rank + 0.7 * effort**0.5 + chance.gauss(0, 0.5)
                attempts = [
                    _example_attempt(run, chance, arm, task, skill, effort, price, steps) for _ in range(k)
                ]
                for attempt in [each for each in attempts if each.candidate != run.tasks[task].answer][:1]:
                    run.label(
                        attempt, chance.choices(FAILURE_CODES, [8 - 2 * min(effort, 3), 6, 4, 3, 2, 2, 1])[0]
                    )
        for verdict in list(run.store.verdicts())[:120]:
            run.call("judge", usage=used(500, 60), model=JUDGE)
            run.verdict(
                verdict.task_id,
                verdict.candidate,
                verdict.correct ^ (chance.random() < 0.03),
                judge="openai/second-judge",
            )
    return folder


def _example_attempt(run, chance, arm, task, skill, effort, price, steps):
    turns = 1 + effort * (1 + int(chance.lognormvariate(0.8, 0.7)))
    prompt = 1500 * (1 + effort**2)
    usages = [
        used(
            prompt + 1200 * turn,
            chance.randint(200, 900),
            cached_tokens=turn and prompt + 1200 * (turn - 1),
            reasoning_tokens=150,
        )
        for turn in range(turns)
    ]
    fields = {"usages": usages, "price": price, "steps": steps}
    if effort > 1:
        fields["self_report"] = SelfReport(
            input_tokens=sum(usage.input_tokens for usage in usages[1:]),
            output_tokens=sum(usage.output_tokens for usage in usages[1:]),
        )
    if chance.random() < 0.02:
        ending = {"status": "limit", "limit": "turns"} if effort else {"status": "no_answer"}
        return run.attempt(arm, task, **ending, **fields)
    draw = skill + chance.gauss(0, 0.6)
    candidate = str(int(run.tasks[task].answer) + (0 if draw > 0 else chance.choice([-1, 1, 1, 2])))
    confidence = min(5, max(1, round(3.9 + 0.5 * draw + chance.gauss(0, 0.8))))
    return run.attempt(arm, task, draw > 0, candidate=candidate, confidence=confidence, **fields)


def ablated_run(folder, tasks=40):
    """Looking helps much, and the rest little. `look` and `code` each lack a verdict on one task."""
    draw = random.Random(0)
    with building(folder) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        look, code = run.arm("look", base="loop"), run.arm("code", base="loop")
        tiles, vote = run.arm("tiles", base="direct"), run.arm("vote", base="vote")
        for number in range(tasks):
            task, ease = run.task(f"t{number}", domain=["gels", "cells"][number % 2]), draw.random()
            asked = []
            for arm, skill, calls in (
                (direct, 0, 1),
                (loop, 0.5, 9),
                (look, 0.45, 4),
                (code, 0.05, 6),
                (tiles, 0.1, 2),
            ):
                marks = "".join("01"[draw.random() < 0.6 * ease + skill] for _ in range(2))
                marks = "?-" if (arm, number) in ((look, 0), (code, 1)) else marks
                asked += run.rollouts(arm, task, marks, usages=[used()] * calls)
            ballots = [
                Ballot(**each.model_dump(include=set(Ballot.model_fields)), attempt_id=each.id)
                for each in asked[:2]
            ]
            ballots.append(Ballot(rollout=3, status="answered", candidate=asked[0].candidate))
            run.attempt(vote, task, asked[0].candidate == "4", ballots=ballots)
    return folder
