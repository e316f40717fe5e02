"""What a report says beside its figures."""

import pytest

from tests.support.cli import vialscope
from tests.support.runs import PRICE, building, loaded, used
from vialscope.analysis.report.build import build_report
from vialscope.records import STAND_IN, Activity


def kinds(folder):
    return {
        note.kind: note.text for note in build_report([loaded(folder)]).notes if note.kind != "few_clusters"
    }


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (None, {}),
        (None, {"activity": Activity(images_seen=1, commands=4, failed_commands=2)}),
        ("no_response", {"status": "no_response"}),
        ("no_answer", {"status": "no_answer"}),
        ("limit", {"status": "limit", "limit": "turns"}),
        ("invalid", {"right": False, "verdict": {"valid": False}}),
        ("unpriced", {"price": None}),
        ("unknown_usage", {"usages": [used(), None]}),
        ("never_looked", {"activity": Activity()}),
        ("commands_failed", {"activity": Activity(images_seen=1, commands=4, failed_commands=3)}),
        ("resized", {"activity": Activity(images_seen=1, resized_images=1)}),
        ("refusals", {"activity": Activity(images_seen=1, refusals=2)}),
    ],
)
def test_each_mishap_gets_its_note_and_no_other(tmp_path, kind, fields):
    with building(tmp_path) as run:
        run.attempt(run.arm("loop"), run.task("t"), **fields)
    found = kinds(tmp_path)
    assert list(found) == ([kind] if kind else [])
    assert all(text in vialscope("report", tmp_path).out for text in found.values())


def test_an_agent_given_no_image_is_not_blamed_for_not_looking(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm("loop", variant="no-image"), run.task("t"), activity=Activity())
    assert kinds(tmp_path) == {}


def test_translation_and_second_tries_are_noted(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm("codex", setup={"translated": True})
        run.attempt(arm, run.task("refused"), status="no_response")
        run.attempt(arm, run.task("crashed"), status="error")
        run.attempt(arm, "refused", rollout=1)
        run.attempt(arm, "crashed", rollout=1)
    found = kinds(tmp_path)
    assert list(found) == ["redone", "translated"]
    assert found["redone"].startswith("1 failed attempt ")


@pytest.mark.parametrize(
    ("direct", "agent", "different"),
    [
        ({"max_completion_tokens": 9, "temperature": 1.0}, {"max_output_tokens": 9, "temperature": 1}, []),
        (
            {"reasoning_effort": "low"},
            {"reasoning": {"effort": "low", "summary": "auto"}, "stream": True},
            [],
        ),
        ({"reasoning_effort": "high"}, {"output_config": {"effort": "high"}}, []),
        ({}, {"reasoning": {"effort": "low"}}, ["reasoning effort"]),
        (
            {"thinking": {"type": "enabled", "budget_tokens": 1024}},
            {"thinking": {"type": "enabled", "budget_tokens": 4096}},
            ["reasoning effort"],
        ),
        ({"thinkingConfig": {"thinkingLevel": "low"}}, {}, ["reasoning effort"]),
        ({"temperature": 0, "max_tokens": 9}, {"maxOutputTokens": 8}, ["temperature", "output limit"]),
    ],
)
def test_settings_are_compared_as_sent_whatever_their_names(tmp_path, direct, agent, different):
    with building(tmp_path) as run:
        run.attempt(run.arm("direct"), run.task("t"), sent=direct)
        attempt = run.attempt(run.arm("codex"), "t", sent=agent)
        run.call("solver", attempt, used(0, 0), outcome="failed", parameters={"temperature": 7})
        run.call("judge", attempt, parameters={"temperature": 7})
    assert build_report([loaded(tmp_path)]).comparisons[0].sent_differently == different
    assert ("sent_differently" in kinds(tmp_path)) == bool(different)


@pytest.mark.parametrize(
    ("direct", "loop", "ratio", "bound", "shown"),
    [
        ([used()], [used(), used(), None], 2, "at_least", "≥2.0×"),
        ([used(), None], [used(), used()], 2, "at_most", "≤2.0×"),
        ([used(partial=True)], [used(), used(), None], 2, "uncertain", "~2.0×"),
        ([None], [used()], None, "at_most", "unknown"),
    ],
)
def test_a_ratio_of_partial_sums_is_qualified(tmp_path, direct, loop, ratio, bound, shown):
    with building(tmp_path) as run:
        run.attempt(run.arm("direct"), run.task("t"), usages=direct)
        run.attempt(run.arm("loop"), "t", usages=loop)
    (comparison,) = build_report([loaded(tmp_path)]).comparisons
    assert (comparison.token_ratio, comparison.cost_ratio) == (ratio, ratio)
    assert (comparison.token_ratio_bound, comparison.cost_ratio_bound) == (bound, bound)
    row = next(line for line in vialscope("report", tmp_path).out.splitlines() if "vs direct" in line)
    assert row.split()[-2:] == [shown, shown]


def test_unknown_is_null_and_free_is_zero(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm(label="unpriced"), run.task("t"), price=None)
        run.attempt(run.arm(label="silent"), "t", usages=[None])
        run.attempt(run.arm(label="free"), "t", price=PRICE.replace(input=0, output=0))
        run.attempt(run.arm(label="cut"), "t", usages=[used(), None])
    arms = build_report([loaded(tmp_path)]).arms
    assert [arm.tokens_per_attempt for arm in arms] == [1100, None, 1100, 1100]
    assert [arm.cost_per_attempt for arm in arms] == [None, None, 0, pytest.approx(0.003)]
    rows = [line.split()[-2:] for line in vialscope("report", tmp_path).out.splitlines()[4:8]]
    assert rows == [["1.1k", "unknown"], ["unknown", "unknown"], ["1.1k", "$0.00"], ["≥1.1k", "≥$0.0030"]]


@pytest.mark.parametrize("command", ["report", "audit"])
def test_the_stand_in_is_labelled_under_any_name(tmp_path, command):
    with building(tmp_path) as run:
        run.attempt(run.arm(model=STAND_IN, label="mine"), run.task("t"))
    printed = vialscope(command, tmp_path).out
    assert "not a language model. It costs nothing, and its tokens are estimates" in printed
    named = [line for line in printed.splitlines() if "mine" in line]
    assert named
    assert all("(stand-in)" in line for line in named)
    assert "not a language model" in kinds(tmp_path)["stand_in"]
