import random

import pytest

from vialscope.sandbox.errors import SandboxFileError, SandboxFileMissingError
from vialscope.sandbox.sandbox import SandboxFile


async def test_files_go_in_and_come_out_whole(sandbox):
    data = random.Random(1).randbytes(5_000_000)
    await sandbox.write_file("deep/er/µ.bin", data)
    await sandbox.write_file("empty", b"")
    assert await sandbox.read_file(f"{sandbox.task_dir}/deep/er/µ.bin", max_bytes=len(data)) == data
    assert await sandbox.read_file("empty", max_bytes=0) == b""
    assert await sandbox.list_files(limit=10) == [
        SandboxFile("deep/er/µ.bin", len(data)),
        SandboxFile("empty", 0),
    ]


async def test_an_answer_that_is_huge_a_link_or_a_pipe_is_refused(sandbox):
    accidents = {
        "head -c 2000000 /dev/zero >answer.txt": "2,000,000 bytes, and the limit is 1,000",
        "ln -s /dev/zero answer.txt": "symbolic link",
        "mkfifo answer.txt": "named pipe",
        "mkdir answer.txt": "folder",
    }
    for command, reason in accidents.items():
        await sandbox.run(f"rm -rf answer.txt; {command}", deadline_s=30)
        with pytest.raises(SandboxFileError, match=reason):
            await sandbox.read_file("answer.txt", max_bytes=1000)
    await sandbox.run("rmdir answer.txt; echo 'ANSWER: 4' >answer.txt", deadline_s=30)
    assert await sandbox.read_file("answer.txt", max_bytes=1000) == b"ANSWER: 4\n"


async def test_links_are_followed_on_request_to_regular_files_only(local_sandbox):
    await local_sandbox.run(
        "echo hi >a; ln -s a good; ln -s /dev/zero endless; ln -s loop loop", deadline_s=30
    )
    assert await local_sandbox.read_file("good", max_bytes=9, follow_links=True) == b"hi\n"
    for path in ("endless", "loop", "nul\0", "x" * 5000):
        with pytest.raises(SandboxFileError):
            await local_sandbox.read_file(path, max_bytes=9, follow_links=True)
    for path in ("absent", "a/below"):
        with pytest.raises(SandboxFileMissingError):
            await local_sandbox.read_file(path, max_bytes=9)


async def test_a_write_never_blocks_on_what_is_in_its_way(local_sandbox):
    await local_sandbox.run("mkfifo pipe; mkdir folder; touch file", deadline_s=30)
    for path in ("pipe", "folder", "file/below"):
        with pytest.raises(SandboxFileError, match="can't be written"):
            await local_sandbox.write_file(path, bytes(1_000_000))
    assert await local_sandbox.responds()


async def test_a_listing_is_bounded_and_prefers_shallow_files(local_sandbox):
    await local_sandbox.run(
        "mkdir a; touch a/{1..50} z $'new\\nline' $'bad\\xff'; ln -s / root; mkfifo p", deadline_s=30
    )
    assert [file.path for file in await local_sandbox.list_files(limit=3)] == ["a/1", "new\nline", "z"]
    assert len(await local_sandbox.list_files(limit=100)) == 52
