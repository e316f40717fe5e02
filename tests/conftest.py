import functools
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import need

pytest_plugins = ["tests.support.clocks", "tests.support.own_engine"]


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=10).ping()
    except (docker.errors.DockerException, OSError):
        return False


def _bubblewrap_works():
    probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(probe, capture_output=True).returncode == 0


def _has_latex():
    probe = ["kpsewhich", "booktabs.sty"]
    return bool(shutil.which("pdflatex")) and subprocess.run(probe, capture_output=True).returncode == 0


NEEDS = {
    "docker": (functools.cache(_docker_answers), "no Docker engine answers"),
    "bubblewrap": (functools.cache(_bubblewrap_works), "bubblewrap doesn't work here"),
    "latex": (_has_latex, "pdflatex with booktabs is not installed"),
    "browser": (lambda: shutil.which("chromium"), "chromium is not on PATH"),
}


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_model") and not os.environ.get("VIALSCOPE_TEST_REAL_MODELS"):
        pytest.skip("real models are opt-in: set VIALSCOPE_TEST_REAL_MODELS=1")
    for marker, (present, reason) in NEEDS.items():
        if item.get_closest_marker(marker):
            need(present(), reason)


@pytest.fixture(autouse=True, scope="session")
def no_real_providers():
    """A developer's own keys and endpoints must never be spent by a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN")):
                patch.delenv(name)
        yield


@pytest.fixture
def only_loopback(monkeypatch):
    """For litellm and the clouds' SDKs, which know their providers' real hosts."""

    def guarded(function, host_in):
        def checked(*arguments, **options):
            assert host_in(*arguments) == "127.0.0.1"
            return function(*arguments, **options)

        return checked

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda host, *_: host))
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda _, to: to[0]))


@pytest.fixture(autouse=True, scope="session")
def own_state_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_works():
    """A shell starts a background job with SIGINT ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """Real images that live beside the checkout, since they are not ours to ship."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real images in ../shared/data")
    return folder
