"""Long attempts, and many at a time. Their speed is for benchmarks/scale.py."""

import asyncio
import resource

import numpy as np
import psutil
from PIL import Image

from tests.support.processes import exit_code, start_vialscope
from tests.support.provider.script import Say
from tests.support.study import MODEL, bash, serving, turns, view, write_tasks

SIDE = 64


def disk_for(study, monkeypatch, looks):
    """An attempt of two turns for each look, in which every image and every output is new."""
    study.folder = study.root / f"run-{looks}"
    replies = []
    for look in range(looks):
        replies += [view(box=[look, 0, look + SIDE, SIDE]), bash(f"seq {1000 + look} {1400 + look}")]
    replies[-1] = bash("echo ANSWER: 101 > answer.txt")
    with serving(turns(*replies), monkeypatch) as provider:
        study.run("-a", "loop", "--judge", "rules")
        last = provider.requests[-1]
        sent = sum(request.size for request in provider.requests)
    assert study.outcomes() == [("answered", True)]
    assert (last.turn, len({image.data for image in last.images})) == (2 * looks, looks)
    return sum(path.stat().st_size for path in study.folder.rglob("*") if path.is_file()), last.size, sent


def test_a_long_attempt_takes_disk_in_proportion_to_its_length(study, monkeypatch):
    write_tasks(study.tasks.parent, count=1)
    noise = np.random.default_rng(0).integers(0, 256, (SIDE, 2 * SIDE, 3), dtype=np.uint8)
    Image.fromarray(noise).save(study.tasks.parent / "1.png")

    short, _, _ = disk_for(study, monkeypatch, looks=10)
    long, whole_history, sent = disk_for(study, monkeypatch, looks=50)

    assert long < 5 * short
    assert long < 2 * whole_history < sent / 20


def test_memory_follows_the_history_and_not_all_that_was_sent(study, monkeypatch):
    write_tasks(study.tasks.parent, count=1)
    noise = np.random.default_rng(0).integers(0, 256, (200, 1100, 3), dtype=np.uint8)
    Image.fromarray(noise).save(study.tasks.parent / "1.png")
    work = turns(*(view(box=[0, look, 1024, look + 64]) for look in range(60)))
    held, sent = [], []

    def script(request):
        held.append(psutil.Process(process.pid).memory_info().rss)
        sent.append(request.size)
        return work(request)

    with serving(script, monkeypatch, keep_requests=False):
        flags = ["-m", MODEL, "-a", "loop", "-k", 1, "--judge", "rules", "--sandbox", "local"]
        process = start_vialscope("run", study.tasks, "-o", study.folder, *flags, log=study.root / "log")
        assert exit_code(process) == 0
    assert max(held) - held[5] < 4 * max(sent) < sum(sent) / 6


def test_more_calls_at_a_time_than_the_shell_allows_open_files(study, monkeypatch):
    at_once, all_have_come = 100, asyncio.Event()

    async def script(request):
        if provider.in_flight == at_once:
            all_have_come.set()
        await asyncio.wait_for(all_have_come.wait(), 120)
        return Say("ANSWER: 101")

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + at_once // 2, hard))
    try:
        with serving(script, monkeypatch) as provider:
            study.run("-a", "direct", "--judge", "rules", "--task", "t1", "-k", at_once, "-n", at_once)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert provider.most_in_flight == at_once
    assert study.total()["calls"] == at_once + 1
