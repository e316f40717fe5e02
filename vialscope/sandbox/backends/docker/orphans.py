"""Removing containers whose owner is gone.

A running sandbox ends by itself when its stdin closes. One that was created but never started does not.
"""

import os
import socket
import subprocess
import sys
import time
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from docker import APIClient
from docker.errors import APIError

from vialscope.sandbox.backends.docker.engine import ENGINE_ERRORS, connect

OWNER_LABEL = "vialscope.owner"
_NEVER_STARTED_S = 24 * 3600
# It forks to be nobody's child, since whatever kills the owner may kill its children too.
_JANITOR = """
import os, sys
if not os.fork() and not sys.stdin.read():
    from vialscope.sandbox.backends.docker.orphans import clean_up
    clean_up(sys.argv[1])
"""


def _machine() -> str:
    """Names the place where a pid has a meaning."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}:{namespace.stat().st_ino if namespace.exists() else 0}"


class ContainerOwner:
    """Labels this process's containers, and keeps a janitor to remove them should it be killed."""

    def __init__(self) -> None:
        self.label = f"{_machine()}/{os.getpid()}/{uuid.uuid4().hex[:8]}"
        self.containers: set[str] = set()  # names of those that may exist
        janitor = subprocess.Popen(
            [sys.executable, "-P", "-c", _JANITOR, self.label],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        weakref.finalize(self, _dismiss, janitor, self.containers)


def _dismiss(janitor: subprocess.Popen[bytes], containers: set[str]) -> None:
    janitor.communicate(b"" if containers else b"nothing is left")


def remove(api: APIClient, container: str) -> None:
    try:
        api.remove_container(container, force=True, v=True)
    except APIError as error:
        if error.status_code == 409:  # the engine is removing it already
            with suppress(APIError):
                api.wait(container, condition="removed", timeout=60)
        elif error.status_code != 404:
            raise


def clean_up(owner: str) -> None:
    """The janitor's work. It looks several times, since the engine may still be creating a container."""
    api = connect()
    with ThreadPoolExecutor(16) as threads:
        for pause_s in (0, 0.5, 0.5, 1, 1, 2, 5):
            time.sleep(pause_s)
            with suppress(*ENGINE_ERRORS):
                for container in api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"}):
                    threads.submit(api.remove_container, container["Id"], force=True, v=True)


def _is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def sweep(api: APIClient) -> None:
    for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
        machine, _, rest = container["Labels"][OWNER_LABEL].partition("/")
        pid = rest.partition("/")[0]
        orphaned = machine == _machine() and pid.isdecimal() and _is_gone(int(pid))
        # Whether an owner on another machine lives can't be seen, but none takes a day to start a sandbox.
        forgotten = container["State"] == "created" and time.time() - container["Created"] > _NEVER_STARTED_S
        if orphaned or forgotten:
            with suppress(APIError):
                remove(api, container["Id"])
