"""Run folders built through the real store, with no model and no sandbox.

with building(tmp_path / "run") as run:
    run.task("t1", domain="blotting")
    run.attempt(run.arm("direct"), "t1", right=True)

`example_run` fills one with everything that a report can show, and `published_run` with the paper's row.
"""

import functools
import io
import itertools
import random
from collections import Counter
from contextlib import contextmanager

from PIL import Image

from vialscope.records import (
    RULES,
    Activity,
    Arm,
    Call,
    InputParts,
    Label,
    Picture,
    Price,
    SelfReport,
    Shown,
    Step,
    Task,
    TaskImage,
    ToolCall,
    Usage,
    Verdict,
)
from vialscope.store.folder import open_run
from vialscope.store.results import load_run, set_judge

MODEL = "openai/vlm"
JUDGE = "openai/judge"
PRICE = Price(input=2.0, output=10.0, cached_input=0.5, cache_write=2.5)
SENT = {"temperature": 1.0, "max_completion_tokens": 32768}
START = 1_800_000_000.0


def used(input_tokens=1000, output_tokens=100, **parts):
    return Usage(input_tokens=input_tokens, output_tokens=output_tokens, **parts)


@functools.cache
def png(key, side=16):
    """A small picture that is the same for the same key, and for no other."""
    data = io.BytesIO()
    Image.frombytes("L", (side, side), random.Random(key).randbytes(side * side)).save(data, "PNG")
    return data.getvalue()


class RunBuilder:
    def __init__(self, store, judge):
        self.store, self.judge = store, judge
        self.tasks, self.arms = store.tasks(), store.arms()
        self._rollouts = Counter()
        self._judged = set()
        self._seconds = itertools.count()

    def now(self):
        return START + next(self._seconds)

    def picture(self, data):
        with Image.open(io.BytesIO(data)) as image:
            size = {"width": image.width, "height": image.height}
            return Picture(blob=self.store.blobs.put(data), mime=Image.MIME[image.format], **size)

    def task(self, name, *, images=None, question="How many cells?", answer="4", **fields):
        """`images` holds files' bytes, or keys: tasks with the same key share a picture."""
        pictures = [self.picture(each if isinstance(each, bytes) else png(each)) for each in images or [name]]
        shown = [TaskImage(name="image.png", original=p.blob, suffix=".png", picture=p) for p in pictures]
        self.tasks[name] = Task(id=name, question=question, answer=answer, images=shown, **fields)
        self.store.add_task(self.tasks[name])
        return name

    def arm(self, agent="direct", *, model=MODEL, label=None, variant="base", name=None, **fields):
        label = label or model
        name = name or f"{label}:{agent}" + ("" if variant == "base" else f"+{variant}")
        self.arms[name] = Arm(name=name, model=model, label=label, agent=agent, variant=variant, **fields)
        self.store.add_arm(self.arms[name])
        return name

    def call(self, role, attempt=None, usage=used(), *, price=PRICE, model=MODEL, **fields):  # noqa: B008
        """A finished ledger row. `usage=None` is unknown, and `price=None` unpriced."""
        cost = price.cost(usage) if price and usage else None
        outcome = "ok" if usage and not usage.partial else "cut_off"
        fields = {"parameters": SENT, "outcome": outcome, "latency_s": 1.0, **fields}
        call = Call(
            role=role,
            model=model,
            attempt_id=attempt and attempt.id,
            started_at=self.now(),
            usage=usage,
            price=price,
            cost_usd=cost,
            budget_usd=cost or 0,
            **fields,
        )
        return self.store.begin_call(call)

    def verdict(self, task, candidate, correct, *, judge=None, **fields):
        judge = judge or (self.judge if self.tasks[task].kind == "open" else RULES)
        fields.setdefault("reasoning", "The same number." if correct else "Another number.")
        self.store.add_verdict(
            Verdict(task_id=task, candidate=candidate, judge=judge, correct=correct, at=self.now(), **fields)
        )

    def label(
        self, attempt, code, *, scheme="vials", classifier="openai/classifier", reason="It miscounted."
    ):
        self.store.add_label(
            Label(
                attempt_id=attempt.id,
                scheme=scheme,
                code=code,
                reason=reason,
                classifier=classifier,
                at=self.now(),
            )
        )

    def planned(self, arm, task, rollout=None):
        """An attempt that never started. Giving an earlier rollout's number abandons that one."""
        self._rollouts[arm, task] += rollout is None
        return self.store.add_attempt(arm, task, rollout or self._rollouts[arm, task])

    def attempt(
        self,
        arm,
        task,
        right=True,
        *,
        usages=None,
        price=PRICE,
        sent=SENT,
        verdict=None,
        steps=False,
        **fields,
    ):
        """A finished attempt, with a call for each usage. `right=None` leaves its candidate ungraded.

        `verdict` holds further fields of the verdict, and `fields` those of the attempt.
        """
        attempt = self.planned(arm, task, fields.pop("rollout", None))
        status = fields.setdefault("status", "answered")
        if status == "answered":
            fields.setdefault("candidate", {True: self.tasks[task].answer, False: "0", None: "?"}[right])
        calls = [
            self.call(
                "solver", attempt, usage, price=price, model=self.arms[arm].model, parameters=sent,
                input_parts=self._input_parts(arm, turn),
            )
            for turn, usage in enumerate([used()] if usages is None else usages)
        ]  # fmt: skip
        fields.setdefault(
            "activity", Activity(turns=len(calls), commands=max(0, len(calls) - 2), images_seen=1)
        )
        fields.setdefault("detail", "" if status == "answered" else status.replace("_", " "))
        attempt = attempt.but(
            started_at=calls[0].started_at if calls else None, ended_at=self.now(), **fields
        )
        self.store.update_attempt(attempt)
        if (
            attempt.candidate is not None
            and right is not None
            and (task, attempt.candidate) not in self._judged
        ):
            self._judged.add((task, attempt.candidate))
            self.verdict(task, attempt.candidate, right, **(verdict or {}))
        if steps:
            self.steps(attempt, *self._trajectory(attempt, calls))
        return attempt

    def rollouts(self, arm, task, marks, **fields):
        """One attempt for each mark: 1 right, 0 wrong, ? ungraded, - not started."""
        return [
            self.planned(arm, task)
            if mark == "-"
            else self.attempt(arm, task, {"1": True, "0": False, "?": None}[mark], **fields)
            for mark in marks
        ]

    def steps(self, attempt, *steps):
        for step in steps:
            self.store.add_step(attempt.id, step.but(at=self.now()))

    def _input_parts(self, arm, turn):
        if self.arms[arm].agent == "direct":
            return InputParts(fixed_prompt=120, task=40, images=800)
        later = {"images": 800 * (turn == 1), "tool_output": 300 * (turn > 0), "history": 700 * turn}
        return InputParts(fixed_prompt=900, task=40, **later)

    def _trajectory(self, attempt, calls):
        task = self.tasks[attempt.task_id]
        shown = Shown(picture=task.images[0].picture, task_image=0)
        direct = self.arms[attempt.arm].agent == "direct"
        yield Step(kind="system", text="You are a scientist.")
        yield Step(kind="user", text=task.question, images=[shown] if direct else [])
        for turn, call in enumerate([] if direct else calls[:-1]):
            if turn:
                tool = ToolCall(id=f"c{turn}", name="bash", arguments='{"command": "ls"}', command="ls")
                result = {"text": "image.png", "exit_code": 0, "seconds": 0.01}
            else:
                tool = ToolCall(id="c0", name="view_image", arguments='{"path": "/task/image.png"}')
                result = {"images": [shown.but(path="/task/image.png")]}
            yield Step(kind="reply", reasoning="I should look closer.", tool_calls=[tool], call_id=call.id)
            yield Step(kind="tool_result", tool_call_id=tool.id, **result)
        answer = "I can't tell." if attempt.candidate is None else f"ANSWER: {attempt.candidate}"
        if not direct and attempt.candidate is not None:
            yield Step(kind="answer", text=answer)
        if calls:
            yield Step(kind="reply", text=answer, call_id=calls[-1].id)


@contextmanager
def building(folder, judge=JUDGE):
    with open_run(folder, "create") as store, store.transaction():
        set_judge(store, judge, "")
        yield RunBuilder(store, judge)


def loaded(folder, verdicts=None):
    with open_run(folder) as store:
        return load_run(store, verdicts)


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
