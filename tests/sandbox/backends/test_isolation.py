"""What a sandbox can't see or reach. Each probe is shown to work on `local`, which hides nothing."""

import asyncio
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import vialscope
from tests.support.sandboxes import open_sandbox
from vialscope.errors import FatalError, InputError
from vialscope.sandbox.backends.base import InstalledProgram
from vialscope.sandbox.backends.capacity import sandboxes_in
from vialscope.sandbox.backends.registry import diagnose, has_image, make_backend
from vialscope.sandbox.errors import SandboxFileError
from vialscope.sandbox.resources import Resources


async def test_a_listener_on_the_host_is_out_of_reach(any_sandbox, sandbox):
    visits = []

    def greet(reader, writer):
        visits.append(1)
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        result = await sandbox.run(f"cat </dev/tcp/127.0.0.1/{port}", deadline_s=30)
    if any_sandbox == "local":
        assert (result.exit_code, visits) == (0, [1])
    else:
        assert (result.exit_code, visits) == (1, [])
        routes = await sandbox.run(
            "tail -n +2 /proc/net/route; grep -v ' lo$' /proc/net/if_inet6", deadline_s=30
        )
        assert not routes.output.replace("grep: /proc/net/if_inet6: No such file or directory\n", "")


async def test_a_sandbox_reaches_its_own_server_as_localhost(any_sandbox, sandbox):
    server = "s = socket.create_server(('127.0.0.1', 0))"
    client = "socket.create_connection(('localhost', s.getsockname()[1]))"
    result = await sandbox.run(f'python3 -c "import socket; {server}; {client}"', deadline_s=60)
    assert (result.output, result.exit_code) == ("", 0)


async def test_no_key_is_in_the_environment(any_sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted")
    async with open_sandbox(any_sandbox) as sandbox:
        seen = (await sandbox.run("env; tr '\\0' '\\n' </proc/$PPID/environ", deadline_s=30)).output
    assert "OMP_NUM_THREADS=1" in seen
    assert "sk-planted" not in seen


async def test_the_users_files_are_out_of_sight(any_sandbox, sandbox, tmp_path):
    (tmp_path / "tasks.jsonl").write_text("the reference answer")
    for path in (tmp_path / "tasks.jsonl", __file__, vialscope.__file__):
        if "site-packages" not in str(path):
            assert ((await sandbox.run(f"test -e '{path}'", deadline_s=30)).exit_code == 0) == (
                any_sandbox == "local"
            )


async def test_a_sandbox_is_unprivileged_read_only_and_fresh(isolated_sandbox):
    probe = """
        id -u; grep -E 'CapEff|NoNewPrivs' /proc/self/status; ls -d /proc/[0-9]* | grep -c '/1$'; ls -A /task
        site=$(python3 -c 'import site; print(site.getsitepackages()[0])')
        for folder in / /usr/bin /etc /dev "$site" /task /tmp ~ /dev/shm; do
            [ -w "$folder" ] && echo "writable $folder"
        done; touch /task/left"""
    for _ in range(2):
        async with open_sandbox(isolated_sandbox) as sandbox:
            assert (await sandbox.run(probe, deadline_s=30)).output.splitlines() == [
                *("1000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "1"),
                *("writable /task", "writable /tmp", "writable /home/agent", "writable /dev/shm"),
            ]
            with pytest.raises(SandboxFileError):
                await sandbox.write_file("/image.png", b"")


async def test_the_protocols_packages_work_without_a_warning(isolated_sandbox):
    script = b"""
import cv2, imageio, networkx, numpy, pandas, scipy.ndimage, skimage.measure, sympy, PIL.Image
import matplotlib.pyplot as plt, pytesseract, shutil
plt.figure(figsize=(4, 1)).text(0.1, 0.3, "55 kDa", size=40)
plt.savefig("label.png")
read = shutil.which("tesseract") and pytesseract.image_to_string("label.png", config="--psm 7").strip()
print(read or "none")
"""
    async with open_sandbox(isolated_sandbox) as sandbox:
        await sandbox.write_file("check.py", script)
        output = (await sandbox.run("python check.py", deadline_s=180)).output
        cached = await sandbox.run("ls /usr/share/vialscope/home/.cache/matplotlib", deadline_s=30)
    if isolated_sandbox == "docker":
        assert output == "55 kDa\n"
        assert "fontlist" in cached.output
    else:
        assert output.splitlines()[-1] in ("55 kDa", "none")


@pytest.mark.bubblewrap
def test_bubblewrap_hides_a_project_that_is_its_own_venv_and_home(tmp_path):
    venv.create(tmp_path, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path}))
    (site / "installed.py").write_text("print('site-packages is there')")
    (site / "editable.pth").write_text(f"{tmp_path}\n")
    for secret in ("answers.py", ".env", "bin/activate"):
        (tmp_path / secret).write_text("print('planted')")
    owner = f"""
import asyncio, site
site.addsitedir({sysconfig.get_path("purelib")!r})
from vialscope.sandbox.backends.registry import make_backend
async def main():
    sandbox = await make_backend("bubblewrap").start()
    probe = "python -m installed; python -m answers; grep -rls planted {tmp_path}; ls /etc/passwd"
    print((await sandbox.run(probe, deadline_s=60)).output)
    await sandbox.close()
asyncio.run(main())"""
    env = os.environ | {"HOME": str(tmp_path), "PYTHONPATH": str(Path(vialscope.__file__).parents[1])}
    ran = subprocess.run(
        [tmp_path / "bin/python", "-c", owner], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert ran.stdout.strip().splitlines() == [
        "site-packages is there",
        f"{tmp_path}/bin/python: No module named answers",
        "ls: cannot access '/etc/passwd': No such file or directory",
    ], ran.stderr


@pytest.mark.bubblewrap
async def test_bubblewrap_sets_the_limits_that_it_can():
    async with open_sandbox("bubblewrap", resources=Resources(memory_mb=512, disk_mb=64)) as sandbox:
        limits = await sandbox.run("ulimit -Hd; ulimit -Hf", deadline_s=30)
    assert limits.output.split() == [str(512 * 1024), str(64 * 1024)]


async def test_a_back_end_that_can_not_work_says_why_and_does_not_fall_back(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    fixes = {
        "docker": "Start Docker",
        "bubblewrap": "Install" if sys.platform == "linux" else "Linux",
        "ray": "ray",
    }
    for name, fix in fixes.items():
        assert fix in diagnose(name)
        with pytest.raises(FatalError, match=fix):
            await make_backend(name).prepare(print)
    assert not has_image()
    assert diagnose("local") is None


def test_settings_that_can_not_hold_are_refused():
    with pytest.raises(InputError, match="Choose from docker"):
        make_backend("podman")
    with pytest.raises(InputError, match=r"can't run codex\. Use --sandbox docker"):
        make_backend("bubblewrap", programs=[InstalledProgram("codex", "1.2.3", "codex")])
    with pytest.raises(InputError, match="can't run the image mine"):
        make_backend("local", image="mine")
    with pytest.raises(ValueError, match="at most half"):
        Resources(memory_mb=512, disk_mb=300)
    assert Resources(memory_mb=512).disk_mb == 256
    assert sandboxes_in(8 * 2**30, Resources(memory_mb=2048)) == 3
