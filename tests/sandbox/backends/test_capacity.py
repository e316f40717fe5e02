"""The kernel's files, as its documentation of each version lays them out."""

import math
import os
from types import SimpleNamespace

import psutil
import pytest

from vialscope.sandbox.backends import capacity
from vialscope.sandbox.resources import Resources

GB = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)

    def with_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text).replace("HERE", str(tmp_path)) + "\n")
        return capacity.free_memory_bytes(tmp_path) / GB, capacity.cpu_limit(tmp_path)

    return with_files


def test_a_limit_on_a_job_binds_the_step_inside_it(machine):
    files = {
        "cgroup": "0::/slurm/job/step",
        "mountinfo": "30 1 0:26 / HERE/fs rw shared:4 - cgroup2 cgroup2 rw\n1 0 8:1 / / rw - ext4 /dev/a rw",
        "fs/slurm/job/memory.max": 16 * GB,
        "fs/slurm/job/memory.current": 6 * GB,
        "fs/slurm/job/memory.stat": f"anon {GB}\nshmem {GB}\ninactive_file {3 * GB}\nactive_file {GB}",
        "fs/slurm/job/cpu.max": "250000 100000",
        "fs/slurm/job/step/memory.max": "max",
        "fs/slurm/job/step/memory.current": GB,
        "fs/slurm/job/step/cpu.max": "max 100000",
    }
    assert machine(files) == (14, 2.5)


def test_a_container_of_version_1_sees_its_own_group_as_the_root(machine):
    files = {
        "cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
        "mountinfo": "3 1 0:3 /docker/abc HERE/memory ro - cgroup cgroup rw,memory\n"
        "4 1 0:4 /docker/abc HERE/cpu ro master:1 - cgroup cgroup rw,cpu,cpuacct",
        "memory/memory.limit_in_bytes": 8 * GB,
        "memory/memory.usage_in_bytes": 3 * GB,
        "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GB}",
        "cpu/cpu.cfs_quota_us": 50_000,
        "cpu/cpu.cfs_period_us": 100_000,
    }
    assert machine(files) == (7, 0.5)
    unlimited = {"memory/memory.limit_in_bytes": 9223372036854771712, "cpu/cpu.cfs_quota_us": -1}
    assert machine(unlimited) == (500, math.inf)


def test_a_system_with_no_groups_has_all_of_its_memory(machine):
    assert machine({}) == (500, math.inf)


def test_the_pool_keeps_to_the_cpus_that_a_job_is_pinned_to(machine, monkeypatch):
    monkeypatch.setattr(capacity, "_groups", lambda *_: ())
    assert capacity.sandboxes_on_this_machine(Resources()) == 249
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3, 4})
    assert capacity.sandboxes_on_this_machine(Resources()) == 8
