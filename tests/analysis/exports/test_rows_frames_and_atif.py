"""A run's attempts as JSONL, CSV, Parquet, data frames and ATIF."""

import csv
import io
import json
import os
import subprocess

import pandas as pd
import pytest

from tests.support.cli import vialscope
from tests.support.needs import need
from tests.support.runs import MODEL, building, png, used
from vialscope import load
from vialscope.analysis.exports.frames import frames
from vialscope.records import ShownImage, Step, ToolCall
from vialscope.store.folder import open_run

VALIDATE = """
import json, pathlib, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
validator = TrajectoryValidator()
paths = pathlib.Path(sys.argv[1]).glob("*.json")
print(json.dumps({path.stem: validator.validate(path) or validator.get_errors() for path in paths}))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with building(folder) as run:
        direct, agent = run.arm(), run.arm("opencode", setup={"version": "1.2.3"})
        run.task("t", answer="007", domain="blotting")
        run.attempt(direct, "t", steps=True)
        run.attempt(direct, "t", False, candidate="-5", usages=[None], steps=True)
        run.attempt(direct, "t", status="error")
        run.attempt(direct, "t", None, rollout=3, price=None)
        attempt = run.attempt(agent, "t", usages=[])
        first, _retried, delegated, last, _cut = (
            run.call("solver", attempt, usage)
            for usage in (used(100, 1), used(200, 2), used(400, 4, cached_tokens=50), used(800, 8), None)
        )
        run.call("judge", attempt)
        crop = ShownImage(rendered=run.stored_image(png("crop")))
        asks = [
            ToolCall(id="c", name="task", arguments="{broken"),
            ToolCall(id="d", name="read", arguments='{"x": 1}'),
        ]
        run.steps(
            attempt,
            Step(kind="user", text="Count."),
            Step(kind="reply", reasoning="Delegate.", tool_calls=asks, call_id=first.id),
            Step(kind="user", text="Count these.", thread="subagent-1"),
            Step(kind="reply", text="Seven.", thread="subagent-1", call_id=delegated.id),
            Step(kind="tool_result", text="Seven.", tool_call_id="c"),
            Step(kind="tool_result", images=[crop], tool_call_id="d"),
            Step(kind="tool_result", text="Nobody asked.", tool_call_id="e"),
            Step(kind="refusal", text="web_search"),
            Step(kind="answer", text="ANSWER: 007"),
            Step(kind="reply", text="Done.", call_id=last.id),
        )
        run.planned(agent, "t")
    return folder


def test_a_line_for_each_attempt_with_unknown_as_null(run):
    lines = vialscope("export", run, "--format", "jsonl").lines()
    assert [line["id"] for line in lines] == ["a1", "a2", "a4", "a5", "a6"]
    assert (
        lines[0].items()
        >= {
            "task_id": "t",
            "arm": f"{MODEL}:direct",
            "model": MODEL,
            "agent": "direct",
            "variant": "base",
            "rollout": 1,
            "status": "answered",
            "candidate": "007",
            "reference": "007",
            "output_tokens": 100,
        }.items()
    )
    assert [line["correct"] for line in lines] == [True, False, None, True, None]
    assert [line["input_tokens"] for line in lines] == [1000, None, 1000, 1500, 0]
    assert [line["cost_usd"] for line in lines[:3]] == [pytest.approx(0.003), None, None]
    assert lines[3]["unknown_usage_calls"] == 1


def test_released_columns_keep_their_positions(run):
    assert vialscope("export", run, "--format", "csv").out.startswith(
        "id,task_id,arm,model,agent,variant,rollout,status,candidate,reference,correct,input_tokens,"
        "output_tokens,cost_usd,calls,unknown_usage_calls,unpriced_calls,detail,limit,kind,domain,category,"
        "source,confidence,judge,judge_reasoning,valid,absolute_error,iou,turns,commands,failed_commands,"
        "images_seen,seconds,"
    )


def test_csv_and_parquet_hold_the_same_rows(run, tmp_path):
    lines = vialscope("export", run, "--format", "jsonl").lines()
    rows = csv.DictReader(io.StringIO(vialscope("export", run, "--format", "csv").out))
    assert list(rows) == [
        {key: "" if value is None else str(value) for key, value in line.items()} for line in lines
    ]
    vialscope("export", run, "--format", "parquet", "-o", tmp_path / "attempts.parquet")
    assert pd.read_parquet(tmp_path / "attempts.parquet").to_dict("records") == lines
    assert "needs -o" in vialscope("export", run, "--format", "parquet", expect=2).err


def test_frames_have_nullable_columns_even_when_empty(run, tmp_path):
    with open_run(run) as store:
        found = frames(store)
    sizes = {name: len(frame) for name, frame in found.items()}
    assert sizes == {
        "attempts": 5,
        "calls": 10,
        "tasks": 1,
        "arms": 2,
        "comparisons": 1,
        "verdicts": 2,
        "labels": 0,
    }
    attempts, calls = found["attempts"], found["calls"]
    assert attempts.dtypes[["correct", "input_tokens", "cost_usd"]].astype(str).tolist() == [
        "boolean",
        "Int64",
        "Float64",
    ]
    assert attempts.correct.mean() == pytest.approx(2 / 3)
    assert (calls.input_tokens.isna().sum(), calls.input_tokens.sum(), calls.cached_tokens.sum()) == (
        2,
        5500,
        50,
    )
    assert found["arms"].loc[0, ["accuracy", "ci95_high", "ungraded"]].tolist() == [0.5, 1, 1]
    assert (found["comparisons"].delta[0], found["tasks"].answer[0]) == (0.5, "007")
    with building(tmp_path):
        pass
    with open_run(tmp_path) as store:
        for name, empty in frames(store).items():
            assert empty.dtypes.equals(found[name].dtypes)


def test_atif_has_every_call_once_with_threads_and_images(run, tmp_path):
    vialscope("export", run, "--format", "atif", "-o", tmp_path)
    assert sorted(path.stem for path in tmp_path.glob("*.json")) == ["a1", "a2", "a4", "a5", "a6"]
    document = json.loads((tmp_path / "a5.json").read_text())
    (subagent,) = document["subagent_trajectories"]
    replies = [step for step in document["steps"] if step["source"] == "agent"]
    assert [step.get("metrics", {}).get("prompt_tokens") for step in replies] == [100, 200, 800, None]
    assert subagent["final_metrics"]["total_prompt_tokens"] == 400
    totals = document["final_metrics"]
    assert [totals[f"total_{part}_tokens"] for part in ("prompt", "completion", "cached")] == [1500, 15, 50]
    assert (totals["total_cost_usd"], totals["extra"]["unknown_usage_calls"]) == (pytest.approx(0.003075), 1)
    assert [call["arguments"] for call in replies[0]["tool_calls"]] == [{"raw": "{broken"}, {"x": 1}]
    said, shown = replies[0]["observation"]["results"]
    assert said["content"] == "Seven."
    assert (tmp_path / shown["content"][0]["source"]["path"]).read_bytes() == png("crop")
    assert (document["agent"]["version"], document["extra"]["correct"]) == ("1.2.3", True)
    assert "total_cost_usd" not in json.loads((tmp_path / "a4.json").read_text())["final_metrics"]


def test_atif_replaces_an_earlier_export_and_nothing_else(run, tmp_path):
    (tmp_path / "a3.json").write_text("{}")
    (tmp_path / "notes.txt").write_text("mine")
    assert "other files" in vialscope("export", run, "--format", "atif", "-o", tmp_path, expect=2).err
    assert (tmp_path / "a3.json").exists()
    (tmp_path / "notes.txt").unlink()
    vialscope("export", run, "--format", "atif", "-o", tmp_path)
    assert not (tmp_path / "a3.json").exists()


def test_harbors_validator_accepts_the_atif(run, tmp_path):
    python = os.environ.get("VIALSCOPE_TEST_HARBOR_PYTHON")
    need(python, 'Harbor is not installed: eval "$(.ci/harbor)"')
    vialscope("export", run, "--format", "atif", "-o", tmp_path)
    (tmp_path / "broken.json").write_text((tmp_path / "a1.json").read_text().replace("images/", "missing/"))
    checked = subprocess.check_output([python, "-c", VALIDATE, tmp_path], env={"HARBOR_TELEMETRY": "0"})
    verdicts = json.loads(checked)
    assert "does not exist" in verdicts.pop("broken")[0]
    assert verdicts == dict.fromkeys(["a1", "a2", "a4", "a5", "a6"], True)


def test_atif_keeps_no_image_of_an_earlier_export_and_removes_none_of_the_users(run, tmp_path):
    vialscope("export", run, "--format", "atif", "-o", tmp_path)
    ours = set((tmp_path / "images").iterdir())
    (tmp_path / "images" / f"{'0' * 64}.png").touch()
    vialscope("export", run, "--format", "atif", "-o", tmp_path)
    assert set((tmp_path / "images").iterdir()) == ours
    (tmp_path / "images" / "gel.png").touch()
    assert "other files" in vialscope("export", run, "--format", "atif", "-o", tmp_path, expect=2).err
    assert (tmp_path / "images" / "gel.png").exists()


def test_steps_and_labels_are_frames(tmp_path):
    with building(tmp_path) as run:
        attempt = run.attempt(run.arm("loop"), run.task("t"), False, usages=[used()] * 3, steps=True)
        run.label(attempt, "FABRICATED_FINDING")
    run = load(tmp_path)
    assert list(run.steps.step) == list(range(1, 9))
    assert run.steps.set_index("step").tool_calls[5][0]["command"] == "ls"
    assert run.labels[["attempt_id", "task_id", "name"]].to_numpy().tolist() == [
        ["a1", "t", "Fabricated finding"]
    ]
