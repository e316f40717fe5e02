"""A report's figures, on runs small enough to work out by hand."""

import re
import subprocess
import sys

import pytest

from tests.support.cli import vialscope
from tests.support.example_runs import published_run
from tests.support.runs import MODEL, building, used
from vialscope import load
from vialscope.records import INTERRUPTED
from vialscope.store.folder import open_run

DIRECT, LOOP = f"{MODEL}:direct", f"{MODEL}:loop"


def report(*arguments):
    return vialscope("report", *arguments, "--format", "json").json()


def two_arms(folder, marks, **task_fields):
    """`marks` maps each task to its direct and its loop rollouts."""
    with building(folder) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, (asked, helped) in marks.items():
            run.task(task, **task_fields)
            run.rollouts(direct, task, asked)
            run.rollouts(loop, task, helped, usages=[used(), used(), used()])
    return folder


def notes(found, kind):
    return [note for note in found["notes"] if note["kind"] == kind]


def test_the_published_row(tmp_path):
    run = published_run(tmp_path / "run")
    found = report(run)
    direct, codex = found["arms"]
    assert (direct["tasks"], direct["attempts"], direct["scored"]) == (161, 483, 483)
    assert (direct["accuracy"], direct["pass_any"], direct["pass_all"]) == pytest.approx(
        (128 / 483, 65 / 161, 20 / 161)
    )
    assert direct["by_domain"] == pytest.approx(
        {
            "blotting": 21 / 69,
            "cell counting": 11 / 69,
            "flow cytometry": 20 / 69,
            "molecular structure": 19 / 60,
            "phylogenetics": 30 / 69,
            "plasmid maps": 14 / 63,
            "protein structure": 10 / 63,
            "other": 3 / 21,
        }
    )
    assert (
        direct["ci95"][0] < direct["ci95_rerun"][0] < 128 / 483 < direct["ci95_rerun"][1] < direct["ci95"][1]
    )
    assert codex["accuracy"] == pytest.approx(237 / 483)
    assert found["notes"] == []
    lines = [line.split() for line in vialscope("report", run).out.splitlines()]
    assert ["gpt-5.6-sol:direct", "26.5%", "21.2–32.5", "40.4%", "12.4%", "4.1k", "$0.0282"] in lines
    row, of_model = [line for line in lines if "+22.6" in line]
    assert of_model[1:5] == ["26.5%", "49.1%", "+22.6", "40×"]
    assert "40×" in row


def test_what_a_kill_left_is_not_called_an_error(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm("direct")
        run.task("a")
        run.planned(arm, "a")
        for detail in (INTERRUPTED, INTERRUPTED, "HTTP 500"):
            run.attempt(arm, "a", status="error", detail=detail)
    found = report(tmp_path)
    assert found["arms"][0]["counts"]["error"] == 4
    assert [note["text"] for note in notes(found, "error")] == [
        "Left for a resume: 1 not started, 2 interrupted, 1 error: HTTP 500."
    ]


def test_attempts_that_wait_in_a_live_run_are_no_errors_however_it_is_read(tmp_path):
    folder = two_arms(tmp_path / "run", {"a": ("1-", "--")})
    (prices := tmp_path / "prices.toml").write_text(f'["{MODEL}"]\ninput = 1\noutput = 1')
    with open_run(folder, "own"):
        assert load(folder).arms["error"].tolist() == [0, 0]
        for flags in ((), ("--prices", prices)):
            assert [arm["counts"]["error"] for arm in report(folder, *flags)["arms"]] == [0, 0]
    assert load(folder).arms["error"].tolist() == [1, 2]


def test_a_long_error_is_cut_after_a_sentence_or_a_word(tmp_path):
    quota = "the account is out of credit (HTTP 429: You exceeded your quota; check your plan and billing.)"
    wordy = "HTTP 400. " + "very " * 40 + "bad"
    with building(tmp_path) as run:
        arm, task = run.arm("direct"), run.task("a")
        for detail in (f"{quota}. Run the same command {'again and ' * 9}again.", wordy, wordy, "It broke."):
            run.attempt(arm, task, status="error", detail=detail)
    assert notes(report(tmp_path), "error")[0]["text"] == (
        f"Left for a resume: 4 errors: HTTP 400.{' very' * 29}… (2 attempts); {quota} (1 attempt); "
        "It broke (1 attempt)."
    )


def test_every_task_weighs_the_same_however_many_rollouts_are_scored(tmp_path):
    found = report(two_arms(tmp_path, {"a": ("111", "111"), "b": ("0?-", "111"), "c": ("---", "000")}))
    direct, comparison = found["arms"][0], found["comparisons"][0]
    assert (direct["attempts"], direct["scored"], direct["complete"]) == (9, 4, False)
    assert direct["accuracy"] == 0.5
    assert (direct["accuracy_all_wrong"], direct["accuracy_all_right"]) == pytest.approx((3 / 9, 8 / 9))
    assert (direct["counts"]["error"], direct["counts"]["ungraded"]) == (4, 1)
    assert [each["tasks"] for each in direct["pass_at"]] == [2, 1, 1]
    assert direct["tokens_per_attempt"] == 1100
    assert (comparison["tasks"], comparison["delta"], comparison["token_ratio"]) == (2, 0.5, 3)
    assert "33.3% with them all wrong, 88.9%" in notes(found, "incomplete")[0]["text"]
    assert notes(found, "error")[0]["text"] == "Left for a resume: 4 not started."
    assert notes(found, "pass_subset")
    assert notes(found, "partly_paired")
    assert "(scored attempts $0.0930, unscored attempts $0.0030)" in vialscope("report", tmp_path).out


@pytest.mark.parametrize("form", ["table", "json", "csv", "markdown", "html"])
def test_a_run_with_nothing_scored_has_a_report(tmp_path, form):
    with building(tmp_path / "empty"):
        pass
    vialscope("report", tmp_path / "empty", "--format", form)
    printed = vialscope("report", two_arms(tmp_path / "run", {"a": ("--", "--")}), "--format", form)
    assert "No task is scored in both arms" in printed.out
    if form == "json":
        arm = printed.json()["arms"][0]
        assert {
            arm[key] for key in ("accuracy", "ci95", "pass_any", "tokens_per_attempt", "cost_per_attempt")
        } == {None}


def test_no_interval_is_falsely_certain(tmp_path):
    run = two_arms(tmp_path, {f"t{n}": ("000", "111") for n in range(10)})
    found = report(run)
    assert [arm["ci95"] for arm in found["arms"]] == [
        pytest.approx([0, 0.308], abs=1e-3),
        pytest.approx([0.692, 1], abs=1e-3),
    ]
    assert found["comparisons"][0]["ci95"] == pytest.approx([0.383, 1], abs=1e-3)
    assert len(notes(found, "no_spread")) == 2
    assert "no spread" in vialscope("report", run).out


def test_one_rollout_has_no_rerun_interval(tmp_path):
    assert report(two_arms(tmp_path, {"a": ("1", "1"), "b": ("0", "1")}))["arms"][0]["ci95_rerun"] is None


def test_the_seed_moves_only_the_bootstrap(tmp_path):
    run = two_arms(tmp_path, {f"t{n}": ("1101000"[: 2 + n % 6], "1") for n in range(20)})
    first, again, other = (report(run, "--seed", seed)["arms"][0] for seed in (1, 1, 2))
    assert first == again
    assert [key for key in first if first[key] != other[key]] == ["ci95_rerun"]


def test_tasks_are_clustered_by_chains_of_shared_images_or_by_source(tmp_path):
    with building(tmp_path) as run:
        arm = run.arm()
        layout = [(["x"], "p"), (["y"], None), (["x", "y"], None), (["z"], "p"), (["w"], None), (["v"], None)]
        for number, (images, source) in enumerate(layout):
            run.attempt(arm, run.task(f"t{number}", images=images, source=source), number % 2 == 0)
    by_image, by_source = report(tmp_path), report(tmp_path, "--cluster", "source")
    assert (by_image["arms"][0]["clusters"], by_source["arms"][0]["clusters"]) == (4, 3)
    assert "6 tasks in 3 groups by source" in notes(by_source, "few_clusters")[0]["text"]
    assert "for 4 of 6 tasks" in notes(by_source, "no_source")[0]["text"]
    assert not notes(by_image, "no_source")


def test_agents_pair_with_direct_and_variants_with_base_within_a_label(tmp_path):
    with building(tmp_path) as run:
        run.task("t")
        for label, agent, variant in [
            ("low", "direct", "base"),
            ("low", "loop", "base"),
            ("low", "direct", "cot"),
            ("low", "loop", "cot"),
            ("high", "loop", "base"),
        ]:
            run.attempt(run.arm(agent, label=label, variant=variant), "t")
    found = report(tmp_path, "--compare", "high:loop,low:loop", "--compare", "high:loop, low:direct")
    assert [(each["arm"], each["baseline"]) for each in found["comparisons"]] == [
        ("low:loop", "low:direct"),
        ("low:direct+cot", "low:direct"),
        ("low:loop+cot", "low:direct+cot"),
        ("low:loop+cot", "low:loop"),
        ("high:loop", "low:loop"),
        ("high:loop", "low:direct"),
    ]
    assert "low:direct+cot" in vialscope("report", tmp_path, "--compare", "nope,low:loop", expect=2).err
    assert "itself" in vialscope("report", tmp_path, "--compare", "low:loop,low:loop", expect=2).err


def test_two_runs_keep_their_arms_apart_and_pair_only_the_same_tasks(tmp_path):
    for folder, judge, second_answer in (("one", "judge-a", "4"), ("two", "judge-b", "5")):
        with building(tmp_path / folder / "run", judge) as run:
            arm = run.arm()
            run.attempt(arm, run.task("same"), folder == "two")
            run.attempt(arm, run.task("changed", answer=second_answer), folder == "one")
    first, second = tmp_path / "one" / "run", tmp_path / "two" / "run"
    found = report(first, second, first, "--compare", f"run#2/{DIRECT},run/{DIRECT}")
    assert [(arm["arm"], arm["attempts"]) for arm in found["arms"]] == [
        (f"run/{DIRECT}", 2),
        (f"run#2/{DIRECT}", 2),
    ]
    assert (found["comparisons"][0]["tasks"], found["comparisons"][0]["delta"]) == (1, 1)
    assert "changed" in notes(found, "changed_tasks")[0]["text"]
    assert [note["baseline"] for note in notes(found, "different_judges")] == [None, f"run/{DIRECT}"]


@pytest.mark.parametrize("flags", [[], ["--no-answers"]])
def test_tasks_pair_though_releases_shuffled_and_named_them_differently(tmp_path, flags):
    for agent, digit, order in (("direct", "0", 1), ("loop", "1", -1)):
        with building(tmp_path / agent) as run:
            options = {"kind": "choice", "answer": "Rye", "choices": ("Oat", "Rye", "Rice")[::order]}
            run.task("leaf-rye", **options, choices_are_shuffled=True)
            run.task("own order", **options)
            for suffix in ("", "-2"):
                run.task(f"task-{digit * 12}{suffix}", images=["twice"])
            arm = run.arm(agent)
            for task in run.tasks.values():
                wrong = {"candidate": "A", "verdict": {"reading": task.choices[0]}} if task.choices else {}
                run.attempt(arm, task.id, right=not wrong, **wrong)
    found = report(tmp_path / "direct", tmp_path / "loop", *flags)
    assert [each["tasks"] for each in found["comparisons"]] == [3]
    assert found["suspect_references"] == []  # A is another option in each run


def test_an_agent_finds_its_direct_arm_in_another_run(tmp_path):
    for agent in ("direct", "loop"):
        with building(tmp_path / agent) as run:
            run.attempt(run.arm(agent), run.task("t"), agent == "loop")
    (comparison,) = report(tmp_path / "direct", tmp_path / "loop")["comparisons"]
    assert (comparison["arm"], comparison["baseline"], comparison["delta"]) == (LOOP, DIRECT, 1)


def test_tasks_are_sorted_by_the_majority_of_their_rollouts(tmp_path):
    marks = {
        "a": ("110", "111"),
        "b": ("100", "011"),
        "c": ("111", "001"),
        "d": ("000", "100"),
        "tie": ("10-", "111"),
    }
    assert report(two_arms(tmp_path, marks))["comparisons"][0]["outcomes"] == {
        "right_both": ["a"],
        "rescued": ["b"],
        "broken": ["c"],
        "wrong_both": ["d"],
        "tied": ["tie"],
    }


def test_no_more_is_rescued_than_was_gained(tmp_path):
    marks = {f"t{number}": ("10", "11") if number < 10 else ("00", "00") for number in range(14)}
    (comparison,) = report(two_arms(tmp_path, marks))["comparisons"]
    shares = {"right_both": 5 / 14, "rescued": 5 / 14, "broken": 0, "wrong_both": 4 / 14}
    assert (comparison["delta"], comparison["outcome_shares"]) == (
        pytest.approx(5 / 14),
        pytest.approx(shares),
    )
    assert re.search(r"5 \(35.7%\) +5 \(35.7%\) +0 \(0.0%\) +4 \(28.6%\)", vialscope("report", tmp_path).out)


def test_the_summary_needs_no_heavy_library():
    program = (
        "import sys, vialscope.analysis.report.build, vialscope.analysis.render.terminal\n"
        "print(*{'scipy', 'pandas', 'matplotlib', 'litellm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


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


def test_a_ratio_weighs_the_paired_tasks_alike(tmp_path):
    """Otherwise an arm that had finished more of the cheap tasks would look cheaper for it."""
    with building(tmp_path) as run:
        direct, loop = run.arm("direct"), run.arm("loop")
        for task, tokens, marks in [("short", 100, "111"), ("long", 900, "1--")]:
            run.rollouts(direct, run.task(task), "111", usages=[used(tokens, 0)])
            run.rollouts(loop, task, marks, usages=[used(2 * tokens, 0)])
    found = report(tmp_path)
    assert [arm["tokens_per_attempt"] for arm in found["arms"]] == [500, 600]
    assert found["comparisons"][0]["token_ratio"] == 2


def test_arms_with_commas_in_their_names_can_be_compared(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm(label="a", name="big, hot"), run.task("t"))
        run.attempt(run.arm(label="b", name="big, cold"), "t", False)
    (comparison,) = report(tmp_path, "--compare", "big, hot,big, cold")["comparisons"]
    assert (comparison["baseline"], comparison["delta"]) == ("big, cold", 1)
