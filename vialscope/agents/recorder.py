"""An attempt's steps, stored as they happen."""

import time
from collections import Counter

from vialscope.models.messages import Reply
from vialscope.records import Activity, LeftFile, SelfReport, Step
from vialscope.store.store import Store


class Recorder:
    def __init__(self, store: Store, attempt_id: str) -> None:
        self.blobs = store.blobs
        self.files: list[LeftFile] = []
        self.self_report: SelfReport | None = None
        self._store = store
        self._attempt_id = attempt_id
        self._counts: Counter[str] = Counter()
        self._command_ids: set[str] = set()

    @property
    def activity(self) -> Activity:
        return Activity(**self._counts)

    def add(self, step: Step) -> None:
        self._store.add_step(self._attempt_id, step.model_copy(update={"at": time.time()}))
        self._command_ids.update(call.id for call in step.tool_calls if call.command is not None)
        ends_command = step.kind == "tool_result" and step.tool_call_id in self._command_ids
        if ends_command:
            # Some providers use the same call id in every turn.
            self._command_ids.discard(str(step.tool_call_id))
        self._counts.update(
            turns=int(step.kind == "reply"),
            commands=int(ends_command),
            failed_commands=int(ends_command and step.failed),
            images_seen=len(step.images),
            resized_images=sum(shown.resized_from is not None for shown in step.images),
            refusals=int(step.kind == "refusal"),
        )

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
