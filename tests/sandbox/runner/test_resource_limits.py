"""What agents do by mistake. Only ever in Docker, under its limits."""

import tracemalloc

import pytest

from tests.support.clocks import SECOND_FILE
from tests.support.sandboxes import open_sandbox
from vialscope.sandbox.errors import SandboxFileError
from vialscope.sandbox.resources import Resources

pytestmark = pytest.mark.docker


@pytest.fixture
async def sandbox():
    """Whatever a test does in it, the agent must be able to go on."""
    async with open_sandbox(
        "docker", resources=Resources(memory_mb=256, disk_mb=64, processes=64)
    ) as sandbox:
        limits = "cd /sys/fs/cgroup; cat {,pids/}pids.max memory{.max,/memory.limit_in_bytes} 2>/dev/null"
        if (await sandbox.run(limits, deadline_s=30)).output.split() != ["64", str(256 * 2**20)]:
            pytest.fail("the engine does not enforce the limits, so nothing destructive may run")
        await sandbox.write_file("image.png", b"image")
        yield sandbox
        result = await sandbox.run("python3 -c \"print('ANSWER: 4')\" >answer.txt", deadline_s=60)
        assert (result.output, result.exit_code) == ("", 0)
        assert await sandbox.read_file("answer.txt", max_bytes=100) == b"ANSWER: 4\n"


async def assert_only_the_runner_is_left(sandbox):
    """A process is listed until it has had its turn to end, and the runner has reaped it."""
    wait = "until ps -e -o comm= >/tmp/ps; [ \"$(</tmp/ps)\" = $'python3\\nbash\\nps' ]; do sleep 0.02; done"
    assert (await sandbox.run(wait, deadline_s=60)).exit_code == 0, await sandbox.read_file(
        "/tmp/ps", max_bytes=9999
    )


async def test_a_gigabyte_of_output(sandbox):
    tracemalloc.start()
    result = await sandbox.run("yes | head -c 1000000000; echo end", deadline_s=300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.output.endswith("y\nend\n")
    assert len(result.output) < 16_100
    assert result.notes == ("The output was 1,000,000,004 bytes long, so its middle was cut.",)
    assert peak < 5e6


async def test_output_without_end(sandbox):
    assert (await sandbox.run("yes", deadline_s=0.5)).timed_out
    # Whether there is also a note on cut output depends on how far `yes` got.
    assert any("background job" in note for note in (await sandbox.run("yes &", deadline_s=30)).notes)


async def test_killing_every_process(sandbox):
    await sandbox.run("sleep 300 &", deadline_s=30)
    signals = "for s in INT TERM HUP STOP CHLD KILL; do kill -$s 1; done"
    result = await sandbox.run(f"{signals}; pkill -9 python; kill -9 -1; kill -9 0", deadline_s=30)
    assert (result.exit_code, result.notes) == (
        137,
        ("The exit code is that of a process killed by SIGKILL.",),
    )
    await assert_only_the_runner_is_left(sandbox)


async def test_a_command_that_stops_itself(sandbox):
    assert (await sandbox.run("kill -STOP 0", deadline_s=0.5)).timed_out


async def test_writing_to_the_containers_stdout(sandbox):
    assert "Permission denied" in (await sandbox.run("echo log >/proc/1/fd/1", deadline_s=30)).output
    assert (await sandbox.run("ls /proc/self/fd", deadline_s=30)).output.split() == ["0", "1", "2", "3"]


# Each goes on until a fork is refused. Then the first one's shell exits, and the second one's time is up.
BOMB_IN_THE_BACKGROUND = """
exec 2>/dev/null
:(){ :|:& }; : &
cd /sys/fs/cgroup; cd pids
until read _ refused <pids.events; ((refused)); do true; done"""
BOMB_IN_NEW_SESSIONS = f"""python3 -c 'import os
while True:
    try: os.fork() or os.setsid()
    except OSError: open("{SECOND_FILE}", "w").close()'"""


@pytest.mark.usefixtures("stopped_sandbox_clock")
@pytest.mark.parametrize(
    ("bomb", "timed_out"),
    [(BOMB_IN_THE_BACKGROUND, False), (BOMB_IN_NEW_SESSIONS, True)],
    ids=["in the background", "in new sessions"],
)
async def test_a_fork_bomb(sandbox, bomb, timed_out):
    first = await sandbox.run(bomb, deadline_s=1)
    assert first.timed_out == timed_out
    second = await sandbox.run("echo alive", deadline_s=30)
    assert any("limit on processes" in note for note in first.notes + second.notes)
    assert second.output == "alive\n"
    await assert_only_the_runner_is_left(sandbox)


async def test_a_memory_hog(sandbox):
    result = await sandbox.run("python3 -c 'a = []\nwhile True: a.append(b\"x\" * 10**7)'", deadline_s=60)
    assert (result.exit_code, result.notes) == (
        137,
        ("The sandbox ran out of memory, and a process was killed.",),
    )


async def test_a_full_disk(sandbox):
    result = await sandbox.run(
        "for f in /task /tmp ~ /dev/shm; do cat /dev/zero >$f/fill; done", deadline_s=60
    )
    assert result.output.count("No space left") == 4
    assert result.notes == ("The task folder is full. Delete files to make room.",)
    with pytest.raises(SandboxFileError, match="No space left"):
        await sandbox.write_file("more", bytes(1_000_000))
    crowd = await sandbox.run("rm fill; seq 10000 | xargs touch 2>/dev/null", deadline_s=60)
    assert "task folder is full" in crowd.notes[0]
    assert len(await sandbox.list_files(limit=50)) == 50
    await sandbox.run("rm [0-9]*", deadline_s=60)


async def test_a_sparse_answer_of_a_terabyte(sandbox):
    await sandbox.run("truncate -s 1T answer.txt", deadline_s=30)
    with pytest.raises(SandboxFileError, match="1,099,511,627,776 bytes"):
        await sandbox.read_file("answer.txt", max_bytes=1000)


async def test_deleting_and_locking_the_task_folder(sandbox):
    await sandbox.run("rm -rf /task ~ /tmp; chmod 000 /task", deadline_s=30)
    assert await sandbox.list_files(limit=5) == []


async def test_orphans_leave_no_zombies(sandbox):
    await sandbox.run("for _ in $(seq 200); do (true &); done", deadline_s=60)
    await assert_only_the_runner_is_left(sandbox)
