"""The frames that pass between the host and the runner. The host imports this file too.

The host opens every exchange, with a REQUEST. It lasts until the runner's DONE or the host's DROP.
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
TICK = 9  # runner: the seconds of its time limit that a command has used since the last tick

HEADER = struct.Struct(">BII")  # kind, exchange, length
COUNT = struct.Struct(">I")
SIZE = struct.Struct(">HH")
SECONDS = struct.Struct(">d")
CHUNK = 256 * 1024  # the most that a frame of the runner's holds
WINDOW = 4 * CHUNK  # the most that a stream may have unacknowledged
MAX_REQUEST = 8 * 1024 * 1024
BLOCK = 8 * 1024 * 1024  # a snapshot hashes and stores a file in parts of this size
MAX_TREE_ENTRIES = 10_000


class FramingError(Exception):
    """The bytes are not frames."""


def encode(kind: int, exchange: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, exchange, len(payload)) + payload


class Decoder:
    """Cuts a byte stream into (kind, exchange, payload). It keeps less than one frame between calls."""

    def __init__(self, max_payload: int) -> None:
        self._max_payload = max_payload
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, int, bytes]]:
        self._buffer += data
        frames = []
        while len(self._buffer) >= HEADER.size:
            kind, exchange, length = HEADER.unpack_from(self._buffer)
            if not REQUEST <= kind <= TICK or length > self._max_payload:
                raise FramingError(f"a frame of kind {kind} and {length} bytes")
            end = HEADER.size + length
            if len(self._buffer) < end:
                break
            frames.append((kind, exchange, bytes(self._buffer[HEADER.size : end])))
            del self._buffer[:end]
        return frames
