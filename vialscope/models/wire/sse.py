"""Server-sent events: reading a provider's as they arrive, and writing our own."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from vialscope.models.gateway.traffic import MISSHAPEN, Answer, Json, Wire
from vialscope.models.usage import usage_in
from vialscope.records import Usage

MAX_REPLY_BYTES = 256_000_000

_LINE = re.compile(rb"\r\n|\n|\r")
_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n))(?:\r\n|\n|\r(?=[^\n]))")
_DONE = b"[DONE]"  # ends a chat stream


class BadStreamError(Exception):
    """The provider sent something that is no part of a reply."""


@dataclass(frozen=True)
class Event:
    raw: bytes
    only_usage: bool = False  # the last chunk of a chat stream, which comes only on request


class StreamMeter:
    """Reads one reply from its bytes, however they are split and wherever they stop."""

    def __init__(self, wire: Wire) -> None:
        self.error: Json | None = None  # that the provider reported in the stream
        self._wire = wire
        self._assembler = wire.assembler()
        self._unread = bytearray()
        self._size = 0
        self._held: list[Event] = []
        self._done = False

    @property
    def is_complete(self) -> bool:
        return self.error is None and (self._assembler.is_complete or self._done)

    @property
    def usage(self) -> Usage | None:
        """Marked as partial until the final count has come."""
        usage = usage_in(self._assembler.body)
        whole = self._assembler.usage_is_final or self._done
        return usage if whole or usage is None else usage.replace(partial=True)

    def answer(self) -> Answer:
        return self._wire.read_answer(self._assembler.body)

    def feed(self, chunk: bytes) -> list[Event]:
        """Returns the events that can go on to the program now.

        The first events wait for some output, so that a request that fails early can be sent again unseen.
        The last ones wait for `rest`, so that a reply is on record before the program acts on it.
        """
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            raise BadStreamError(f"the reply is over {MAX_REPLY_BYTES // 10**6} MB")
        searched = max(0, len(self._unread) - 3)
        self._unread += chunk
        ready = []
        while not (self.error or self.is_complete) and (end := _BLANK_LINE.search(self._unread, searched)):
            self._read(bytes(self._unread[: end.end()]))
            del self._unread[: end.end()]
            searched = 0
            if self._assembler.has_output and not (self._assembler.is_closing or self._done or self.error):
                ready += self.rest()
        return ready

    def end(self) -> None:
        """The provider ended its response in good order."""
        if self._unread.strip() and not (self.error or self.is_complete):
            self._read(bytes(self._unread) + b"\n\n")
        # Some chat servers never send [DONE].
        self._done |= self._wire.name == "chat" and self._assembler.is_closing

    def rest(self) -> list[Event]:
        held, self._held = self._held, []
        return held

    def _read(self, raw: bytes) -> None:
        data = b"\n".join(line[5:] for line in _LINE.split(raw) if line.startswith(b"data:")).strip()
        only_usage = False
        if data == _DONE:
            self._done |= self._wire.name == "chat"
        elif data:
            try:
                event = json.loads(data)
                self._assembler.add(event)
                self.error = _error_in(event)
                only_usage = event.get("choices") == [] and bool(event.get("usage"))
            except MISSHAPEN:
                raise BadStreamError("an event of the stream can't be read") from None
        self._held.append(Event(raw, only_usage))


def as_stream(wire: Wire, body: Json) -> Iterator[bytes]:
    for event in wire.write_events(body):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n".encode()
    if wire.name == "chat":
        yield b"data: " + _DONE + b"\n\n"


def _error_in(event: Json) -> Json | None:
    error = event.get("error") or (event.get("response") or {}).get("error")
    if error:
        return error if isinstance(error, dict) else {"message": str(error)}
    return event if event.get("type") == "error" else None
