"""The judge and the classifier are alive, and get the run only where it has been already."""

import json

import pytest

import vialscope as api
from tests.support.cli import vialscope
from tests.support.provider.script import Say, Status
from tests.support.provider.server import MODELS, ScriptedProvider
from tests.support.study import MODEL, judge, solver, turns
from vialscope.harness.planning.model_choice import DEFAULTS, default_classifiers, default_judge
from vialscope.models.catalog import facts
from vialscope.models.spec import ModelSpec

LABEL = Say(json.dumps({"reason": "It miscounted.", "code": "ASSAY_COUNTING_ERROR"}))


@pytest.mark.parametrize("provider_name", DEFAULTS)
def test_no_default_is_deprecated_in_the_pinned_table(provider_name):
    defaults = DEFAULTS[provider_name]
    for model in (defaults.judge, defaults.classifier or defaults.judge):
        row = facts(model.removeprefix("openrouter/"))
        assert row["supports_vision"]
        assert not row.keys() & {"deprecation_date", "successor_model"}


@pytest.mark.parametrize(
    ("route", "key", "default", "classifier"),
    [
        ("chat", "OPENAI_API_KEY", "gpt-6.1-terra", "gpt-6.1-terra"),
        ("anthropic", "ANTHROPIC_API_KEY", "claude-haiku-5-5", "claude-sonnet-5-5"),
        ("gemini", "GEMINI_API_KEY", "gemini/gemini-3.8-flash", "gemini/gemini-3.8-flash"),
    ],
)
def test_one_key_is_enough(study, provider, monkeypatch, route, key, default, classifier):
    with monkeypatch.context() as patch:
        for other in provider.environment():
            if other.endswith("_KEY") and other != key:
                patch.delenv(other)
        provider.script = turns(direct=Say("ANSWER: 0"))
        finished = study.run("-m", MODELS[route], "-a", "direct")
    assert f"judge: {default}" in finished.err
    assert f"the judge {default}" in finished.out

    provider.script = lambda request: LABEL
    assert (
        f"model-labelled by {classifier}\n" in vialscope("classify", study.folder).out
    )  # with every key set
    assert {request.route.replace("responses", "chat") for request in provider.requests} == {route}


def test_a_default_goes_the_way_of_the_model_that_it_was_chosen_for():
    proxied = ModelSpec(model="claude-opus-5", endpoint="https://proxy.example", key_variable="LAB_KEY")
    assert default_judge([proxied]) == proxied.replace(model="claude-haiku-5-5")
    assert default_classifiers([proxied]) == [
        proxied.replace(model=model) for model in ("claude-sonnet-5-5", "claude-haiku-5-5")
    ]


def test_a_run_that_stayed_on_its_own_server_is_sent_nowhere_unasked(study, provider):
    provider.script = turns(direct=Say("ANSWER: 0"))
    study.run("-m", "openai/my-vlm", "-a", "direct", "--judge", "rules")
    calls = len(provider.served)
    assert "-m MODEL" in vialscope("classify", study.folder, expect=2).err
    assert len(provider.served) == calls


def test_a_run_whose_judge_has_been_retired_is_finished_by_a_current_one(study, provider):
    study.run("-a", "direct", "--judge", "gpt-5-mini")

    def retired(request):
        return Status(404, "no such model", code="model_not_found") if request.model == "gpt-5-mini" else None

    provider.preflight = lambda request: retired(request) or Say("OK")
    provider.script = lambda request: retired(request) or solver(request)
    finished = study.run("-a", "direct", "-k", 2)

    assert "gpt-6.1-terra takes its place" in finished.err
    assert "the judge gpt-6.1-terra" in finished.out
    assert study.outcomes() == [("answered", True)] * 4


def test_a_judges_endpoint_is_remembered_on_this_machine_only(study, provider, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-judge-0123456789")
    with ScriptedProvider(judge, key="sk-judge-0123456789") as server:
        own = {"model": "openai/my-judge", "endpoint": f"{server.url}/v1", "key_variable": "JUDGE_KEY"}
        api.run(study.tasks, MODEL, agents="direct", rollouts=1, judge=own, output=study.folder)
        calls = len(provider.served)

        for flags in ([], ["--judge", "openai/my-judge"]):
            assert "2 of 2" in vialscope("grade", study.folder, "--fresh", *flags).out
        assert server.url.encode() not in (study.folder / "run.db").read_bytes()

        monkeypatch.setenv("XDG_STATE_HOME", str(study.root / "another machine"))
        monkeypatch.setenv("HOME", str(study.root))
        assert "[judge] table" in vialscope("grade", study.folder, "--fresh", expect=2).err
    assert len(provider.served) == calls
