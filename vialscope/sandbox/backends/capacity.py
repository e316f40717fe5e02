"""How many sandboxes fit on this machine. Under Slurm or in a container, its cgroups' limits count."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from vialscope.sandbox.resources import MB, Resources

_KEPT_FOR_HOST_MB = 1024
_SANDBOXES_PER_CPU = 4  # each spends most of its time waiting for the model
_PROC = Path("/proc/self")
# Version 2's names, then version 1's: the limit, the use, and the part of the use that is a cache of files.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("inactive_file", "active_file")),
    ("memory.high", "memory.current", ("inactive_file", "active_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_inactive_file", "total_active_file")),
)


def sandboxes_in(memory_bytes: int, resources: Resources) -> int:
    """Every sandbox counts at its limit, so that one attempt can't get another's command killed."""
    return max(1, (memory_bytes // MB - _KEPT_FOR_HOST_MB) // resources.memory_mb)


def sandboxes_on_this_machine(resources: Resources) -> int:
    by_cpu = cpu_limit() * _SANDBOXES_PER_CPU / resources.cpus
    return max(1, int(min(sandboxes_in(free_memory_bytes(), resources), by_cpu)))


def free_memory_bytes(proc: Path = _PROC) -> int:
    free: int = psutil.virtual_memory().available
    for group in _groups(proc, "memory"):
        words = _text(group / "memory.stat").split()
        stat = dict(zip(words[::2], words[1::2], strict=False))
        for limit_file, use_file, cache_keys in _MEMORY_FILES:
            for limit in _numbers(group / limit_file):
                cache = sum(int(stat.get(key, 0)) for key in cache_keys)
                free = min(free, limit - max(0, sum(_numbers(group / use_file)) - cache))
    return max(0, free)


def cpu_limit(proc: Path = _PROC) -> float:
    """Infinite where all of the machine's CPUs may be used."""
    limit = math.inf
    if hasattr(os, "sched_getaffinity") and len(allowed := os.sched_getaffinity(0)) < (os.cpu_count() or 0):
        limit = len(allowed)
    for group in _groups(proc, "cpu"):
        match _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period]:
                limit = min(limit, quota / period)
    return limit


def _groups(proc: Path, controller: str) -> Iterator[Path]:
    """The folder of this process's group, and of each group that it lies in, since all their limits hold."""
    paths: dict[str, Path] = {}
    for line in _text(proc / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), Path(path))
    for line in _text(proc / "mountinfo").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        is_version_1 = kind == "cgroup" and controller in options.split(",")
        if (kind == "cgroup2" or is_version_1) and (ours := paths.get(controller if is_version_1 else "")):
            # A container's mount may start at its own group.
            inner = ours.relative_to(root) if ours.is_relative_to(root) else Path()
            yield from (Path(mount, group) for group in (inner, *inner.parents))


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""


def _numbers(*files: Path) -> list[int]:
    """No limit is written as `max` or -1, which this leaves out."""
    return [int(word) for file in files for word in _text(file).split() if word.isdecimal()]
