"""Azure, Vertex and Bedrock: litellm sends the request, and the rest of the path is the same."""

import functools
import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.provider.script import (
    ContextTooLong,
    Cut,
    Endless,
    ErrorIn200,
    NoUsage,
    QuotaExhausted,
    Raw,
    Say,
    Status,
    Tokens,
    in_order,
)
from tests.support.provider.server import ScriptedProvider
from tests.support.study import bash, turns, view, write_tasks
from vialscope.errors import FatalError
from vialscope.models.connection import connection_of
from vialscope.models.spec import ModelSpec

AZURE, BEDROCK = "azure/lab-deployment", "bedrock/global.anthropic.claude-opus-5"
VERTEX = "vertex_ai/gemini-3.1-pro-preview"
MODELS = [AZURE, VERTEX, "vertex_ai/claude-opus-5", BEDROCK]
RIGHT = Say("ANSWER: 101", reasoning="Perhaps\nANSWER: 7")


@functools.cache
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


def cloud_environment(provider, cloud):
    key, url = provider.key_of(cloud), provider.url
    account = {"type": "service_account", "client_email": "test@example.org", "token_uri": f"{url}/token"}
    return {
        "azure": {"AZURE_API_BASE": url, "AZURE_API_KEY": key},
        "bedrock": {
            "AWS_BEDROCK_RUNTIME_ENDPOINT": url,
            "AWS_BEARER_TOKEN_BEDROCK": key,
            "AWS_REGION_NAME": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        },
        "vertex_ai": {
            "VERTEXAI_API_BASE": url,
            "VERTEXAI_CREDENTIALS": json.dumps(account | {"private_key": private_key()}),
            "VERTEXAI_PROJECT": "lab",
            "VERTEXAI_LOCATION": "global",
        },
    }[cloud] | {"NO_PROXY": "*", "no_proxy": "*"}


@pytest.fixture
def cloud(study, monkeypatch, only_loopback):
    monkeypatch.setattr(ScriptedProvider, "environment", cloud_environment)

    def run(model, *arguments, settings=None, **options):
        base = {"base_model": "gpt-5.6-sol"} if model == AZURE else {}
        return study(model, *arguments, settings=base | (settings or {}), **options)

    return run


@pytest.mark.parametrize("model", [*MODELS, "bedrock/qwen.qwen3-vl-235b-a22b"])
def test_both_agents_work_and_are_billed(cloud, model):
    look = Say(reasoning="Look closer.", tool_calls=view(box=[0, 0, 40, 30]).tool_calls)
    script = turns(look, bash("echo 'ANSWER: 101' > answer.txt"), direct=RIGHT)
    run = cloud(model, script, flags=["-a", "loop"])
    assert [row["correct"] for row in run.rows] == [True, True]
    assert all(request.stream for request in run.requests)
    last = max(run.requests, key=lambda request: request.turn)
    assert len(last.images) == 1
    assert "qwen" in model or last.reasoning == ["Look closer."]
    if model == AZURE:
        assert (last.route, last.model, last.body["store"]) == ("responses", "lab-deployment", False)
    assert all(call.cost_usd > 0 for call in run.ledger)
    run.assert_ledger_equals_the_provider_s_count()


@pytest.mark.parametrize("model", MODELS)
def test_what_breaks_is_asked_for_again_and_never_graded(cloud, model):
    wrong = Say("ANSWER: 10100000")
    faults = [
        Cut(wrong, 0.5),
        Cut(wrong, 0.5, clean=True),
        ErrorIn200(Status(503, "Busy"), wrong),
        Status(424),
    ]
    run = cloud(model, lambda request: faults.pop() if faults else RIGHT, tasks=4)
    assert [row["candidate"] for row in run.rows] == ["101"] * 4
    assert sorted(call.usage_is_unknown for call in run.calls) == [False] * 4 + [True] * 4


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("reply", "status", "calls"),
    [
        (Say(reasoning=RIGHT.reasoning, truncated=True, usage=Tokens(90, 99)), "no_answer", 1),
        (Say(refusal="Declined.", category="bio"), "no_response", 4),
        (ContextTooLong(), "error", 1),
    ],
    ids=["limit", "refusal", "context"],
)
def test_how_an_attempt_ends(cloud, model, reply, status, calls):
    run = cloud(model, in_order(reply), expect=status == "error")
    assert (run.statuses, len(run.calls)) == ([status], calls)
    assert {call.outcome == "refused" for call in run.calls} == {status == "no_response"}


@pytest.mark.parametrize("model", MODELS)
def test_a_reply_with_no_usage_is_kept_and_not_estimated(cloud, model):
    run = cloud(model, in_order(NoUsage(RIGHT)))
    assert (run.rows[0]["correct"], [call.usage for call in run.calls]) == (True, [None])


@pytest.mark.parametrize("model", MODELS[:3])  # Bedrock doesn't say
def test_the_ledger_names_the_model_that_served(cloud, model):
    reply = in_order(Say("ANSWER: 101", model="served-2026-11"))
    assert cloud(model, reply, preflight=reply).calls[0].served_model == "served-2026-11"


@pytest.mark.parametrize("model", [AZURE, VERTEX, BEDROCK])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (QuotaExhausted(), "quota"),
        (Raw("<html>Blocked by your content filter policy.</html>", 403), "proxy"),
        (Raw("<html>Sign in to the campus network.</html>", 200), "proxy"),
    ],
    ids=["quota", "blocked", "sign-in"],
)
def test_what_no_request_will_get_past_stops_the_run(cloud, model, fault, words):
    run = cloud(model, in_order(fault), tasks=3, flags=["-n", 1], settings={"patience_s": 0}, expect=1)
    assert (len(run.calls), words in run.printed) == (1, True)


@pytest.mark.parametrize(("model", "stream"), [(AZURE, True), (AZURE, False), (VERTEX, False)])
def test_a_reply_that_never_ends_is_cut(cloud, monkeypatch, model, stream):
    monkeypatch.setattr("vialscope.models.wire.reader.MAX_REPLY_BYTES", 2_000_000)
    run = cloud(model, in_order(Endless()), settings={"stream": stream}, expect=1)
    assert (run.statuses, len(run.calls)) == (["error"], 1)
    assert "did not stop replying" in run.printed


def test_with_only_an_azure_key_the_judge_is_asked_for_before_any_call(cloud, command, tmp_path):
    run = command(AZURE, turns(), write_tasks(tmp_path), "-m", AZURE, "-a", "direct", expect=1)
    assert "--judge MODEL" in " ".join(run.printed.split())
    assert run.ledger == []


@pytest.mark.parametrize(
    "model", [*MODELS, "gemini-2.5-pro", "vertex_ai_beta/gemini-2.5-pro", "global.anthropic.claude-opus-5"]
)
def test_a_cloud_s_credentials_go_to_no_other_endpoint(model):
    with pytest.raises(FatalError, match="are not sent to the endpoint"):
        connection_of(ModelSpec(model=model, endpoint="http://127.0.0.1:9"))
