"""The command as a real process that can be killed, forked from a server that has litellm loaded already."""

import multiprocessing
import os
import signal
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


def _become_vialscope(arguments, environment, log, ready):
    from vialscope.cli.app import main

    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Path(log).open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    ready.send(True)
    main(arguments)


def start_vialscope(*arguments, log):
    """A multiprocessing.Process, with this process's environment. It appends what it prints to `log`."""
    waiting, ready = _FORKS.Pipe(duplex=False)
    words = list(map(str, arguments))
    process = _FORKS.Process(target=_become_vialscope, args=(words, dict(os.environ), log, ready))
    process.start()
    ready.close()
    waiting.recv()
    return process


def exit_code(process, within_s=300):
    process.join(within_s)
    if process.is_alive():
        process.kill()
        raise AssertionError(f"still running after {within_s} s")
    return process.exitcode
