import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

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


@needs_ray
@pytest.mark.docker
@pytest.mark.bubblewrap
def test_a_cluster_of_two_nodes():
    """The cases run in a pytest of their own, inside the cluster's network namespace."""
    ensure_image("codex")
    cases = Path(__file__).with_name("ray_cases.py")
    command = [
        *OFFLINE,
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "--durations=0",
        "-p",
        "no:cacheprovider",
        cases,
    ]
    ran = subprocess.run(command, capture_output=True, text=True)
    print(ran.stdout, ran.stderr)
    assert ran.returncode == 0
    assert "skipped" not in ran.stdout
