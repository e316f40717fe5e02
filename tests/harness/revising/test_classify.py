import json
from collections import Counter

import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_field, a_task, add_attempt, stored, tagged
from tests.support.provider.script import Say, Status, in_order
from tests.support.provider.server import MODELS
from vialscope.grader.failure_modes.schemes import VIALS
from vialscope.records import Call, ShownImage, Step, ToolCall
from vialscope.store.folder import open_run


def diagnosis(code="ASSAY_COUNTING_ERROR"):
    return Say(
        json.dumps({"reason": "It took debris for platelets. Only granular ones count.", "code": code})
    )


@pytest.fixture
def run(tmp_path):
    with open_run(tmp_path / "run", "create") as store:
        images = stored(store.blobs, a_field(1))
        task = a_task("4", images=images)
        add_attempt(store, task, "4")
        add_attempt(store, task, None, status="no_response")
        add_attempt(store, task, "5", steps=[Step(kind="reply", reasoning="Five dots.", text="ANSWER: 5")])
        add_attempt(store, task, "6")
        trajectory = [
            Step(kind="system", text="Our prompt."),
            Step(
                kind="reply",
                tool_calls=[ToolCall(id="1", name="bash", arguments="{}", command="python count.py")],
            ),
            Step(
                kind="tool_result",
                text="9 blobs",
                images=[ShownImage(rendered=images[0].rendered, path="crop.png")],
            ),
            Step(kind="answer", text="ANSWER: 9"),
        ]
        add_attempt(store, task, "9", arm="m:loop", steps=trajectory)
        add_attempt(store, task, "1", arm="m:direct+no-image")
        add_attempt(store, a_task("2", id="t2"), "2")
        for model in (MODELS["chat"], MODELS["anthropic"]):
            store.begin_call(Call(role="solver", model=model, started_at=0, outcome="ok"))
    vialscope("grade", tmp_path / "run", "--judge", "rules")
    return tmp_path / "run"


def labels(run):
    with open_run(run) as store:
        return sorted((label.attempt_id, label.code, label.classifier) for label in store.labels())


def cases(provider):
    return {tagged(one, "candidate"): one for one in provider.requests if not one.is_preflight}


def test_each_arms_first_wrong_rollout_gets_a_label(run, provider):
    provider.script = in_order(diagnosis())
    out = vialscope("classify", run).out

    assert "model-labelled by claude-sonnet-5-5" in out
    assert "Visual quantification error" in out
    assert labels(run) == [(attempt, "ASSAY_COUNTING_ERROR", "claude-sonnet-5-5") for attempt in ("a3", "a5")]
    direct, agent = cases(provider)["5"], cases(provider)["9"]
    assert tagged(direct, "transcript") == "Thought: Five dots.\n\nSaid: ANSWER: 5"
    assert tagged(agent, "transcript") == (
        "Called bash: python count.py\n\nGot: [looked at crop.png] 9 blobs\n\nWrote answer.txt: ANSWER: 9"
    )
    assert all(mode.code in agent.system for mode in VIALS.modes)
    assert not any(request.images for request in provider.requests)
    with open_run(run) as store:
        assert Counter(call.role for call in store.calls()) == {"solver": 2, "preflight": 1, "classifier": 2}


@pytest.mark.parametrize("failure", [Say(refusal="No."), Status(400), Status(401), diagnosis("MADE_UP")])
def test_the_fallback_steps_in(failure, run, provider):
    provider.script = lambda request: failure if request.route == "anthropic" else diagnosis()
    vialscope("classify", run)
    assert [classifier for _, _, classifier in labels(run)] == ["gpt-6.1-terra", "gpt-6.1-terra"]


def test_one_key_is_enough_and_none_is_an_error(run, provider, monkeypatch):
    provider.script = in_order(diagnosis("PERCEPTION_ERROR"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_BASE", raising=False)
    provider.key, key = "another", provider.key
    monkeypatch.setenv("ANTHROPIC_API_BASE", provider.url)
    assert "no classifier can be used" in vialscope("classify", run, expect=1).err
    provider.key = key
    assert "Classifier: gpt-6.1-terra." in vialscope("classify", run, "--scheme", "plantmicro").err
    assert labels(run) == [(attempt, "PERCEPTION_ERROR", "gpt-6.1-terra") for attempt in ("a3", "a5")]


def test_it_resumes_with_the_same_model_and_sends_to_no_other(run, provider):
    provider.script = lambda request: Status(400) if tagged(request, "candidate") == "9" else diagnosis()
    assert "No label came for 1 attempt" in vialscope("classify", run, "-m", MODELS["gemini"], expect=1).err
    provider.script = in_order(diagnosis("fabricated_finding"))
    vialscope("classify", run)
    assert [code for _, code, _ in labels(run)] == ["ASSAY_COUNTING_ERROR", "FABRICATED_FINDING"]
    assert {request.route for request in provider.requests} == {"gemini"}

    calls = len(provider.requests)
    assert "Fabricated finding" in vialscope("classify", run).out
    assert len(provider.requests) == calls
    assert f"by {MODELS['chat']}\n" in vialscope("classify", run, "-m", MODELS["chat"]).out


def test_a_spent_budget_stops_it_without_turning_to_the_fallback(run, provider):
    provider.script = in_order(diagnosis())
    assert "--max-cost" in vialscope("classify", run, "--max-cost", "0.0000001", expect=1).err
    assert (labels(run), len(provider.requests)) == ([], 1)


def test_a_task_with_more_images_than_the_classifier_takes_stops_no_other(run, provider):
    with open_run(run, "own") as store:
        images = [stored(store.blobs, a_field(seed))[0] for seed in range(3)]
        add_attempt(store, a_task(id="t3", images=images), "7")
    vialscope("grade", run)
    provider.script = in_order(diagnosis())
    (file := run.parent / "experiment.toml").write_text(
        f'classifier = {{ model = "{MODELS["chat"]}", image_limits = {{ max_images = 2 }} }}'
    )

    err = vialscope("classify", run, "--images", "--experiment", file, expect=1).err
    assert "No label came for 1 attempt" in err
    assert [attempt for attempt, _, _ in labels(run)] == ["a3", "a5"]
