"""One attempt on a terminal. All that a model or a task wrote passes through `plain`."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vialscope.analysis.cost.money import cost_bound, tokens_bound
from vialscope.analysis.forks import branches_of
from vialscope.cli.printing.tables import facts_table
from vialscope.formatting import (
    SIGNS,
    accepted_range,
    counted,
    describe_abandoned,
    describe_fork,
    describe_imported,
    dollars,
)
from vialscope.records import STAND_IN, Call, Result, ShownImage, Spend, Step, Task
from vialscope.store.results import load_result
from vialscope.store.store import Store
from vialscope.terminal import plain

_TITLES = {
    "system": ("system prompt", "dim"),
    "user": ("prompt", "bold"),
    "reply": ("model", "bold cyan"),
    "tool_result": ("tool result", "bold magenta"),
    "answer": ("answer.txt", "bold green"),
    "note": ("note", "yellow"),
    "refusal": ("refused by the gateway", "bold red"),
}


def print_trajectory(store: Store, attempt_id: str, out: Console, verdicts: str | None = None) -> None:
    result = load_result(store, attempt_id, verdicts)
    attempt, task = result.attempt, store.task_of(result.attempt)
    stand_in = " (a stand-in, not a real model)" if store.arms()[attempt.arm].model == STAND_IN else ""
    out.print(
        plain(f"{attempt.id}: {attempt.arm}{stand_in}, task {task.id}, rollout {attempt.rollout}", "bold")
    )
    if attempt.abandoned:
        out.print(plain(describe_abandoned(attempt), "yellow"))
    if attempt.imported:
        out.print(plain(describe_imported(attempt.imported)))

    calls = {call.id: call for call in store.calls(attempt.id)}
    for number, step in enumerate(store.steps(attempt.id), 1):
        call = calls.get(step.call_id) if step.call_id else None
        out.print()
        is_before_fork = attempt.fork and number <= attempt.fork.step
        out.print(
            _heading(
                number, step, call, None if is_before_fork else step.at - (attempt.started_at or step.at)
            )
        )
        for text in _body(step, store):
            out.print(text, soft_wrap=True)  # unwrapped, so that a command can be copied
    out.print()
    out.print(_ending(result, task, [call for call in calls.values() if call.outcome != "ok"]))
    for branch in branches_of(store, attempt.id, verdicts):
        ids = " ".join(each.attempt.id for each in branch.results)
        forked = f"Forks from step {branch.fork.step}, {describe_fork(branch.fork)}"
        out.print(plain(f"{forked}: {branch.right} of {branch.scored} right ({ids})"), soft_wrap=True)


def _heading(number: int, step: Step, call: Call | None, elapsed: float | None) -> Text:
    title, style = _TITLES[step.kind]
    facts = ["before the fork" if elapsed is None else f"at {elapsed:.1f} s"]
    if step.thread != "main":
        facts.append(step.thread)
    if step.failed:
        facts.append("failed")
    if call:
        usage = call.usage
        facts.append(
            f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage else "usage unknown"
        )
        facts.append("cost unknown" if call.cost_usd is None else dollars(call.cost_usd))
    return Text.assemble((f"{number}. {title}", style), plain(f"  {' · '.join(facts)}", "dim"))


def _body(step: Step, store: Store) -> list[Text]:
    body = [plain(_image_line(shown, store), "blue") for shown in step.images]
    if step.reasoning:
        body.append(plain(f"Thinking: {step.reasoning.strip()}", "italic dim"))
    if step.text:
        body.append(plain(step.text.rstrip()))
    for call in step.tool_calls:
        body.append(
            plain(f"{call.name} {call.arguments}" if call.command is None else f"$ {call.command}", "cyan")
        )
    return body


def _image_line(shown: ShownImage, store: Store) -> str:
    facts = [f"{shown.rendered.width}×{shown.rendered.height}"]
    if shown.resized_from:
        facts.append("reduced from {}×{}".format(*shown.resized_from))
    if shown.box:
        facts.append(f"part {list(shown.box)}")
    return f"[image {', '.join(facts)}] {store.blobs.path(shown.rendered.blob)}"


def _ending(result: Result, task: Task, failed_calls: list[Call]) -> Table:
    attempt, verdict = result.attempt, result.verdict
    score = {True: "correct", False: "incorrect", None: "not scored"}[result.correct]
    bounds = accepted_range(task)
    rows = {
        "Status": f"{attempt.status}: {attempt.detail}" if attempt.detail else attempt.status,
        "Candidate": attempt.candidate or "(none)",
        "Confidence": str(attempt.confidence or ""),
        "Reference": f"{task.reference} ({bounds})" if bounds else task.reference,
        "Verdict": f"{score}, by {verdict.judge}: {verdict.reasoning}" if verdict else score,
        "Spend": _spend(result.spend, of_calls=not attempt.imported),
        "Failed calls": "\n".join(
            f"{call.outcome}: {call.error or ''}".rstrip(": ") for call in failed_calls
        ),
        "Files left": ", ".join(file.path for file in attempt.files),
    }
    return facts_table(rows, "bold")


def _spend(spend: Spend, *, of_calls: bool) -> str:
    tokens = f"{SIGNS[tokens_bound(spend)]}{spend.input_tokens:,} tokens in, {spend.output_tokens:,} out"
    facts = [
        counted(spend.calls, "call"),
        tokens if spend.tokens_are_known else "tokens unknown",
        dollars(spend.cost_usd, cost_bound(spend)) if spend.cost_is_known else "cost unknown",
    ]
    if not of_calls:
        return "; ".join(facts[1:])
    if spend.unknown_usage_calls:
        facts.append(f"{spend.unknown_usage_calls} with unknown usage")
    if spend.unpriced_calls:
        facts.append(f"{spend.unpriced_calls} unpriced")
    return "; ".join(facts)
