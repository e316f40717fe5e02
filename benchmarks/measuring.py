"""Timing one process from its start to its exit, against a scripted provider in another."""

import json
import os
import platform
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
CACHE = Path(os.environ.get("VIALSCOPE_BENCH_DIR", "/var/tmp/vialscope-bench"))
VIALSCOPE = [sys.executable, "-m", "vialscope"]
_PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "DOCKER_HOST", "DOCKER_CONFIG")
_OFFLINE = {
    "HARBOR_TELEMETRY": "0",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
}


class FailedError(Exception):
    """A runner did not do all of its work, so its time means nothing."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_s: float  # with its children, but not the Docker engine's containers
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Provider:
    url: str
    environment: dict[str, str]

    def stats(self):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/stats") as reply:
            return json.load(reply)

    def require(self, calls):
        stats = self.stats()
        if stats["requests"] != calls or stats["errors"] or stats["unreported"]:
            raise FailedError(f"the provider should have answered {calls} calls, and says {stats}")


@contextmanager
def provider(workload, delay_s=0):
    command = [sys.executable, "-m", "tests.support.provider", "benchmarks.scripted_model:script"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"WORKLOAD": json.dumps(asdict(workload))}
    with subprocess.Popen([*command, f"--delay={delay_s}"], cwd=ROOT, env=environment, **pipes) as process:
        yield Provider(**json.loads(process.stdout.readline()))


def start(command, folder: Path, variables=None) -> subprocess.Popen:
    """The process gets `folder` for its home, and none of the user's keys."""
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    environment |= _OFFLINE | {"HOME": str(folder)} | (variables or {})
    with (folder / "stdout").open("w") as output, (folder / "stderr").open("w") as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        return subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, **streams)


def measure(command, folder: Path, variables=None) -> Measured:
    timed = [sys.executable, "-I", "-S", ROOT / "benchmarks" / "programs" / "timed.py", *command]
    code = start(timed, folder, variables).wait()
    said, complaint = (folder / "stdout").read_text(), (folder / "stderr").read_text()
    if code:
        raise FailedError(f"it ended with {code}:\n{(said + complaint)[-3000:]}")
    return Measured(*json.loads((folder / "usage.json").read_text()), said)


def machine() -> str:
    return (
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}, litellm {version('litellm')}; "
        f"load {os.getloadavg()[0]:.2f}"
    )


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
