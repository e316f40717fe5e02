"""The direct arm against a real vision model, served as the docs say."""

import socket
import subprocess
import time
from pathlib import Path

import platformdirs
import pytest

from tests.support.cli import vialscope

SERVE = Path(__file__).parents[2] / "docs" / "examples" / "serve-smolvlm.sh"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def smolvlm(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = platformdirs.user_cache_path("vialscope") / "smolvlm"
    with subprocess.Popen([SERVE, folder, str(port)]) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None, "the model server ended"
                time.sleep(0.5)
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            yield "openai/smolvlm"
        finally:
            server.terminate()


@pytest.mark.real_model
@pytest.mark.timeout(1800)
def test_a_real_model_is_asked_metered_and_scored(shared_data, smolvlm, tmp_path):
    flags = ["-a", "direct", "--judge", "rules", "-n", 1, "-k", 1, "--limit", 3]
    vialscope("run", shared_data / "smears" / "tasks.jsonl", "-m", smolvlm, "-o", tmp_path, *flags)

    rows = vialscope("export", tmp_path, "--format", "jsonl").lines()
    assert [row["status"] in ("answered", "no_answer") for row in rows] == [True] * 3
    assert all(row["input_tokens"] > 64 and row["output_tokens"] > 0 for row in rows)  # an image is 64 tokens
    assert [row["cost_usd"] for row in rows] == [None] * 3
