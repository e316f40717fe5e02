"""Attempts in Harbor's Agent Trajectory Interchange Format."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from vialscope.analysis.cost.ledger import Tally
from vialscope.analysis.exports.rows import AttemptTable
from vialscope.analysis.hide_answers import redact_call, redact_runs, redact_steps
from vialscope.errors import InputError
from vialscope.records import Arm, Call, RunData, Step, StoredImage, ToolCall
from vialscope.store.results import read_run
from vialscope.store.store import Store

Json = dict[str, Any]

_SCHEMA = "ATIF-v1.8"
_MAIN = "main"
_IMAGES = "images"
_TRAJECTORY_FILE = re.compile(r"a\d+\.json")
_EXPORTED = re.compile(rf"{_TRAJECTORY_FILE.pattern}|{_IMAGES}/[0-9a-f]{{64}}\.\w+")
_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp", "image/gif": ".gif"}
_NOTES = (
    "The totals are from vialscope's ledger, over every solver call, subagents included. A call that gave no "
    "reply is an agent step with an empty message."
)


def write_atif(store: Store, folder: Path, verdicts: str | None = None, *, no_answers: bool = False) -> None:
    """A file for each attempt, and each image once under images/. A live run is read at one moment."""
    with store.transaction():
        run = read_run(store, verdicts, with_sent=False)
        _write(store, redact_runs([run])[0] if no_answers else run, folder, no_answers)


def _write(store: Store, run: RunData, folder: Path, no_answers: bool) -> None:
    _clear_earlier_export(folder)
    table = AttemptTable(run, no_answers=no_answers)
    agents = {name: _agent(arm) for name, arm in run.arms.items()}

    def save_image(image: StoredImage) -> str:
        path = f"{_IMAGES}/{image.blob}{_SUFFIXES[image.mime]}"
        if not (folder / path).is_file():
            (folder / path).write_bytes(store.blobs.get(image.blob))
        return path

    for result in run.results:
        attempt = result.attempt
        if not _TRAJECTORY_FILE.fullmatch(f"{attempt.id}.json"):
            raise InputError(f"the attempts in {store.folder} are damaged: {attempt.id!r} is not an id")
        calls = [call for call in store.calls(attempt.id) if call.role == "solver"]
        steps = store.steps(attempt.id)
        if no_answers:
            calls, steps = list(map(redact_call, calls)), redact_steps(steps, run.tasks[attempt.task_id])
        builder = _TrajectoryBuilder(attempt.id, calls, save_image)
        builder.add_steps(steps, if_empty=f"No step was recorded: {attempt.detail}")
        document = builder.document(f"{run.name}/{attempt.id}", agents[attempt.arm])
        document["extra"] = table.row(result)
        (folder / f"{attempt.id}.json").write_bytes(to_json(document, indent=2, inf_nan_mode="strings"))


def _clear_earlier_export(folder: Path) -> None:
    """An earlier export is replaced, since an attempt abandoned since then would be counted twice.

    Its images go too: they may be another run's, and exports get shared.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and ATIF is a folder; give -o a new or empty one")
    entries = [*folder.glob("[!.]*"), *folder.glob(f"{_IMAGES}/[!.]*")]
    entries = [path for path in entries if path != folder / _IMAGES]
    if not all(_EXPORTED.fullmatch(path.relative_to(folder).as_posix()) for path in entries):
        raise InputError(f"{folder} holds other files; give -o a new or empty folder")
    for path in entries:
        path.unlink()
    (folder / _IMAGES).mkdir(parents=True, exist_ok=True)


def _agent(arm: Arm) -> Json:
    return {
        "name": arm.agent,
        "version": str(arm.setup.get("version") or version("vialscope")),
        "model_name": arm.model,
        "extra": {"arm": arm.name, "variant": arm.variant, "parameters": arm.parameters},
    }


def _without_empty(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class _TrajectoryBuilder:
    """One attempt's steps as ATIF's, in a list for each thread. Every call is in exactly one step."""

    def __init__(
        self, attempt_id: str, calls: Sequence[Call], save_image: Callable[[StoredImage], str]
    ) -> None:
        self._attempt_id, self._calls, self._save_image = attempt_id, calls, save_image
        self._unplaced = {call.id: call for call in calls}
        self._steps: dict[str, list[Json]] = {_MAIN: []}
        self._thread_calls: dict[str, list[Call]] = {}

    def add_steps(self, steps: Sequence[Step], if_empty: str) -> None:
        answered = {step.call_id for step in steps if step.kind == "reply"}
        unanswered = [call for call in self._calls if call.id not in answered]
        for step in steps:
            while step.kind == "reply" and unanswered and unanswered[0].id < (step.call_id or 0):
                self._add_unanswered(unanswered.pop(0))
            if step.thread not in self._steps:
                self._open_thread(step)
            self._add_step(step)
        for call in unanswered:
            self._add_unanswered(call)
        if not self._steps[_MAIN]:
            self._append(_MAIN, source="system", message=if_empty)

    def document(self, session: str, agent: Json) -> Json:
        def trajectory(thread: str, calls: Sequence[Call]) -> Json:
            return {
                "schema_version": _SCHEMA,
                "session_id": session,
                "trajectory_id": self._id_of(thread),
                "agent": agent,
                "steps": self._steps[thread],
                "final_metrics": _final_metrics(calls, len(self._steps[thread])),
            }

        others = [trajectory(name, self._thread_calls.get(name, [])) for name in self._steps if name != _MAIN]
        return trajectory(_MAIN, self._calls) | _without_empty(notes=_NOTES, subagent_trajectories=others)

    def _id_of(self, thread: str) -> str:
        return self._attempt_id if thread == _MAIN else f"{self._attempt_id}/{thread}"

    def _append(self, thread: str, **fields: Any) -> Json:
        self._steps[thread].append(
            added := {"step_id": len(self._steps[thread]) + 1, **_without_empty(**fields)}
        )
        return added

    def _open_thread(self, step: Step) -> None:
        self._steps[step.thread] = []
        reference = {"subagent_trajectory_ref": [{"trajectory_id": self._id_of(step.thread)}]}
        self._append(
            _MAIN,
            timestamp=_timestamp(step.at),
            source="system",
            message=f"A subagent or side call began: {step.thread}",
            observation={"results": [reference]},
        )

    def _add_step(self, step: Step) -> None:
        common = {"timestamp": _timestamp(step.at), "message": self._content(step)}
        if step.kind == "reply":
            call = self._unplaced.pop(step.call_id or 0, None)
            self._append(
                step.thread,
                **common,
                source="agent",
                reasoning_content=step.reasoning or None,
                tool_calls=[_tool_call(each) for each in step.tool_calls],
                **(self._call_metrics(call, step.thread) if call else {}),
            )
        elif step.kind == "tool_result" and (caller := self._step_that_called(step)):
            extra = _without_empty(failed=step.failed, exit_code=step.exit_code, seconds=step.seconds)
            result = {"source_call_id": step.tool_call_id, "content": common["message"], "extra": extra}
            caller.setdefault("observation", {"results": []})["results"].append(result)
        else:
            extra = {} if step.kind in ("system", "user") else {"kind": step.kind}
            self._append(
                step.thread, **common, source="user" if step.kind == "user" else "system", extra=extra
            )

    def _add_unanswered(self, call: Call) -> None:
        self._append(
            _MAIN,
            timestamp=_timestamp(call.started_at),
            source="agent",
            message="",
            extra=_without_empty(outcome=call.outcome, error=call.error),
            **self._call_metrics(call, _MAIN),
        )

    def _step_that_called(self, result: Step) -> Json | None:
        """The latest, since some providers use the same call id in every turn."""
        for step in reversed(self._steps[result.thread]):
            if any(call["tool_call_id"] == result.tool_call_id for call in step.get("tool_calls", [])):
                return step
        return None

    def _content(self, step: Step) -> str | list[Json]:
        if not step.images:
            return step.text
        parts: list[Json] = [
            {
                "type": "image",
                "source": {"media_type": shown.rendered.mime, "path": self._save_image(shown.rendered)},
            }
            for shown in step.images
        ]
        return [*parts, *([{"type": "text", "text": step.text}] if step.text else [])]

    def _call_metrics(self, call: Call, thread: str) -> Json:
        self._thread_calls.setdefault(thread, []).append(call)
        usage = call.usage
        metrics = usage and _without_empty(
            prompt_tokens=usage.input_tokens,
            completion_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            cost_usd=call.cost_usd,
            extra=usage.model_dump(include={"cache_write_tokens", "reasoning_tokens", "partial"}),
        )
        return {"model_name": call.model, "llm_call_count": 1, "metrics": metrics}


def _tool_call(call: ToolCall) -> Json:
    try:
        arguments = from_json(call.arguments, allow_inf_nan=False)
    except ValueError:
        arguments = None
    # ATIF wants an object, and a model may have written free text or broken JSON.
    arguments = arguments if isinstance(arguments, dict) else {"raw": call.arguments}
    return {"tool_call_id": call.id, "function_name": call.name, "arguments": arguments}


def _final_metrics(calls: Sequence[Call], steps: int) -> Json:
    total = sum(map(Tally.of, calls), Tally()).breakdown()
    return _without_empty(
        total_prompt_tokens=total.input_tokens,
        total_completion_tokens=total.output_tokens,
        total_cached_tokens=total.cached_tokens,
        total_cost_usd=total.cost_usd,
        total_steps=steps,
        extra=total.model_dump(include={"calls", "unknown_usage_calls", "unpriced_calls"}),
    )
