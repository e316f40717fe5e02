"""The frames that pass between the host and the runner. This file runs in the sandbox too.

The host opens every channel, with a REQUEST. It lasts until the runner's DONE or the host's DROP.
"""

from __future__ import annotations

import struct

REQUEST = 1  # host: JSON that names an operation
DATA = 2  # either side: bytes
END = 3  # either side: no more DATA from here
ACK = 4  # either side: a count of bytes passed on, which the other side may now send again
OPENED = 5  # runner: a connection has arrived
DONE = 6  # runner: JSON that holds the outcome
DROP = 7  # host: give this request up
RESIZE = 8  # host: a terminal's rows and columns

HEADER = struct.Struct(">BII")  # kind, channel, length
COUNT = struct.Struct(">I")
SIZE = struct.Struct(">HH")
CHUNK = 256 * 1024  # the most that a frame of the runner's holds
WINDOW = 4 * CHUNK  # the most that a stream may have unacknowledged
MAX_REQUEST = 8 * 1024 * 1024


class FramingError(Exception):
    """The bytes are not frames."""


def encode(kind: int, channel: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, channel, len(payload)) + payload


class Decoder:
    """Cuts a byte stream into (kind, channel, payload). It keeps less than one frame between calls."""

    def __init__(self, max_payload: int) -> None:
        self._max_payload = max_payload
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, int, bytes]]:
        self._buffer += data
        frames = []
        while len(self._buffer) >= HEADER.size:
            kind, channel, length = HEADER.unpack_from(self._buffer)
            if not REQUEST <= kind <= RESIZE or length > self._max_payload:
                raise FramingError(f"a frame of kind {kind} and {length} bytes")
            end = HEADER.size + length
            if len(self._buffer) < end:
                break
            frames.append((kind, channel, bytes(self._buffer[HEADER.size : end])))
            del self._buffer[:end]
        return frames
