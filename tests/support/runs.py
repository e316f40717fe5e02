"""Run folders built through the real store, with no model and no sandbox.

with building(tmp_path / "run") as run:
    run.task("t1", domain="blotting")
    run.attempt(run.arm("direct"), "t1", right=True)

example_runs.py has whole runs made with it.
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
    FailureLabel,
    InputParts,
    Price,
    ShownImage,
    Step,
    StoredImage,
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
    """A small image that is the same for the same key, and for no other."""
    data = io.BytesIO()
    Image.frombytes("L", (side, side), random.Random(key).randbytes(side * side)).save(data, "PNG")
    return data.getvalue()


class RunBuilder:
    def __init__(self, store, judge, basis=""):
        self.store, self.judge, self.basis = store, judge, basis
        self.tasks, self.arms = store.tasks(), store.arms()
        self._rollouts = Counter()
        self._judged = set()
        self._seconds = itertools.count()

    def now(self):
        return START + next(self._seconds)

    def stored_image(self, data):
        with Image.open(io.BytesIO(data)) as image:
            size = {"width": image.width, "height": image.height}
            return StoredImage(blob=self.store.blobs.put(data), mime=Image.MIME[image.format], **size)

    def task(self, name, *, images=None, question="How many cells?", answer="4", **fields):
        """`images` holds files' bytes, or keys: tasks with the same key share an image."""
        stored = [
            self.stored_image(each if isinstance(each, bytes) else png(each)) for each in images or [name]
        ]
        shown = [TaskImage(name="image.png", original=p.blob, suffix=".png", rendered=p) for p in stored]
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
        fields.setdefault("basis", self.basis)
        fields.setdefault("reasoning", "The same number." if correct else "Another number.")
        self.store.add_verdict(
            Verdict(task_id=task, candidate=candidate, judge=judge, correct=correct, at=self.now(), **fields)
        )

    def label(
        self, attempt, code, *, scheme="vials", classifier="openai/classifier", reason="It miscounted."
    ):
        self.store.add_label(
            FailureLabel(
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
        attempt = attempt.replace(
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
            self.store.add_step(attempt.id, step.replace(at=self.now()))

    def _input_parts(self, arm, turn):
        if self.arms[arm].agent == "direct":
            return InputParts(fixed_prompt=120, task=40, images=800)
        later = {"images": 800 * (turn == 1), "tool_output": 300 * (turn > 0), "history": 700 * turn}
        return InputParts(fixed_prompt=900, task=40, **later)

    def _trajectory(self, attempt, calls):
        task = self.tasks[attempt.task_id]
        shown = ShownImage(rendered=task.images[0].rendered, task_image=0)
        direct = self.arms[attempt.arm].agent == "direct"
        yield Step(kind="system", text="You are a scientist.")
        yield Step(kind="user", text=task.question, images=[shown] if direct else [])
        for turn, call in enumerate([] if direct else calls[:-1]):
            if turn:
                tool = ToolCall(id=f"c{turn}", name="bash", arguments='{"command": "ls"}', command="ls")
                result = {"text": "image.png", "exit_code": 0, "seconds": 0.01}
            else:
                tool = ToolCall(id="c0", name="view_image", arguments='{"path": "/task/image.png"}')
                result = {"images": [shown.replace(path="/task/image.png")]}
            yield Step(kind="reply", reasoning="I should look closer.", tool_calls=[tool], call_id=call.id)
            yield Step(kind="tool_result", tool_call_id=tool.id, **result)
        answer = "I can't tell." if attempt.candidate is None else f"ANSWER: {attempt.candidate}"
        if not direct and attempt.candidate is not None:
            yield Step(kind="answer", text=answer)
        if calls:
            yield Step(kind="reply", text=answer, call_id=calls[-1].id)


@contextmanager
def building(folder, judge=JUDGE, basis=""):
    with open_run(folder, "create") as store, store.transaction():
        set_judge(store, judge, basis)
        yield RunBuilder(store, judge, basis)


def loaded(folder, verdicts=None):
    with open_run(folder) as store:
        return load_run(store, verdicts)
