"""The frames, and what the host does with a runner that lies."""

import asyncio
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.properties import repeatable
from vialscope.sandbox.client import connection
from vialscope.sandbox.client.bootstrap import RunnerSettings
from vialscope.sandbox.errors import SandboxError, SandboxFileError
from vialscope.sandbox.runner import frames
from vialscope.sandbox.sandbox import Sandbox

seeded = repeatable(max_examples=100)
kinds = st.integers(frames.REQUEST, frames.RESIZE)
frame_lists = st.lists(st.tuples(kinds, st.integers(0, 2**32 - 1), st.binary(max_size=64)), max_size=12)


def pieces(stream, cuts):
    edges = [0, *sorted(cut % (len(stream) + 1) for cut in cuts), len(stream)]
    return [stream[start:end] for start, end in itertools.pairwise(edges)]


def decode(parts):
    decoder = frames.Decoder(64)
    return [frame for part in parts for frame in decoder.feed(part)]


@seeded
@given(frame_lists, st.lists(st.integers(0), max_size=30))
def test_frames_survive_being_cut_anywhere(sent, cuts):
    assert decode(pieces(b"".join(frames.encode(*frame) for frame in sent), cuts)) == sent


@seeded
@given(frame_lists.filter(bool), st.integers(0))
def test_a_stream_that_breaks_off_gives_its_whole_frames_only(sent, where):
    stream = b"".join(frames.encode(*frame) for frame in sent)
    kept = stream[: where % len(stream)]
    whole = decode([kept])
    assert whole == sent[: len(whole)]
    assert len(b"".join(frames.encode(*frame) for frame in sent[: len(whole) + 1])) > len(kept)


@seeded
@given(frame_lists, st.binary(max_size=40), st.lists(st.integers(0), max_size=10))
def test_noise_is_refused_or_is_exactly_the_frames_it_spells(sent, noise, cuts):
    stream = b"".join(frames.encode(*frame) for frame in sent) + noise
    try:
        found = decode([stream])
    except frames.FramingError:
        with pytest.raises(frames.FramingError):
            decode(pieces(stream, cuts))
    else:
        assert stream.startswith(b"".join(frames.encode(*frame) for frame in found))
        assert decode(pieces(stream, cuts)) == found


@seeded
@given(kinds, st.integers(65, 2**32 - 1))
def test_an_oversized_frame_is_refused_from_its_header_alone(kind, length):
    with pytest.raises(frames.FramingError):
        frames.Decoder(64).feed(frames.HEADER.pack(kind, 1, length))


class Impostor:
    """Greets like a runner, then answers the first request with the given bytes."""

    def __init__(self, reply, hang_up=False):
        self.script = [frames.encode(frames.DONE, 0, b"{}"), reply]
        self.hang_up = hang_up
        self.outgoing = asyncio.Queue()
        self.closed = False

    async def start(self):
        return Sandbox(await connection.RunnerConnection.open(self, RunnerSettings("/task", {})))

    async def send(self, data):
        if self.script:
            self.outgoing.put_nowait(self.script.pop(0))
        if not self.script and self.hang_up:
            self.outgoing.put_nowait(b"")

    async def receive(self):
        return await self.outgoing.get()

    async def close(self):
        self.closed = True
        return ""


def done(**outcome):
    return frames.encode(frames.DONE, 1, json.dumps(outcome).encode())


outcomes = st.dictionaries(
    st.sampled_from(["error", "missing", "exit_code", "printed", "timed_out", "port", "other"]),
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.floats(),
    max_size=3,
).map(lambda outcome: done(**outcome))
lies = st.lists(
    outcomes
    | st.builds(frames.encode, kinds, st.integers(0, 2), st.binary(max_size=24))
    | st.binary(max_size=4),
    max_size=5,
).map(b"".join)


@seeded
@given(lies)
def test_whatever_a_runner_says_gives_a_bounded_result_or_a_sandbox_error(reply):
    async def ask():
        impostor = Impostor(reply, hang_up=True)
        sandbox = await impostor.start()
        try:
            assert len(await sandbox.read_file("a", max_bytes=16)) <= 16
        except (SandboxError, SandboxFileError) as error:
            assert len(str(error)) < 2000  # noqa: PT017
        await sandbox.close()
        assert impostor.closed

    asyncio.run(ask())


@pytest.mark.parametrize(
    "reply",
    [
        frames.encode(frames.DATA, 1, b"x" * 60) * 2 + done(),
        frames.HEADER.pack(frames.DATA, 1, 2**31),
        done(exit_code="0"),
        done(error="x" * 5000),
        frames.encode(frames.DONE, 1, b"[" * 100_000),
        frames.encode(frames.REQUEST, 1, b"{}"),
        b"Traceback (most recent call last):",
    ],
    ids=["too much", "huge frame", "wrong type", "long error", "deep json", "a request", "text"],
)
async def test_a_runner_that_breaks_the_protocol_loses_its_sandbox(reply):
    impostor = Impostor(reply)
    sandbox = await impostor.start()
    with pytest.raises(SandboxError, match="broke the protocol"):
        await sandbox.run("ls", deadline_s=5, max_output=100)
    assert impostor.closed


@pytest.mark.parametrize("entry", [b"1 ../up", b"1 /etc/passwd", b"1 a/../../b", b"-1 a", b"a"])
async def test_a_listed_path_can_not_leave_the_task_folder(entry):
    sandbox = await Impostor(frames.encode(frames.DATA, 1, entry + b"\0") + done()).start()
    with pytest.raises(SandboxError, match="malformed list"):
        await sandbox.list_files(limit=5)
    await sandbox.close()


async def test_a_runner_that_falls_silent_is_given_up(monkeypatch):
    impostor = Impostor(frames.encode(frames.END, 1))
    sandbox = await impostor.start()
    monkeypatch.setattr(connection, "MAX_SILENCE_S", 0.05)  # only now, or the greeting would be hurried too
    with pytest.raises(SandboxError, match="stopped answering"):
        await sandbox.run("ls", deadline_s=0)
    assert impostor.closed
    assert not await sandbox.responds()
