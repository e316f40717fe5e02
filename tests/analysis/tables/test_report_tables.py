"""What the tables of a report hold, and what their captions say."""

import csv
import io

import pytest

from tests.support.cli import vialscope
from tests.support.reports import figures, report
from tests.support.runs import building
from vialscope import load


def test_each_model_has_one_row(study):
    found = figures("models", "report", study)
    row = [found["a, direct", "direct_accuracy"]]
    row += [found["a, loop", key] for key in ("accuracy", "delta", "token_ratio", "cost_ratio")]
    assert list(map(float, row)) == pytest.approx([0.25, 0.75, 0.5, 3, 3])
    assert (found["a, codex", "delta"], found["b, direct", "direct_accuracy"]) == ("0.75", "0.0")
    assert found["b, loop", "accuracy"] == ""


def test_the_users_own_columns_group_a_report_and_reach_frames_and_exports(study):
    assert report(study, "--by", "stain")["arms"][0]["by_column"] == {"Stain": {"DAPI": 1, "GFP": 0}}
    assert figures("by_Stain", "report", study, "--by", "Stain")["GFP", "accuracy"] == "0.0"
    assert "Stain, Status" in vialscope("report", study, "--by", "host", expect=2).err
    run = load(study)
    assert list(run.tasks.Stain[1:3]) == ["DAPI", "GFP"]
    assert run.attempts.groupby("Stain").correct.sum().to_dict() == {"DAPI": 6, "GFP": 10}
    first = next(csv.DictReader(io.StringIO(vialscope("export", study, "--format", "csv").out)))
    assert (first["Stain"], first["status"], first["task_Status"]) == ("DAPI", "answered", "draft")


def test_captions_say_how_much_the_figures_rest_on(tmp_path):
    with building(tmp_path) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, domain, asked, helped in [
            ("a", "gels", "11", "11"),
            ("b", "gels", "1", "-"),
            ("c", "maps", "1", "1"),
        ]:
            run.rollouts(direct, run.task(task, domain=domain), asked)
            run.rollouts(loop, task, helped)
    printed = vialscope("report", tmp_path).out
    assert "3 tasks, at most 2 rollouts each." in printed
    assert "Tasks scored: gels 1 to 2, maps 1." in printed
