"""What a paper needs of a report: a row for each model, LaTeX, subsets, prices and adjusted p-values."""

import csv
import io
import re
import shutil
import subprocess

import pytest
from statsmodels.stats.multitest import multipletests

from tests.support.cli import vialscope
from tests.support.example_runs import example_run, published_run
from tests.support.runs import MODEL, building, used
from vialscope import load
from vialscope.analysis.statistics import holm

ODD_NAME = r"50% R&D_x #1 $y {z} ~^\input{a} <b>|--[*] µm ü λ 细胞 😀"


def report(*arguments):
    return vialscope("report", *arguments, "--format", "json").json()


def figures(table, *command):
    rows = csv.DictReader(io.StringIO(vialscope(*command, "--format", "csv").out))
    return {(row["item"], row["measure"]): row["value"] for row in rows if row["table"] == table}


@pytest.fixture
def study(tmp_path):
    """Model `a` gains half its tasks from `loop`, at three times the tokens. `b` has only `direct`."""
    with building(tmp_path / "run") as run:
        direct, loop, codex = (run.arm(agent, label="a") for agent in ("direct", "loop", "codex"))
        other = run.arm("direct", label="b", model="openai/other")
        for number in range(8):
            own = {"Stain": "DAPI" if number < 2 else "GFP", "Status": "draft"}
            task = run.task(f"t{number}", domain="gels" if number < 4 else "Flow plots", extra_columns=own)
            run.attempt(direct, task, number < 2)
            run.attempt(loop, task, number < 6, usages=[used()] * 3)
            run.attempt(codex, task, True, usages=[used()] * 10)
            run.attempt(other, task, False, price=None)
        run.call("judge", model="openai/judge")
    return tmp_path / "run"


def test_each_model_has_one_row(study):
    found = figures("models", "report", study)
    row = [found["a, direct", "direct_accuracy"]]
    row += [found["a, loop", key] for key in ("accuracy", "delta", "token_ratio", "cost_ratio")]
    assert list(map(float, row)) == pytest.approx([0.25, 0.75, 0.5, 3, 3])
    assert (found["a, codex", "delta"], found["b, direct", "direct_accuracy"]) == ("0.75", "0.0")
    assert found["b, loop", "accuracy"] == ""


def test_p_values_are_adjusted_over_the_reports_comparisons(study):
    comparisons = report(study, "--compare", "a:codex,b:direct")["comparisons"]
    expected = multipletests([each["p_value"] for each in comparisons], method="holm")[1]
    assert [each["p_adjusted"] for each in comparisons] == pytest.approx(expected)
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert "Holm p" in vialscope("report", study).out


def test_the_papers_own_interval_is_reproduced(tmp_path):
    direct = report(published_run(tmp_path / "run"))["arms"][0]
    assert direct["ci95_one_rollout"] == pytest.approx([0.227, 0.304], abs=1 / 161)


def test_a_report_can_be_of_some_tasks_and_keeps_the_whole_bill(study):
    whole, gels = report(study), report(study, "--domain", "GELS")
    assert [(arm["tasks"], arm["accuracy"]) for arm in gels["arms"][:2]] == [(4, 0.5), (4, 1)]
    assert gels["runs"][0]["total"] == pytest.approx(whole["runs"][0]["total"])
    assert gels["notes"][0]["text"] == "Only 4 of the 8 tasks are reported."
    assert report(study, "--task", "t0", "--task", "t7")["comparisons"][0]["tasks"] == 2
    assert "no task t9" in vialscope("report", study, "--task", "t9", expect=2).err
    assert "are: Flow plots, gels" in vialscope("report", study, "--domain", "blots", expect=2).err


def test_other_prices_reach_every_cost_and_agree_with_the_audit(study, tmp_path):
    (prices := tmp_path / "prices.toml").write_text('["openai/other"]\ninput = 10\noutput = 100\n')
    before, after = report(study), report(study, "--prices", prices)
    assert (before["arms"][3]["cost_per_attempt"], after["arms"][3]["cost_per_attempt"]) == (
        None,
        pytest.approx(0.02),
    )
    assert after["arms"][0]["cost_per_attempt"] == before["arms"][0]["cost_per_attempt"]
    audited = vialscope("audit", study, "--prices", prices, "--format", "json").json()
    assert after["runs"][0]["total"]["cost_usd"] == pytest.approx(audited["total"]["cost_usd"])
    assert report(study) == before


def test_the_users_own_columns_group_a_report_and_reach_frames_and_exports(study):
    assert report(study, "--by", "stain")["arms"][0]["by_column"] == {"Stain": {"DAPI": 1, "GFP": 0}}
    assert figures("by_Stain", "report", study, "--by", "Stain")["GFP", "accuracy"] == "0.0"
    assert "Stain, Status" in vialscope("report", study, "--by", "host", expect=2).err
    run = load(study)
    assert list(run.tasks.Stain[1:3]) == ["DAPI", "GFP"]
    assert run.attempts.groupby("Stain").correct.sum().to_dict() == {"DAPI": 6, "GFP": 10}
    first = next(csv.DictReader(io.StringIO(vialscope("export", study, "--format", "csv").out)))
    assert (first["Stain"], first["status"], first["task_Status"]) == ("DAPI", "answered", "draft")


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


def test_an_audit_of_several_runs_counts_each_call_once_and_shows_its_rates(study, tmp_path):
    alone = vialscope("audit", study, "--format", "json").json()
    with building(shutil.copytree(study, tmp_path / "copy")) as run:
        run.now = lambda: 1.0
        run.attempt(run.arm("direct", label="c"), "t0", price=None, usages=[used(7, 0)])
    both = vialscope("audit", study, tmp_path / "copy", "--format", "json").json()
    assert both["total"]["input_tokens"] == alone["total"]["input_tokens"] + 7
    assert (both["shared_calls"], both["runs"]["run"]["calls"]) == (alone["total"]["calls"],) * 2
    assert {"run/a:loop", "copy/a:loop", "c:direct"} < {arm["arm"] for arm in both["arms"]}
    assert sum(rate["cost_usd"] or 0 for rate in both["rates"]) == pytest.approx(both["total"]["cost_usd"])
    rates = figures("rates", "audit", study)
    assert (rates[MODEL, "input"], rates[MODEL, "output"], rates["openai/other", "input"]) == (
        "2.0",
        "10.0",
        "",
    )


@pytest.mark.latex
@pytest.mark.parametrize("alone", [True, False])
def test_the_latex_compiles_alone_and_in_a_paper_and_fits_the_page(tmp_path, alone):
    folder = example_run(tmp_path / "run", tasks=8, k=2, steps=False)
    with building(folder) as run:
        run.attempt(run.arm("direct", label=f"[{ODD_NAME}"), run.task("odd", domain="*\u202e\\&"))
    vialscope("report", folder, "-o", tmp_path / "tables.tex")
    text = (tmp_path / "tables.tex").read_text(encoding="ascii")
    assert text.index("tab:models") < text.index("tab:arms")
    assert r"50\% R\&D\_x \#1 \$y \{z\}" in text
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[margin=1in]{geometry}\usepackage{booktabs}"
        r"\begin{document}\input{tables}\typeout{the paper goes on}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", name := "tables" if alone else "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / f"{name}.log").read_text(errors="replace")
    assert done.returncode == 0, log
    assert alone or "the paper goes on" in log
    assert not re.findall(r"Overfull \\hbox \(\d\d+\.|Float too large", log)
