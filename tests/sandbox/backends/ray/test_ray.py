import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.sandbox.backends.ray.cluster_cases import CASES
from tests.support.ray_cluster import OFFLINE
from tests.support.sandboxes import ensure_image
from vialscope.sandbox.backends.registry import diagnose

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="the extra `ray` is not installed")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install '.[ray]'" in diagnose("ray")


@needs_ray
@pytest.mark.parametrize(("address", "reason"), [("", "names no cluster"), ("head", "not HOST:PORT")])
def test_an_address_that_names_no_cluster_is_refused(monkeypatch, address, reason):
    monkeypatch.setenv("RAY_ADDRESS", address)
    assert reason in diagnose("ray:bubblewrap")


@pytest.fixture(scope="module")
def driver():
    ensure_image("codex")
    command = [*OFFLINE, sys.executable, "-m", "tests.sandbox.backends.ray.cluster_cases"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[4], text=True, **pipes) as process:
        yield process
        process.communicate()


@needs_ray
@pytest.mark.docker
@pytest.mark.bubblewrap
@pytest.mark.parametrize("case", CASES)
def test_on_a_cluster(driver, case):
    print(case, file=driver.stdin, flush=True)
    failure = json.loads(driver.stdout.readline())
    assert failure is None, failure
