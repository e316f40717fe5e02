"""A Docker engine that a test may stop, crash and start again, since no other test uses it.

The fixture points DOCKER_HOST at it. It holds one image, `BARE_IMAGE`, with python3 and sh alone.
"""

import asyncio
import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.sandboxes import open_sandbox
from vialscope.sandbox.backends.docker import engine

BARE_IMAGE = "bare"
_SCRIPT = Path(__file__).resolve().parents[2] / ".ci" / "docker-engine"


async def bare_python_root():
    """A root with python3 and sh, and nothing else: not even bash."""
    pack = """
        modules=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
        programs="/usr/bin/python3 /bin/sh"
        libraries=$(ldd $programs $modules/lib-dynload/*.so | grep -oE '[[:space:]]/[^ ]+' | sort -u)
        tar -chf root.tar --exclude='config-*' $programs $modules $libraries"""
    async with open_sandbox("docker") as sandbox:
        await sandbox.run(pack, deadline_s=120)
        return await sandbox.read_file("root.tar", max_bytes=200_000_000)


class OwnEngine:
    """Its methods block."""

    def __init__(self):
        self.state = Path(tempfile.mkdtemp(dir="/var/tmp", prefix="vs-"))  # a socket's path must be short

    def _control(self, *arguments):
        env = os.environ | {"VIALSCOPE_CI_DIR": str(self.state)}
        # In a network namespace, so that it can't disturb another engine's bridge.
        subprocess.run(
            ["unshare", "--net", _SCRIPT, *arguments], env=env, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        self._control("start", "--bare")

    def stop(self):
        self._control("stop")

    def crash(self):
        psutil.Process(int((self.state / "docker.pid").read_text())).kill()

    def remove(self):
        self.stop()
        for mount in reversed(psutil.disk_partitions(all=True)):
            if Path(mount.mountpoint).is_relative_to(self.state):
                subprocess.run(["umount", "--lazy", mount.mountpoint])
        shutil.rmtree(self.state)


@pytest.fixture
def own_engine(monkeypatch):
    if os.geteuid() or not shutil.which("dockerd"):
        pytest.skip("starting an engine needs root and dockerd")
    root = asyncio.run(bare_python_root())
    own = OwnEngine()
    try:
        own.start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{own.state}/docker.sock")
        with closing(engine.connect()) as api:
            api.import_image_from_data(root, BARE_IMAGE)
        yield own
    finally:
        own.remove()
