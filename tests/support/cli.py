"""Run the command in this process, which saves importing litellm again."""

import contextlib
import io
import json
from dataclasses import dataclass

from vialscope.cli.app import main


@dataclass
class Finished:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def vialscope(*arguments, expect=0):
    out, err, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
    assert code == expect, f"exit {code}\n{out.getvalue()}\n{err.getvalue()}"
    return Finished(code, out.getvalue(), err.getvalue())
