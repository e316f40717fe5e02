import fcntl
import os
import select
import struct
import subprocess
import sys
import termios

from tests.support.sandboxes import ensure_image

USER = """
import asyncio, sys
from tests.support.sandboxes import open_sandbox
async def main():
    async with open_sandbox(sys.argv[1]) as sandbox:
        await sandbox.write_file("answer.txt", b"ANSWER: 4\\n")
        return await sandbox.interactive()
sys.exit(asyncio.run(main()))
"""


def test_commands_can_come_from_a_file(tmp_path):
    script = tmp_path / "commands"
    script.write_text("cat answer.txt\nsleep 300 &\nseq 500000\necho last >&2\n(exit 7)\n")
    with script.open() as stdin:
        ran = subprocess.run(
            [sys.executable, "-c", USER, "local"], stdin=stdin, capture_output=True, text=True
        )
    assert ran.returncode == 7
    assert ran.stdout.splitlines() == ["ANSWER: 4", *map(str, range(1, 500_001)), "last"]


def test_a_terminal_has_its_size_job_control_and_is_put_back(any_sandbox):
    if any_sandbox == "docker":
        ensure_image()
    keyboard, terminal = os.openpty()
    before = termios.tcgetattr(terminal)
    screen = b""

    def resize(rows, columns):
        fcntl.ioctl(keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type_and_see(keys, expected):
        nonlocal screen
        os.write(keyboard, keys)
        while expected not in screen:
            assert select.select([keyboard], [], [], 60)[0], screen
            screen += os.read(keyboard, 4096)

    resize(31, 101)
    user = subprocess.Popen([sys.executable, "-c", USER, any_sandbox], stdin=terminal, stdout=terminal)
    try:
        type_and_see(b"", b"sandbox:")
        type_and_see(b"cat answer.txt; stty size\r", b"ANSWER: 4\r\n31 101")
        resize(40, 120)
        type_and_see(b"until stty size | grep 120; do sleep 0.05; done\r", b"40 120")
        type_and_see(b"sh -c 'echo $((6*7))up; exec sleep 300'\r", b"42up")
        type_and_see(b"\x03", b"^C")
        type_and_see(b"echo code $?\r", b"code 130")
        os.write(keyboard, b"exit 5\r")
        assert user.wait(60) == 5
        assert b"no job control" not in screen
        assert termios.tcgetattr(terminal) == before
    finally:
        user.kill()
        os.close(keyboard)
        os.close(terminal)
