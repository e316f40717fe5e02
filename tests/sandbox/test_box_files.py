import random

import pytest

from vialscope.sandbox.protocol import SandboxFile, SandboxFileError, SandboxFileMissingError


async def test_files_go_in_and_come_out_whole(box):
    data = random.Random(1).randbytes(5_000_000)
    await box.write_file("deep/er/µ.bin", data)
    await box.write_file("empty", b"")
    assert await box.read_file(f"{box.task_dir}/deep/er/µ.bin", max_bytes=len(data)) == data
    assert await box.read_file("empty", max_bytes=0) == b""
    assert await box.list_files(limit=10) == [
        SandboxFile("deep/er/µ.bin", len(data)),
        SandboxFile("empty", 0),
    ]


async def test_an_answer_that_is_huge_a_link_or_a_pipe_is_refused(box):
    accidents = {
        "head -c 2000000 /dev/zero >answer.txt": "2,000,000 bytes, and the limit is 1,000",
        "ln -s /dev/zero answer.txt": "symbolic link",
        "mkfifo answer.txt": "named pipe",
        "mkdir answer.txt": "folder",
    }
    for command, reason in accidents.items():
        await box.run(f"rm -rf answer.txt; {command}", deadline_s=30)
        with pytest.raises(SandboxFileError, match=reason):
            await box.read_file("answer.txt", max_bytes=1000)
    await box.run("rmdir answer.txt; echo 'ANSWER: 4' >answer.txt", deadline_s=30)
    assert await box.read_file("answer.txt", max_bytes=1000) == b"ANSWER: 4\n"


async def test_links_are_followed_on_request_to_regular_files_only(local_box):
    await local_box.run("echo hi >a; ln -s a good; ln -s /dev/zero endless; ln -s loop loop", deadline_s=30)
    assert await local_box.read_file("good", max_bytes=9, follow_links=True) == b"hi\n"
    for path in ("endless", "loop", "nul\0", "x" * 5000):
        with pytest.raises(SandboxFileError):
            await local_box.read_file(path, max_bytes=9, follow_links=True)
    for path in ("absent", "a/below"):
        with pytest.raises(SandboxFileMissingError):
            await local_box.read_file(path, max_bytes=9)


async def test_a_write_never_blocks_on_what_is_in_its_way(local_box):
    await local_box.run("mkfifo pipe; mkdir folder; touch file", deadline_s=30)
    for path in ("pipe", "folder", "file/below"):
        with pytest.raises(SandboxFileError, match="can't be written"):
            await local_box.write_file(path, bytes(1_000_000))
    assert await local_box.responds()


async def test_a_listing_is_bounded_and_prefers_shallow_files(local_box):
    await local_box.run(
        "mkdir a; touch a/{1..50} z $'new\\nline' $'bad\\xff'; ln -s / root; mkfifo p", deadline_s=30
    )
    assert [file.path for file in await local_box.list_files(limit=3)] == ["a/1", "new\nline", "z"]
    assert len(await local_box.list_files(limit=100)) == 52
