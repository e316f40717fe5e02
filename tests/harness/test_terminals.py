"""Terminals that can do less than usual."""

import contextlib
import io

import pytest

from tests.support.provider.script import Say
from tests.support.study import turns
from vialscope.cli.app import main


def test_text_that_the_terminal_cant_encode_is_spelt_out(study, provider):
    provider.script = turns(direct=Say("ANSWER: 5 \u03bcm"))
    study.run("-a", "direct", "--judge", "rules")
    screen = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    with contextlib.redirect_stdout(screen), pytest.raises(SystemExit, match="0"):
        main(["show", str(study.folder), "a1"])
    assert b"ANSWER: 5 \\u03bcm" in screen.buffer.getvalue()
