"""Answering a resumed attempt's requests from its journal, so that nothing is paid for or run twice."""

import asyncio
from collections import deque
from collections.abc import Collection

from vialscope.errors import AttemptError
from vialscope.models.messages import Reply
from vialscope.models.metering.account import Account
from vialscope.records import JournalEntry, Step
from vialscope.stopwatch import Stopwatch
from vialscope.store.store import Store

DIVERGED_AFTER_S = 10.0


class DivergedError(AttemptError):
    """An agent's code, run again, did not ask for what it had asked for before."""


class JournalReplay:
    """The journal may also hold replies to an abandoned attempt. One that is used moves, with its cost."""

    def __init__(self, store: Store, account: Account, of_another_model: Collection[int | None] = ()) -> None:
        self._of_another_model = of_another_model  # calls whose replies a fork has kept
        self._store, self._account = store, account
        self._attempt_id = str(account.attempt_id)
        self._entries: dict[str, deque[JournalEntry]] = {}
        self._own_calls: set[int] = set()
        self._unrepeated = 0
        self._used_s = 0.0
        self._progress = asyncio.Event()

    def load(self) -> None:
        self._own_calls = {call.id for call in self._store.calls(self._attempt_id)}
        for entry in sorted(self._store.journal(self._attempt_id), key=self._is_own, reverse=True):
            self._entries.setdefault(entry.request, deque()).append(entry)
        self._account.recall = self.recall

    def expect_every_request(self) -> None:
        """The sandbox holds the effects of all that is on record, so nothing new may come before it."""
        self._unrepeated = sum(self._is_own(entry) for entries in self._entries.values() for entry in entries)
        self._used_s = self._account.clock.used_s

    def raise_if_diverged(self) -> None:
        if self._unrepeated:
            raise DivergedError("its code did not repeat what it had done before the interruption")

    async def recall(self, request: str) -> str | None:
        entries = self._entries.get(request)
        if not (entries and self._is_own(entries[0])):
            await self._wait_until_all_repeated()
        if not entries:
            return None
        entry = entries.popleft()
        if not self._is_own(entry) and entry.call_id is not None:
            call = self._store.call(entry.call_id)
            self._store.move_call(call, self._attempt_id)
            self._account.charge(call.budget_usd, lost=False)
        elif self._unrepeated:
            self._unrepeated -= 1
            self._account.clock.used_s = self._used_s  # the code's time up to here has been counted once
            self._progress.set()
        return entry.body

    def reply_of(self, step: Step) -> Reply:
        """With its reasoning and signatures, unless they are another model's. Format 1 kept none."""
        entry = self._store.reply_to(step.call_id) if step.call_id else None
        if entry is None or step.call_id in self._of_another_model:
            return Reply.of(step.text, tool_calls=step.tool_calls)
        return Reply.model_validate_json(entry.body)

    def _is_own(self, entry: JournalEntry) -> bool:
        return entry.call_id is None or entry.call_id in self._own_calls

    async def _wait_until_all_repeated(self) -> None:
        """Code that does several things at once may reach a new request before its last old one."""
        while self._unrepeated:
            self._progress.clear()
            try:
                with self._account.clock.paused():
                    async with Stopwatch().timeout(DIVERGED_AFTER_S):
                        await self._progress.wait()
            except TimeoutError:
                self.raise_if_diverged()
