import asyncio
import contextlib
import os
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.clocks import PASS_A_SECOND
from vialscope.sandbox.client.bootstrap import PYTHON_ARGUMENTS, RunnerSettings
from vialscope.sandbox.client.connection import RunnerConnection
from vialscope.sandbox.client.pipes import ProcessPipe
from vialscope.sandbox.errors import SandboxError
from vialscope.sandbox.sandbox import Sandbox


async def is_running(sandbox, pid_file):
    return (await sandbox.run(f"kill -0 $(cat {pid_file})", deadline_s=30)).exit_code == 0


async def test_a_command_gives_its_output_and_exit_code(sandbox):
    result = await sandbox.run(
        'pwd; echo "5 µm $UNIT" >/dev/stderr; cat; exit 3', deadline_s=30, env={"UNIT": "×"}
    )
    assert (result.output, result.exit_code, result.notes) == (f"{sandbox.task_dir}\n5 µm ×\n", 3, ())
    assert (await sandbox.run('echo "[$UNIT]"; yes | head -n 1', deadline_s=30)).output == "[]\ny\n"


@pytest.mark.usefixtures("stopped_sandbox_clock")
async def test_a_hung_command_is_killed_with_its_children_but_not_earlier_jobs(sandbox):
    started = await sandbox.run("sleep 300 & echo $! >earlier", deadline_s=30)
    assert started.exit_code == 0
    assert "background job" in started.notes[0]

    detach = "import os, time; os.fork() and os._exit(0); os.setsid(); print(os.getpid()); time.sleep(300)"
    await sandbox.write_file("detach.py", detach.encode())
    begin = "trap '' TERM; echo begun; python3 -S detach.py >detached"
    wait = "until [ -s detached ]; do sleep 0.02; done"
    hung = await sandbox.run(f"{begin}; {wait}; {PASS_A_SECOND}; sleep 300", deadline_s=0.2)
    assert (hung.output, hung.exit_code, hung.timed_out) == ("begun\n", None, True)
    assert hung.notes == ("The command was killed, with all that it started, at its time limit of 0.2 s.",)
    assert int(await sandbox.read_file("detached", max_bytes=20))
    assert await is_running(sandbox, "earlier")
    if sys.platform == "linux":
        gone = await sandbox.run("while kill -0 $(cat detached); do sleep 0.02; done", deadline_s=30)
        assert gone.exit_code == 0


async def test_a_background_job_lives_on_and_may_keep_printing(sandbox):
    job = "(until [ -e go ]; do sleep 0.02; done; seq 200000 && touch finished) & echo started"
    assert (await sandbox.run(job, deadline_s=30)).output == "started\n"
    later = await sandbox.run("touch go; until [ -e finished ]; do sleep 0.02; done", deadline_s=30)
    assert (later.output, later.exit_code, later.notes) == ("", 0, ())


async def test_cancelling_kills_that_command_alone(sandbox):
    other = asyncio.create_task(sandbox.run("until [ -e go ]; do sleep 0.02; done; echo fine", deadline_s=60))
    doomed = asyncio.create_task(sandbox.run("echo $$ >pid; sleep 300", deadline_s=300))
    await sandbox.run("until [ -s pid ]; do sleep 0.02; done", deadline_s=30)
    doomed.cancel()
    await asyncio.wait([doomed])
    assert (
        await sandbox.run("while kill -0 $(cat pid); do sleep 0.02; done; touch go", deadline_s=30)
    ).exit_code == 0
    assert (await other).output == "fine\n"


async def test_long_output_keeps_both_ends(local_sandbox):
    whole = "".join(f"{number}\n" for number in range(1, 100_001))
    result = await local_sandbox.run("seq 100000", deadline_s=30, max_output=101)
    assert result.output == f"{whole[:51]}\n[... {len(whole) - 101:,} bytes cut ...]\n{whole[-50:]}"
    assert result.notes == (f"The output was {len(whole):,} bytes long, so its middle was cut.",)
    exact = await local_sandbox.run("seq 100000", deadline_s=30, max_output=len(whole))
    assert (exact.output, exact.notes) == (whole, ())


async def test_odd_commands(local_sandbox):
    text = "é $HOME 'q' \\ " * 20_000
    long = await local_sandbox.run(
        f"cat >long <<'END'\n{text}\nEND\nwords='a b'; printf '%s,' $# $words", deadline_s=30
    )
    assert long.output == "0,a,b,"
    assert await local_sandbox.read_file("long", max_bytes=10**6) == f"{text}\n".encode()
    assert "not run, because it holds a NUL" in (await local_sandbox.run("echo \0", deadline_s=30)).notes[0]
    assert "longer than 500,000" in (await local_sandbox.run("#" * 500_001, deadline_s=30)).notes[0]
    assert (await local_sandbox.run("printf '\\377\ud83d'", deadline_s=30)).output == "\ufffd?"
    assert (await local_sandbox.run("--version", deadline_s=30)).exit_code == 127
    assert (await local_sandbox.run("", deadline_s=30)).exit_code == 0


async def test_a_closed_local_sandbox_leaves_no_file_or_process(local_sandbox):
    pid = int((await local_sandbox.run("sleep 300 & echo $!", deadline_s=30)).output)
    await local_sandbox.close()
    assert not os.path.exists(Path(local_sandbox.task_dir).parent)  # noqa: ASYNC240, PTH110
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    with pytest.raises(SandboxError, match="closed"):
        await local_sandbox.run("true", deadline_s=30)


@pytest.mark.usefixtures("stopped_sandbox_clock")
@pytest.mark.parametrize("version", ["3.8", "3.13"])
async def test_the_runner_works_on_other_pythons(version, tmp_path):
    root = Path(os.environ.get("PYENV_ROOT", tmp_path))
    python = next(root.glob(f"versions/{version}.*/bin/python3"), None)  # noqa: ASYNC240
    if python is None:
        pytest.skip(f"pyenv has no Python {version}")

    pipe = await ProcessPipe.open([str(python), *PYTHON_ARGUMENTS], {})
    settings = RunnerSettings(str(tmp_path), {"HOME": str(tmp_path), "PATH": os.defpath})
    sandbox = Sandbox(await RunnerConnection.open(pipe, settings))
    await sandbox.write_file("a", b"one")
    assert (await sandbox.run(f"cat a; {PASS_A_SECOND}; sleep 300", deadline_s=0.2)).output == "one"
    assert await sandbox.read_file("a", max_bytes=3) == b"one"
    await sandbox.close()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how long a process waited for a CPU")
async def test_a_command_is_charged_for_its_own_work_and_not_for_waiting_for_a_cpu(local_sandbox):
    on_one_cpu = f"import os, time; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    spin = [sys.executable, "-S", "-c", f"{on_one_cpu}while True: pass"]
    work = f"{on_one_cpu}while time.process_time() < 0.4: pass"
    await local_sandbox.write_file("work.py", work.encode())
    others = [await asyncio.create_subprocess_exec(*spin, start_new_session=True) for _ in range(7)]
    try:
        result = await local_sandbox.run("python3 -S work.py", deadline_s=1.5)
    finally:
        for other in others:
            other.kill()
            await other.wait()
    assert (result.exit_code, result.seconds > 1.5) == (0, True)

    crowd = "for n in 1 2 3 4 5 6; do while :; do :; done & done; wait"
    assert (await local_sandbox.run(crowd, deadline_s=0.3)).timed_out
