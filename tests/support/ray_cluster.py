"""A real Ray cluster of two nodes on loopback, which exists only inside a network namespace of its own.

Ray listens on every interface, so nothing here runs outside that namespace:

    python -m tests.support.ray_cluster COMMAND...      runs a command with RAY_ADDRESS set
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

OFFLINE = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
ADDRESS = "127.0.0.2:6379"
_PASSED_ON = ("PATH", "DOCKER_HOST", "LD_LIBRARY_PATH")
_START = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]


def is_offline():
    """Whether loopback is the only interface that is up."""
    return [name for name, interface in psutil.net_if_stats().items() if interface.isup] == ["lo"]


def _token_environment(folder):
    return {"RAY_AUTH_TOKEN_PATH": str(folder / "token")}


class Node:
    def __init__(self, folder, number, cpus, memory_gb):
        ip = f"127.0.0.{number}"
        head = ADDRESS.startswith(f"{ip}:")
        role = (
            ["--head", "--include-dashboard=false", f"--temp-dir={folder}"]
            if head
            else [f"--address={ADDRESS}"]
        )
        sizes = [
            f"--num-cpus={cpus}",
            f"--memory={memory_gb * 2**30}",
            f"--object-store-memory={200 * 2**20}",
        ]
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        env |= {"HOME": str(folder), "RAY_USAGE_STATS_ENABLED": "0", "RAY_enable_worker_prestart": "0"}
        env |= {"RAY_worker_niceness": "0", **_token_environment(folder)}
        log = folder / f"node-{number}.log"
        with log.open("w") as output:
            self.process = psutil.Popen(
                [*_START, f"--node-ip-address={ip}", "--include-log-monitor=false", *role, *sizes, *ports],
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        give_up = time.monotonic() + 120
        while "Ray runtime started" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > give_up:
                self.kill()
                raise RuntimeError(log.read_text())
            time.sleep(0.1)

    def family(self):
        return [self.process, *self.process.children(recursive=True)] if self.process.poll() is None else []

    def kill(self):
        """As a power cut would."""
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, folder, cpus, memory_gb):
        self._folder, self._size = folder, (cpus, memory_gb)
        self.nodes = []
        (folder / "token").write_text(secrets.token_hex(32))
        self.environment = {"RAY_ADDRESS": ADDRESS, **_token_environment(folder)}

    def add_node(self):
        self.nodes.append(Node(self._folder, len(self.nodes) + 2, *self._size))
        return self.nodes[-1]


@contextmanager
def two_nodes(cpus=2, memory_gb=8):
    if not is_offline():
        raise RuntimeError(f"start this under: {' '.join(OFFLINE)}")
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as name:
        # Without this file a head asks the clouds' metadata services where it is, even with statistics off.
        Path(name, "ray_bootstrap_config.yaml").write_text("{}")
        cluster = Cluster(Path(name), cpus, memory_gb)
        try:
            cluster.add_node()
            cluster.add_node()
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                node.kill()


if __name__ == "__main__":
    if not is_offline():
        os.execvp("bwrap", [*OFFLINE, sys.executable, "-m", __spec__.name, *sys.argv[1:]])
    with two_nodes(cpus=os.cpu_count()) as cluster:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | cluster.environment).returncode)
