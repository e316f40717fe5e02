"""An attempt's steps, stored as they happen."""

import time

from vialscope.models.messages import Reply
from vialscope.records import Activity, LeftFile, SelfReport, Step
from vialscope.store.store import Store
from vialscope.store.unfinished import ActivityCounter


class Recorder:
    def __init__(self, store: Store, attempt_id: str) -> None:
        self.blobs = store.blobs
        self.files: list[LeftFile] = []
        self.self_report: SelfReport | None = None
        self._store = store
        self._attempt_id = attempt_id
        self._counter = ActivityCounter()

    @property
    def activity(self) -> Activity:
        return self._counter.activity

    def add(self, step: Step) -> None:
        self._store.add_step(self._attempt_id, step.model_copy(update={"at": time.time()}))
        self._counter.add(step)

    def note(self, text: str) -> None:
        self.add(Step(kind="note", text=text))

    def reply(self, reply: Reply) -> None:
        for note in reply.notes:
            self.note(note)
        self.add(
            Step(
                kind="reply",
                text=reply.text,
                reasoning=reply.reasoning,
                tool_calls=reply.tool_calls,
                call_id=reply.call_id,
            )
        )
        if reply.truncated:
            self.note("The reply was cut at the output limit.")

    def keep_file(self, path: str, data: bytes) -> None:
        self.files.append(LeftFile(path=path, size=len(data), blob=self.blobs.put(data)))
