"""Sandboxes end with their owner, and the Docker back end outlasts its engine."""

import asyncio
import os
import ssl
import subprocess
import sys
import uuid
from contextlib import closing

import psutil
import pytest

from tests.support.own_engine import BARE_IMAGE
from tests.support.sandboxes import containers_of, ensure_image, eventually, open_sandbox, prepared_backend
from vialscope.sandbox.backends.docker import engine, orphans
from vialscope.sandbox.errors import SandboxError

OWNER = """
import asyncio, sys
from vialscope.sandbox.backends.registry import make_backend
async def main(name, then):
    backend = make_backend(name)
    await backend.prepare(lambda line: None)
    sandbox = await backend.start()
    await sandbox.run("sleep 300 &", deadline_s=30)
    busy = asyncio.create_task(sandbox.run("touch busy; sleep 300", deadline_s=300))
    await sandbox.run("until [ -e busy ]; do sleep 0.02; done", deadline_s=30)
    if then == "create":
        backend._containers._create(None)
    print(sandbox.task_dir, flush=True)
    await busy
asyncio.run(main(*sys.argv[1:]))
"""


async def start_owner(name, then=""):
    if name == "docker":
        ensure_image()
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", OWNER, name, then, stdout=subprocess.PIPE
    )
    task_dir = (await owner.stdout.readline()).decode().strip()
    assert task_dir
    return owner, task_dir


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("name", ["local", pytest.param("bubblewrap", marks=pytest.mark.bubblewrap)])
async def test_processes_end_after_their_owners_sigkill(name):
    owner, task_dir = await start_owner(name)
    family = psutil.Process(owner.pid).children(recursive=True)
    assert len(family) >= 3
    owner.kill()
    await owner.wait()
    await eventually(lambda: not any(map(is_alive, family)))
    assert name != "local" or not os.access(task_dir, os.F_OK)


@pytest.mark.docker
async def test_containers_go_after_their_owners_sigkill_even_one_never_started():
    owner, _ = await start_owner("docker", "create")
    assert sorted(sandbox["State"] for sandbox in containers_of(owner.pid)) == ["created", "running"]
    owner.kill()
    await owner.wait()
    await eventually(lambda: not containers_of(owner.pid))


@pytest.mark.docker
async def test_the_sweep_takes_only_containers_whose_owner_is_gone():
    gone = await asyncio.create_subprocess_exec("true")
    await gone.wait()
    machine, mark = orphans._machine(), uuid.uuid4().hex
    owners = [
        f"{machine}/{gone.pid}/{mark}",
        f"{machine}/{os.getppid()}/{mark}",
        f"elsewhere:1/{gone.pid}/{mark}",
    ]
    with closing(engine.connect()) as api:
        made = [
            api.create_container(ensure_image(), "true", labels={orphans.OWNER_LABEL: each})
            for each in owners
        ]
        try:
            await prepared_backend("docker")
            left = {each["Labels"].get(orphans.OWNER_LABEL, "") for each in api.containers(all=True)}
            assert {label for label in left if mark in label} == set(owners[1:])
        finally:
            for container in made:
                orphans.remove(api, container["Id"])


@pytest.mark.docker
async def test_a_start_that_is_cancelled_at_any_moment_leaves_no_container():
    backend = await prepared_backend("docker")
    for delay_s in (0, 0.02, 0.1, 0.3):
        starting = asyncio.create_task(backend.start())
        await asyncio.sleep(delay_s)
        starting.cancel()
        await asyncio.wait([starting])
        if not starting.cancelled():
            await starting.result().close()
        assert containers_of(os.getpid()) == []


@pytest.mark.docker
async def test_a_killed_container_is_a_sandbox_error_and_not_a_failed_command():
    async with open_sandbox("docker") as sandbox:
        running = asyncio.create_task(sandbox.run("sleep 300", deadline_s=300))
        assert await sandbox.responds()
        with closing(engine.connect()) as api:
            api.kill(containers_of(os.getpid())[0]["Id"])
        with pytest.raises(SandboxError, match=r"died|lost"):
            await running
        assert not await sandbox.responds()


@pytest.mark.docker
async def test_an_engine_that_restarts_costs_only_the_sandboxes_in_flight(own_engine):
    backend = await prepared_backend("docker", image=BARE_IMAGE)
    sandbox = await backend.start()
    for outage in (own_engine.stop, own_engine.crash):
        in_flight = asyncio.create_task(sandbox.run("while :; do :; done", deadline_s=300))
        await asyncio.to_thread(outage)
        with pytest.raises(SandboxError):
            await in_flight
        during_the_outage = asyncio.create_task(backend.start())
        await asyncio.to_thread(own_engine.start)
        sandbox = await during_the_outage
        assert (await sandbox.run("echo $0 is back", deadline_s=30)).output == "sh is back\n"
    await sandbox.close()
    await eventually(lambda: not containers_of(os.getpid()))


@pytest.mark.docker
async def test_an_engine_behind_tls(tmp_path, monkeypatch):
    ensure_image()
    with closing(engine.connect()) as api:
        path = api._custom_adapter.socket_path
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    )
    make += " -subj /CN=engine -addext subjectAltName=IP:127.0.0.1 2>/dev/null && cp cert.pem ca.pem"
    await asyncio.to_thread(subprocess.run, make, shell=True, cwd=tmp_path, check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED

    async def copy(reader, writer):
        with closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def forward(reader, writer):
        engine_reader, engine_writer = await asyncio.open_unix_connection(path)
        await asyncio.gather(copy(reader, engine_writer), copy(engine_reader, writer), return_exceptions=True)

    server = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)
    with closing(server), monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        patch.setenv("DOCKER_TLS_VERIFY", "1")
        patch.setenv("DOCKER_CERT_PATH", str(tmp_path))
        for bundle in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            patch.delenv(bundle, raising=False)
        async with open_sandbox("docker") as sandbox:
            data = os.urandom(5_000_000)
            await sandbox.write_file("data", data)
            assert await sandbox.read_file("data", max_bytes=len(data)) == data
    assert containers_of(os.getpid()) == []
