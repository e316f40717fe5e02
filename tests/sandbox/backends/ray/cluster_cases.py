"""The cases of test_ray.py, in order, on one real cluster: two nodes, with room for two sandboxes each.

Only a process in the cluster's network namespace can be its driver. This is that process: it reads the name
of a case from each line of its input, and answers with the traceback, or null, as a line of JSON.
"""

import asyncio
import inspect
import json
import os
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.cli import vialscope
from tests.support.programs import by_turn, look_at, run_command, run_once
from tests.support.ray_cluster import two_nodes
from tests.support.sandboxes import eventually, prepared_backend
from tests.support.study import MODEL, READ_THE_PIXEL, red_of, serving, solver, write_tasks
from vialscope.errors import FatalError
from vialscope.sandbox.backends.docker import engine
from vialscope.sandbox.backends.docker.orphans import OWNER_LABEL
from vialscope.sandbox.backends.registry import diagnose, make_backend
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.resources import Resources

DRIVER = """
import asyncio
from vialscope.sandbox.backends.registry import make_backend
async def main():
    backend = make_backend("ray")
    await backend.prepare(lambda line: None)
    sandboxes = await asyncio.gather(backend.start(), backend.start())
    print("started", flush=True)
    await sandboxes[0].run("sleep 300", deadline_s=300)
asyncio.run(main())
"""


CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def container_owners():
    with closing(engine.connect()) as api:
        sandboxes = api.containers(all=True, filters={"label": OWNER_LABEL})
    return {sandbox["Id"]: int(sandbox["Labels"][OWNER_LABEL].split("/")[1]) for sandbox in sandboxes}


def containers_on(node):
    workers = {process.pid for process in node.family()}
    return {container for container, owner in container_owners().items() if owner in workers}


def of_each_process(node, detail):
    found = []
    for process in node.family():
        with suppress(psutil.Error):
            found.append(detail(process))
    return found


@case
def an_address_where_nothing_listens_is_refused_at_once(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")  # in our own namespace
    assert "No Ray cluster answers" in diagnose("ray")


@case
async def killing_the_driver_leaves_no_sandbox(cluster):
    driver = await asyncio.create_subprocess_exec(sys.executable, "-c", DRIVER, stdout=subprocess.PIPE)
    assert await driver.stdout.readline() == b"started\n"
    sandboxes = set().union(*map(containers_on, cluster.nodes))
    assert len(sandboxes) == 2
    driver.kill()
    await driver.wait()
    await eventually(lambda: not sandboxes & set(container_owners()))


@case
async def memory_limits_the_sandboxes_on_a_node_as_cpus_do(cluster):
    with pytest.raises(FatalError, match="No node of the Ray cluster has"):
        await make_backend("ray", resources=Resources(memory_mb=9000)).prepare(print)
    backend = await prepared_backend("ray:bubblewrap", resources=Resources(cpus=0.1, memory_mb=5000))
    assert backend.capacity() == 2
    sandboxes = await asyncio.gather(backend.start(), backend.start())
    for node in cluster.nodes:
        assert "bwrap" in of_each_process(node, psutil.Process.name)
    third = asyncio.create_task(backend.start())

    async def shout(reader, writer):
        writer.write((await reader.readline()).upper())
        writer.close()

    async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
        port = await sandboxes[0].relay(lambda: asyncio.open_connection(*server.sockets[0].getsockname()))
        relayed = await sandboxes[0].run(
            f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo hi >&3; cat <&3", deadline_s=60
        )
    assert relayed.output == "HI\n"
    await sandboxes[1].write_file("image", bytes(range(256)) * 20_000)
    assert await sandboxes[1].read_file("image", max_bytes=10**7) == bytes(range(256)) * 20_000

    environments = [each for node in cluster.nodes for each in of_each_process(node, psutil.Process.environ)]
    assert any("RAY_JOB_ID" in environment for environment in environments)
    assert "sk-planted" not in str(environments)

    assert not (await asyncio.wait([third], timeout=2))[0]
    await sandboxes[0].close()
    await asyncio.gather((await third).close(), sandboxes[1].close())


@case
async def both_nodes_get_sandboxes_and_one_goes_on_when_the_other_dies(cluster):
    backend = await prepared_backend("ray")
    assert backend.capacity() == 4
    sandboxes = await asyncio.gather(*(backend.start() for _ in range(4)))
    kept, lost = map(containers_on, cluster.nodes)
    assert len(kept) == len(lost) == 2

    held = "touch begun; until [ -e go ]; do sleep 0.02; done; echo fine"
    commands = [asyncio.create_task(sandbox.run(held, deadline_s=300)) for sandbox in sandboxes]
    await asyncio.gather(
        *(sandbox.run("until [ -e begun ]; do sleep 0.02; done", deadline_s=60) for sandbox in sandboxes)
    )
    cluster.nodes[1].kill()
    await asyncio.gather(*(sandbox.write_file("go", b"") for sandbox in sandboxes), return_exceptions=True)
    results = await asyncio.gather(*commands, return_exceptions=True)
    assert sum(isinstance(result, SandboxError) for result in results) == 2
    assert [result.output for result in results if not isinstance(result, SandboxError)] == ["fine\n"] * 2
    await asyncio.gather(*(sandbox.close() for sandbox in sandboxes))

    sandbox = await backend.start()
    assert len(containers_on(cluster.nodes[0])) == 1
    await sandbox.close()
    await eventually(lambda: not (kept | lost) & set(container_owners()))


@case
def a_run_loses_no_attempt_with_a_node(cluster, tmp_path, monkeypatch):
    doomed = cluster.add_node()
    under_way, killed = [], threading.Event()

    async def script(request):
        # Hold four attempts in mid-course, which fills both nodes, and then cut one node off.
        if request.turn == 1 and not killed.is_set():
            under_way.append(request)
            if len(under_way) == 4:
                await asyncio.to_thread(doomed.kill)
                killed.set()
            await eventually(killed.is_set)
        return solver(request)

    tasks, run = write_tasks(tmp_path / "tasks", count=4), tmp_path / "run"
    with serving(script, monkeypatch) as provider:
        flags = ["-m", MODEL, "-a", "loop", "-k", 1, "--judge", "rules", "--sandbox", "ray", "-o", run]
        finished = vialscope("run", tasks, *flags)
    assert finished.err.count("lost its sandbox") == 2
    (arm,) = vialscope("report", run, "--format", "json").json()["arms"]
    assert (arm["attempts"], arm["scored"], arm["accuracy"]) == (4, 4, 1.0)
    total = vialscope("audit", run, "--format", "json").json()["total"]
    assert (total["calls"], total["input_tokens"]) == (len(provider.requests), provider.total().input)
    assert not containers_on(cluster.nodes[0])


@case
async def a_node_that_has_only_just_died_is_left_out(cluster):
    await asyncio.to_thread(cluster.add_node().kill)
    assert (await prepared_backend("ray")).capacity() == 2


@case
def a_vendor_agent_on_a_node_is_metered_on_the_driver(cluster, tmp_path, monkeypatch):
    tasks = write_tasks(tmp_path / "tasks", count=1)
    with serving(by_turn(look_at(), run_command(READ_THE_PIXEL)), monkeypatch) as provider:
        run = run_once(tasks, tmp_path / "run", "-m", MODEL, "-a", "codex", "--sandbox", "ray")
    assert (run.attempt.status, run.attempt.candidate) == ("answered", "101")
    assert red_of(provider.requests[-1].images[0]) == 101
    run.assert_ledger_equals(provider)


def failure_of(function, cluster):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        offered = {"cluster": cluster, "tmp_path": Path(folder), "monkeypatch": monkeypatch}
        try:
            outcome = function(*(offered[name] for name in inspect.signature(function).parameters))
            if inspect.iscoroutine(outcome):
                asyncio.run(outcome)
        except (Exception, pytest.fail.Exception):
            return traceback.format_exc()
    return None


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with two_nodes(cpus=2, memory_gb=8) as running:
        os.environ.update(running.environment, OPENAI_API_KEY="sk-planted")
        for name in sys.stdin:
            print(json.dumps(failure_of(CASES[name.strip()], running)), file=answers, flush=True)
        import ray

        ray.shutdown()
