import asyncio
import hashlib
import socket
from contextlib import asynccontextmanager

from tests.support.sandboxes import eventually
from vialscope.sandbox.client.port_relay import MAX_CONNECTIONS

CONNECT = (
    "import socket, sys\ndef connect(): return socket.create_connection(('127.0.0.1', int(sys.argv[1])))\n"
)


@asynccontextmanager
async def relayed(sandbox, handler):
    """Yields a function that runs Python in the sandbox, where `connect()` reaches the handler."""

    async def serve(reader, writer):
        try:
            await handler(reader, writer)
        except OSError:
            pass
        finally:
            writer.close()

    async def run(code, deadline_s=60):
        await sandbox.write_file("client.py", (CONNECT + code).encode())
        return (await sandbox.run(f"python3 -S client.py {port}", deadline_s=deadline_s)).output

    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=256) as server:
        port = await sandbox.relay(lambda: asyncio.open_connection(*server.sockets[0].getsockname()))
        yield run


async def test_a_large_exchange_arrives_whole_across_a_half_close(sandbox):
    async def reverse(reader, writer):
        writer.write((await reader.read())[::-1])
        await writer.drain()

    code = """
import hashlib
s = connect(); s.sendall(bytes(range(251)) * 40_000); s.shutdown(socket.SHUT_WR)
print(hashlib.sha256(s.makefile("rb").read()).hexdigest())"""
    async with relayed(sandbox, reverse) as run:
        assert await run(code) == hashlib.sha256((bytes(range(251)) * 40_000)[::-1]).hexdigest() + "\n"


async def test_connections_past_the_limit_wait_their_turn(local_sandbox):
    now = most = 0

    async def echo(reader, writer):
        nonlocal now, most
        now += 1
        most = max(most, now)
        await eventually(lambda: most >= MAX_CONNECTIONS)
        writer.write(await reader.readline())
        now -= 1

    code = """
held = [connect() for _ in range(100)]
for n, s in enumerate(held): s.sendall(b"%d\\n" % n)
for n, s in enumerate(held): assert int(s.recv(9)) == n; s.close()
print("all echoed")"""
    async with relayed(local_sandbox, echo) as run:
        assert await run(code) == "all echoed\n"
    assert most == MAX_CONNECTIONS


async def test_a_sandbox_can_not_fill_the_memory_of_a_host_that_is_not_reading(local_sandbox):
    finished = asyncio.Event()
    code = """
s = connect(); s.settimeout(1); sent = 0
try:
    while sent < 500e6: sent += s.send(bytes(65536))
except OSError: pass
print(sent)"""
    async with relayed(local_sandbox, lambda *_: finished.wait()) as run:
        assert int(await run(code)) < 50e6
        finished.set()


async def test_the_host_learns_that_a_client_has_gone_in_mid_stream(local_sandbox):
    hung_up = asyncio.Event()

    async def stream(reader, writer):
        try:
            while True:
                writer.write(b"data\n")
                await writer.drain()
                await asyncio.sleep(0.01)
        finally:
            hung_up.set()

    async with relayed(local_sandbox, stream) as run:
        assert await run("print(connect().recv(4))") == "b'data'\n"
        await eventually(hung_up.is_set)


async def test_a_host_that_refuses_closes_the_connection_and_the_relay_goes_on(local_sandbox):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = await local_sandbox.relay(lambda: asyncio.open_connection(*deaf.getsockname()))
        command = f"for _ in 1 2; do cat </dev/tcp/127.0.0.1/{port} && echo closed; done"
        assert (await local_sandbox.run(command, deadline_s=30)).output == "closed\nclosed\n"
