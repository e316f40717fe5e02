"""Streams that break, stall, never end or take long."""

import contextlib
import random
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import pytest

from tests.support.provider.script import (
    Cut,
    Endless,
    ErrorIn200,
    Hang,
    NoUsage,
    Say,
    Silence,
    Slow,
    in_order,
)
from tests.support.study import red_of

RIGHT = Say("ANSWER: 101", reasoning="It is dull red.")
CUTS_AFTER_S = 1.5


@pytest.fixture(
    params=["xai/grok-4.6", "openai/responses/gpt-5.6-sol", "claude-opus-5", "gemini/gemini-3.8-flash"]
)
def model(request):
    """One for each protocol."""
    return request.param


def test_the_ledger_equals_the_provider_s_count_with_streams_cut_at_random(study, model):
    dice, asked = random.Random(model), set()

    def script(request):
        """A cut may leave `ANSWER: 1` or `ANSWER: 10`, which must never be graded."""
        red = red_of(request.images[-1])
        reply, is_first = Say(f"ANSWER: {red}", reasoning="It is dull red."), red not in asked
        asked.add(red)
        at = dice.choice([dice.random(), dice.random(), -dice.randrange(1, 80)])
        return Cut(reply, at, clean=dice.random() < 0.5) if is_first else reply

    run = study(model, script, tasks=40, flags=["-n", 40])
    assert [row["correct"] for row in run.rows] == [True] * 40
    assert run.provider.unreported >= 10
    run.assert_ledger_equals_the_provider_s_count()


@pytest.mark.parametrize(
    "fault", [ErrorIn200(), Silence(Say("ANSWER: 7")), Hang()], ids=lambda f: type(f).__name__
)
def test_a_reply_that_fails_midway_is_asked_for_again(study, model, fault):
    run = study(model, in_order(fault, RIGHT), settings={"request_timeout_s": 2})
    assert run.rows[0]["correct"] is True
    run.assert_ledger_equals_the_provider_s_count()


def test_a_request_that_hangs_is_not_the_model_s_time_limit(study):
    settings = {"request_timeout_s": 1.5, "patience_s": 0}
    run = study("claude-opus-5", in_order(Hang(), RIGHT), flags=["--timeout", 1], settings=settings)
    assert run.statuses == ["answered"]


def test_connections_are_kept_alive(study, monkeypatch):
    connect, options = socket.socket.connect, []

    def noting(connection, address):
        options.append(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return connect(connection, address)

    monkeypatch.setattr(socket.socket, "connect", noting)
    study("claude-opus-5", in_order(RIGHT))
    assert options
    assert all(options)


def test_a_reply_with_no_usage_is_kept(study, model):
    run = study(model, in_order(NoUsage(RIGHT)))
    assert run.rows[0]["correct"] is True
    assert [call.usage_is_unknown for call in run.calls] == [True]


def test_a_reply_that_never_ends_is_cut(study, model):
    run = study(model, in_order(Endless(piece=2**20)), expect=1)
    assert run.statuses == ["error"]
    assert [call.usage_is_unknown for call in run.calls] == [True]


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream, contextlib.suppress(OSError):
            other = {self.request: upstream, upstream: self.request}
            while ready := select.select(other, [], [], CUTS_AFTER_S)[0]:
                if not (data := ready[0].recv(65_536)):
                    return
                other[ready[0]].sendall(data)


@pytest.fixture
def proxy():
    """Gives an address that leads to another, and drops any connection that falls silent."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

        def leading_to(url):
            server.upstream = ("127.0.0.1", urlsplit(url).port)
            return f"http://127.0.0.1:{server.server_address[1]}"

        yield leading_to
        server.shutdown()


def test_a_slow_reply_gets_through_a_proxy_that_cuts_silent_connections(study, model, proxy):
    slow = in_order(Slow(RIGHT, 2 * CUTS_AFTER_S))
    run = study(model, slow, via=proxy, settings={"request_timeout_s": CUTS_AFTER_S})
    assert (run.rows[0]["correct"], len(run.calls)) == (True, 1)


def test_that_proxy_does_cut_a_reply_that_is_not_streamed(study, proxy):
    script = in_order(Slow(RIGHT, 600), RIGHT)
    run = study("claude-opus-5", script, via=proxy, settings={"stream": False})
    assert [call.usage_is_unknown for call in run.calls] == [True, False]
