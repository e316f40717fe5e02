"""Reading one reply from a provider's bytes, streamed as server-sent events or whole."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from vialscope.models.errors import ProviderError, error_in_reply
from vialscope.models.messages import Receipt, Reply, Tool
from vialscope.models.wire.protocol import SHAPE_ERRORS, Json, StreamedText, Wire

# A stream of 128,000 tokens, each in an event of its own, takes about 45 MB.
MAX_REPLY_BYTES = 64_000_000
DONE = b"[DONE]"  # ends a chat stream

_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n))(?:\r\n|\n|\r(?=[^\n]))")
_PING = re.compile(rb"event: ?ping")  # its data need not be JSON


class StreamEvent(NamedTuple):
    raw: bytes
    only_usage: bool = False  # the last chunk of a chat stream, which comes only on request


class ReplyReader:
    """Takes a reply's bytes however they are split and wherever they stop. Raises only ProviderError."""

    def __init__(self, wire: Wire) -> None:
        self.content_events = 0  # all but those that only keep the connection alive
        self._wire = wire
        self._assembler = wire.assembler()
        self._whole: Json | None = None
        self._unread = bytearray()
        self._first_byte = b""
        self._size = 0
        self._done = False  # a chat stream has said so

    @property
    def is_stream(self) -> bool:
        """By the bytes, since a server may ignore which form was asked for, and label its reply wrongly."""
        return self._first_byte != b"{"

    @property
    def has_output(self) -> bool:
        return self._assembler.has_output

    @property
    def has_whole_reply(self) -> bool:
        """All that the model said has come, though its usage or the stream's last event may not have."""
        # A server may give no finish reason. But a proxy may also end a broken stream in good order.
        is_counted = self.has_ended and self._assembler.usage_is_final
        return self._whole is not None or self._assembler.has_whole_reply or is_counted

    @property
    def has_last_event(self) -> bool:
        return self._assembler.has_ended or self._done

    @property
    def has_ended(self) -> bool:
        return self._whole is not None or self.has_last_event

    @property
    def receipt(self) -> Receipt:
        """Its usage is marked as partial until the final count has come."""
        if self._whole is not None:
            return self._wire.read_receipt(self._whole)
        receipt = self._wire.read_receipt(self._assembler.body)
        if receipt.usage is None or self._assembler.usage_is_final:
            return receipt
        return receipt.replace(usage=receipt.usage.replace(partial=True), stated_cost_usd=None)

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        """Yields each event that the chunk completes, once it has been read."""
        self._size += len(chunk)
        check_size(self._size)
        self._first_byte = self._first_byte or chunk.lstrip(BOM_UTF8 + b" \t\r\n")[:1]
        searched = max(0, len(self._unread) - 3)
        self._unread += chunk
        while self.is_stream and not self.has_ended and (end := _BLANK_LINE.search(self._unread, searched)):
            raw, searched = bytes(self._unread[: end.end()]), 0
            del self._unread[: len(raw)]
            yield self._read_event(raw)

    def end(self) -> Iterator[StreamEvent]:
        """The provider ended its response in good order."""
        if not self.is_stream:
            with _readable():
                self.add_whole(_load_json(raw := bytes(self._unread).removeprefix(BOM_UTF8)))
            yield StreamEvent(raw)
        elif self._unread.strip() and not self.has_ended:
            try:
                yield self._read_event(bytes(self._unread) + b"\n\n")
            except ProviderError as error:
                # What was paid for is kept, even if the event with its usage was cut.
                if error.fault != "malformed" or not self.has_whole_reply:
                    raise

    def add_whole(self, body: Any) -> None:
        with _readable():
            self._whole = dict(body.items())
            self._raise_error_in(body)

    def reply(self, tools: Sequence[Tool] = ()) -> Reply:
        """Less its receipt, which a reply that can't be read has too."""
        if not self.has_whole_reply:
            raise ProviderError("outage", "the stream ended before the reply did")
        with _readable():
            body = _joined(self._assembler.body) if self._whole is None else self._whole
            return self._wire.read_reply(body, tools)

    def _read_event(self, raw: bytes) -> StreamEvent:
        lines = raw.removeprefix(BOM_UTF8).splitlines()
        data = b"\n".join([line[5:] for line in lines if line.startswith(b"data:")]).strip()
        if data == DONE or not data:
            self._done |= data == DONE and self._wire.name == "chat"
            return StreamEvent(raw)
        try:
            event = _load_json(data)
            self._assembler.add(event)
            self._raise_error_in(event)
            self.content_events += event.get("type") not in ("ping", "keepalive")
        except SHAPE_ERRORS:
            if any(map(_PING.fullmatch, lines)):
                return StreamEvent(raw)
            raise ProviderError("malformed", "an event of the stream can't be read") from None
        return StreamEvent(raw, event.get("choices") == [] and bool(event.get("usage")))

    def _raise_error_in(self, body: Json) -> None:
        match body:
            case {"error": error} | {"response": {"error": error}} if error:
                pass
            case {"choices": [{"error": error}, *_]} if error:
                pass
            case {"base_resp": {"status_code": code, "status_msg": message}} if code:  # MiniMax
                error = {"code": f"minimax_{code}", "message": message}
            case {"type": "error"} | {"object": "error"}:
                error = body
            case _:
                return
        raise error_in_reply(error, before_output=not self.has_output and self.receipt.usage is None)


def check_size(reply_bytes: int) -> None:
    if reply_bytes > MAX_REPLY_BYTES:
        raise ProviderError("endless", f"the reply was cut at {MAX_REPLY_BYTES // 10**6} MB")


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except SHAPE_ERRORS as error:
        raise ProviderError("malformed", f"the reply can't be read ({error!r:.200})") from None


def _joined(value: Any) -> Any:
    if not isinstance(value, (dict, list)):
        return value
    if isinstance(value, StreamedText):
        # A stream may split a character between the halves of its surrogate pair.
        return "".join(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if isinstance(value, dict):
        return {name: _joined(item) for name, item in value.items()}
    return [_joined(item) for item in value]


def _load_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:  # it refuses half a surrogate pair, which a model may well write
        return json.loads(data.decode(errors="replace"))
