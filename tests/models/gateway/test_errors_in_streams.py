"""An error inside a 200 means what it would have meant as a status."""

import json
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.gateway import open_door
from vialscope.errors import AttemptError, FatalError

OPENED = {"type": "response.created", "response": {"output": [], "usage": None}}
SPOKE = {"type": "response.output_text.delta", "delta": "Fo"}


def failed(code, message="No."):
    error = {"code": code, "message": message}
    return {"type": "response.failed", "response": {"status": "failed", "error": error, "usage": None}}


@asynccontextmanager
async def after_streaming(rig, wire, *events):
    """A gateway that has served one request, from a provider that always sends these events."""

    async def answer(request):
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=text, content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    async with (
        TestServer(app) as server,
        open_door(rig, wire, endpoint=str(server.make_url("/v1")), patience_s=0) as door,
    ):
        with suppress(aiohttp.ClientPayloadError):
            await door.post(wire, stream=True)
        yield door


@pytest.mark.parametrize(
    ("wire", "events"),
    [
        ("responses", [OPENED, failed("rate_limit_exceeded")]),
        ("responses", [OPENED, {"type": "error", "error": {"type": "too_many_requests", "message": "No."}}]),
        ("chat", [{"error": {"code": 429, "message": "No."}}]),
    ],
)
async def test_a_rate_limit_before_any_output_costs_nothing(rig, wire, events):
    async with after_streaming(rig, wire, *events) as door:
        assert door.job.account.spent_usd == 0
    assert [(call.outcome, call.cost_usd) for call in rig.calls] == [("rate_limited", 0)] * 3


@pytest.mark.parametrize(
    "events", [[OPENED, SPOKE, failed("rate_limit_exceeded")], [OPENED, failed("server_error")]]
)
async def test_usage_stays_unknown_where_the_model_may_have_worked(rig, events):
    async with after_streaming(rig, "responses", *events):
        assert {(call.usage_is_unknown, call.budget_usd > 0) for call in rig.calls} == {(True, True)}


@pytest.mark.parametrize(
    ("wire", "event", "error", "words"),
    [
        ("responses", failed("insufficient_quota"), FatalError, "out of credit"),
        ("responses", failed("image_parse_error"), AttemptError, "rejected"),
        (
            "chat",
            {"error": {"type": "BadRequestError", "code": 400, "message": "over the maximum model length"}},
            AttemptError,
            "outgrew",
        ),
    ],
)
async def test_a_fault_that_cannot_pass_is_not_waited_for(rig, wire, event, error, words):
    async with after_streaming(rig, wire, event) as door:
        with pytest.raises(error, match=words):
            door.gateway.state.raise_if_unfinished()
    assert len(rig.calls) == 1
