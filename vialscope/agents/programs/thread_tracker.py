"""Telling a program's conversations apart, and what is new in each request.

Every request repeats its conversation so far. What the conversation's last request lacked is new.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from vialscope.models.gateway.traffic import MAIN, RequestMessage


@dataclass
class Thread:
    name: str
    caller: str  # the program's own name for the conversation, where it gives one
    opening: int  # the hash of its messages before the first reply
    has_tools: bool
    history: Counter[int] = field(default_factory=Counter)  # of its last request, by hash
    replies: int = 0  # in that history


@dataclass(frozen=True)
class ThreadUpdate:
    thread: Thread
    new: list[int]  # indexes in the request
    is_first: bool  # the conversation is new, and continues no other
    shortened: bool
    forked_from: str | None = None


class ThreadTracker:
    def __init__(self) -> None:
        self._threads: list[Thread] = []

    def follow(self, items: Sequence[RequestMessage], caller: str, has_tools: bool) -> ThreadUpdate:
        hashes = [hash(item) for item in items]
        history = Counter(hashes)
        before_any_reply = takewhile(lambda item: item.speaker != "assistant", items)
        opening = hash(tuple(item for item in before_any_reply if item.speaker != "system"))
        replies = sum(item.speaker == "assistant" for item in items)

        known = self._find(caller, opening, has_tools)
        parent = known or self._parent(items)
        unseen = history - (parent.history if parent else Counter())
        new = []
        # From the end, since of two equal messages the later is the new one.
        for index in reversed(range(len(items))):
            if unseen[hashes[index]] > 0:
                unseen[hashes[index]] -= 1
                new.append(index)
        shortened = known is not None and replies < known.replies

        thread = known or self._begin(caller, opening, has_tools)
        thread.history, thread.replies, thread.opening = history, replies, opening
        forked_from = parent.name if parent and not known else None
        return ThreadUpdate(thread, new[::-1], parent is None, shortened, forked_from)

    def _find(self, caller: str, opening: int, has_tools: bool) -> Thread | None:
        candidates = [thread for thread in self._threads if thread.caller == caller]
        same = next((thread for thread in candidates if thread.opening == opening), None)
        if same or not (caller and has_tools):
            return same
        # Compaction replaces the opening too, but the program still calls the conversation by its name.
        return next((thread for thread in candidates if thread.has_tools), None)

    def _parent(self, items: Sequence[RequestMessage]) -> Thread | None:
        """The conversation whose replies this one starts with."""
        replies = {hash(item) for item in items if item.speaker == "assistant"}
        best = max(self._threads, key=lambda thread: len(replies & thread.history.keys()), default=None)
        return best if best and replies & best.history.keys() else None

    def _begin(self, caller: str, opening: int, has_tools: bool) -> Thread:
        names = [thread.name for thread in self._threads]
        if MAIN not in names and (has_tools or not caller):
            name = MAIN
        else:
            kind = "subagent" if has_tools else "side call"
            name = f"{kind} {1 + sum(other.startswith(kind) for other in names)}"
        self._threads.append(Thread(name, caller, opening, has_tools))
        return self._threads[-1]
