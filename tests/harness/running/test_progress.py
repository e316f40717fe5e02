"""What a run shows as it goes, also on terminals that can do less than usual."""

import contextlib
import io

import pytest

from tests.support.provider.script import NoUsage, Say, Tokens
from tests.support.study import bash, turns
from vialscope.cli.app import main
from vialscope.harness.running import progress


def test_text_that_the_terminal_cant_encode_is_spelt_out(study, provider):
    provider.script = turns(direct=Say("ANSWER: 5 \u03bcm"))
    study.run("-a", "direct", "--judge", "rules")
    screen = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    with contextlib.redirect_stdout(screen), pytest.raises(SystemExit, match="0"):
        main(["show", str(study.folder), "a1"])
    assert b"ANSWER: 5 \\u03bcm" in screen.buffer.getvalue()


@pytest.fixture
def every_line(monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)


def test_spend_of_unknown_size_is_not_shown_as_nothing(study, provider, every_line):
    provider.script = turns(direct=NoUsage(Say("ANSWER: 1")))
    assert "for calls of unknown usage" in study.run("-a", "direct", "--judge", "rules").err


def test_spend_counts_attempts_that_have_not_ended_well(study, provider, every_line):
    provider.script = turns(bash("true", usage=Tokens(input=100, output=100_000)))
    progress = study.run("-a", "loop", "--judge", "rules", "--limit", 1, "--max-cost", 0.5, expect=1).err
    assert "0/1 attempts, $1.00 of $0.50 spent" in progress


def test_a_dumb_terminal_gets_plain_lines(study, provider, every_line, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    assert "2/2 attempts" in study.run("-a", "direct", "--judge", "rules").err
