"""An attempt's steps, stored as they happen."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext

from vialscope.models.gateway.traffic import MAIN
from vialscope.models.messages import Reply
from vialscope.records import Activity, JournalEntry, OutputFile, SelfReport, Step
from vialscope.sandbox.snapshots import SnapshotStore
from vialscope.stopwatch import Stopwatch
from vialscope.store.store import Store
from vialscope.store.unfinished import ActivityCounter


class StepRecorder:
    """`earlier` are the steps that the attempt goes on from."""

    def __init__(self, store: Store, attempt_id: str, clock: Stopwatch, earlier: Sequence[Step] = ()) -> None:
        self.blobs = store.blobs
        self.snapshots = SnapshotStore(store)
        self.clock = clock
        self.earlier = earlier
        self.snapshot = earlier[-1].snapshot if earlier else None  # the latest, which each step names
        self.files: list[OutputFile] = []
        self.self_report: SelfReport | None = None
        self._store = store
        self._attempt_id = attempt_id
        self._counter = ActivityCounter(earlier)
        self._repeats: Counter[object] = Counter()

    @property
    def activity(self) -> Activity:
        return self._counter.activity

    def expect_repeats(self) -> None:
        """For an agent that goes on by running again from its start: each earlier step stays as it is."""
        self._repeats = Counter(_identity(step) for step in self.earlier if step.kind != "answer")

    def add(self, step: Step, entry: JournalEntry | None = None) -> Step:
        """`entry` is stored with the step or not at all."""
        if self._repeats and self._repeats[_identity(step)]:
            self._repeats[_identity(step)] -= 1
            return step
        now = {"at": time.time(), "clock_s": round(self.clock.used_s, 3), "snapshot": self.snapshot}
        with self._store.transaction() if entry else nullcontext():
            self._store.add_step(self._attempt_id, step.model_copy(update=now))
            if entry:
                self.add_to_journal(entry)
        self._counter.add(step)
        return step

    def add_to_journal(self, entry: JournalEntry) -> None:
        self._store.add_journal_entry(self._attempt_id, entry)

    def note(self, text: str) -> None:
        self.add(Step(kind="note", text=text))

    def reply(self, reply: Reply) -> None:
        for note in reply.notes:
            self.note(note)
        for step in reply_steps(reply):
            self.add(step)

    def keep_file(self, path: str, data: bytes) -> None:
        self.files.append(OutputFile(path=path, size=len(data), blob=self.blobs.put(data)))


def reply_steps(reply: Reply, thread: str = MAIN) -> list[Step]:
    step = Step(
        kind="reply",
        thread=thread,
        text=reply.text,
        reasoning=reply.reasoning,
        tool_calls=reply.tool_calls,
        call_id=reply.call_id,
    )
    if reply.truncated:
        return [step, Step(kind="note", thread=thread, text="The reply was cut at the output limit.")]
    return [step]


def _identity(step: Step) -> object:
    return step.kind, step.thread, step.text, step.call_id, step.tool_call_id, step.tool_calls
