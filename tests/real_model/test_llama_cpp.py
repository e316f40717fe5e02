"""A server that we didn't write, with a real vision model, started as the docs say."""

import re
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import platformdirs
import pytest

from tests.support.cli import vialscope
from tests.support.study import write_tasks
from vialscope.store.folder import open_run

SERVE = Path(__file__).parents[2] / "docs" / "examples" / "serve-smolvlm.sh"
# For each protocol: the model's name, and the variable that points at the server, with its path.
PROTOCOLS = {
    "chat": ("openai/smolvlm", "OPENAI_BASE_URL", "/v1"),
    "responses": ("openai/responses/smolvlm", "OPENAI_BASE_URL", "/v1"),
    "messages": ("anthropic/smolvlm", "ANTHROPIC_BASE_URL", ""),
}
pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800)]


def counts_of(address):
    """The prompt tokens that the server has computed, so not the cached, and those it has written."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/metrics") as reply:
        metrics = dict(re.findall(r"^llamacpp:(\w+) (.+)$", reply.read().decode(), re.MULTILINE))
    return int(metrics["prompt_tokens_total"]), int(metrics["tokens_predicted_total"])


@pytest.fixture(scope="module")
def address():
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder, address = platformdirs.user_cache_path("vialscope") / "smolvlm", f"http://127.0.0.1:{port}"
    with subprocess.Popen([SERVE, folder, str(port), "--threads", "1"]) as server:
        try:
            while True:
                assert server.poll() is None, "the model server ended"
                try:
                    counts_of(address)
                    break
                except OSError:
                    time.sleep(0.5)
            yield address
        finally:
            server.terminate()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_ledger_equals_the_server_s_own_counts(protocol, address, tmp_path, monkeypatch):
    model, variable, path = PROTOCOLS[protocol]
    monkeypatch.setenv(variable, address + path)
    tasks, folder, before = write_tasks(tmp_path, 1), tmp_path / "run", counts_of(address)

    vialscope("run", tasks, "-m", model, "-a", "direct", "--judge", "rules", "-n", 1, "-k", 2, "-o", folder)

    rows = vialscope("export", folder, "--format", "jsonl").lines()
    assert [row["status"] in ("answered", "no_answer") for row in rows] == [True] * 2
    assert [row["cost_usd"] for row in rows] == [None] * 2
    with open_run(folder) as store:
        usages = [call.usage for call in store.calls()]
    assert usages[-1].cached_tokens > 0  # the second rollout has the prompt of the first
    computed = sum(usage.input_tokens - usage.cached_tokens for usage in usages)
    assert (before[0] + computed, before[1] + sum(usage.output_tokens for usage in usages)) == counts_of(
        address
    )
