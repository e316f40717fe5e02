"""A sandbox's files come back in another, on every back end."""

import asyncio
import shutil
from pathlib import Path

import pytest

from tests.support.sandboxes import open_sandbox
from vialscope.sandbox import snapshots as module
from vialscope.sandbox.runner.frames import BLOCK
from vialscope.sandbox.snapshots import Snapshots, SnapshotStore
from vialscope.store.folder import open_run

EVERY_KIND = r"""
mkdir -p a/b empty locked; head -c 9000000 /dev/urandom >a/b/big; echo $RANDOM >>log; : >nothing
echo x >run.sh; chmod 755 run.sh; ln log same; ln -s a/b link; ln -s /nowhere dangling; mkfifo pipe
echo y >$'caf\xe9 \n.txt'; echo µ >µ; echo z >locked/z; chmod 555 locked; touch -d 2001-02-03 log
echo h >~/note; echo t >${TMPDIR:-/tmp}/note; rm doomed; mv given moved; mkdir given
"""
DESCRIBE = r"""
pwd; find . ~/note ${TMPDIR:-/tmp}/note -mindepth 0 ! -name . -printf '%p %y %m %l\n' | sort
find . ~/note ${TMPDIR:-/tmp}/note -type f -printf '%p %n %T@ ' -exec sha256sum {} \; | sort
"""


@pytest.fixture
def store(tmp_path):
    with open_run(tmp_path / "run", "create") as run:
        yield SnapshotStore(run)


def stored_bytes(tmp_path):
    return sum(file.stat().st_size for file in (tmp_path / "run" / "snapshots").rglob("*") if file.is_file())


async def begin(sandbox, store):
    for name in ("given", "doomed", "image"):
        await sandbox.write_file(name, name.encode() * 100_000)
    snapshots = Snapshots(sandbox, store)
    await snapshots.take()
    return snapshots


async def sh(sandbox, command):
    result = await sandbox.run(command, deadline_s=120)
    assert result.exit_code == 0, result.output
    return result.output


async def restore(sandbox, store, digest):
    snapshot = store.load(digest)
    await sandbox.move_to(snapshot.task_dir)
    return await (await begin(sandbox, store)).restore(digest, snapshot)


async def test_any_step_comes_back_exactly(any_sandbox, store):
    states = {}
    async with open_sandbox(any_sandbox) as sandbox:
        snapshots = await begin(sandbox, store)
        for command in (EVERY_KIND, "echo $RANDOM >>same; rm -r a; echo a >a; chmod 700 locked"):
            await sh(sandbox, command)
            states[await snapshots.take()] = await sh(sandbox, DESCRIBE)
    assert len(states) == 2
    for digest, described in states.items():
        async with open_sandbox(any_sandbox) as sandbox:
            assert await restore(sandbox, store, digest) == []
            assert await sh(sandbox, DESCRIBE) == described
            await sh(sandbox, "chmod 700 locked")


async def test_only_what_changed_is_stored(local_sandbox, store, tmp_path):
    snapshots = await begin(local_sandbox, store)
    first = await snapshots.take()
    await sh(local_sandbox, "cat image >/dev/null")
    assert await snapshots.take() == first
    assert stored_bytes(tmp_path) < 20_000

    await sh(local_sandbox, f"head -c {BLOCK + 100} /dev/urandom >big")
    await snapshots.take()
    before = stored_bytes(tmp_path)
    await sh(local_sandbox, "cp big copy; echo more >>big")
    await snapshots.take()
    assert stored_bytes(tmp_path) - before < 2000


async def test_a_write_that_leaves_size_and_time_alone_is_seen(any_sandbox, store):
    flip = "python3 -c \"import mmap; f = open('n', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] += 1\""
    async with open_sandbox(any_sandbox) as sandbox:
        snapshots = await begin(sandbox, store)
        for command in ("printf 1 >n; touch -d 2001-02-03 n", "cat n", flip, flip):
            await sh(sandbox, command)
            digest = await snapshots.take()
    assert store.get(store.load(digest).changes["task/n"].blocks[0]) == b"3"


async def test_what_does_not_come_back_is_named(store, monkeypatch):
    monkeypatch.setattr(module, "MAX_STORED_BYTES", 1000)
    async with open_sandbox("local") as sandbox:
        snapshots = await begin(sandbox, store)
        await sh(sandbox, "echo 1 >small; echo 2 >damaged; head -c 2000 /dev/urandom | tee large >>image")
        await sh(sandbox, "sleep 300 & until grep -q ^sleep /proc/$!/cmdline; do sleep 0.01; done")
        digest = await snapshots.take()
    store._snapshot_blobs.path(store.load(digest).changes["task/damaged"].blocks[0]).write_bytes(b"3\n")
    async with open_sandbox("local") as sandbox:
        assert await restore(sandbox, store, digest) == [
            "These files are gone: damaged, image, large.",
            "This background process is no longer running: sleep 300",
        ]
        assert (await sh(sandbox, "ls")).split() == ["doomed", "given", "small"]


async def test_deleted_snapshots_are_known_to_be_gone(local_sandbox, store, tmp_path):
    digest = await (await begin(local_sandbox, store)).take()
    shutil.rmtree(tmp_path / "run" / "snapshots")
    assert store.load(digest) is None


async def test_a_local_path_is_taken_over_only_once_it_is_free(local_sandbox, tmp_path):
    async with open_sandbox("local") as first:
        await first.write_file("mine", b"1")
        moving = asyncio.create_task(local_sandbox.move_to(first.task_dir))
        assert await sh(first, "sleep 0.3; cat mine") == "1"
        assert not moving.done()
    await moving
    assert await sh(local_sandbox, "pwd; ls") == f"{first.task_dir}\n"

    left_by_a_crash = tmp_path / "vialscope-sandbox-old" / "task"
    for folder in (left_by_a_crash, tmp_path / "thesis" / "task"):
        (folder / "file").mkdir(parents=True)
        await local_sandbox.move_to(str(folder))
    assert Path(local_sandbox.task_dir) == left_by_a_crash
    assert await sh(local_sandbox, "ls") == ""
    assert (tmp_path / "thesis" / "task" / "file").exists()
