"""Which tasks are one, how they are clustered, and which arms are paired."""

import pytest

from tests.support.cli import vialscope
from tests.support.reports import DIRECT, LOOP, notes, report
from tests.support.runs import building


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


def test_arms_with_commas_in_their_names_can_be_compared(tmp_path):
    with building(tmp_path) as run:
        run.attempt(run.arm(label="a", name="big, hot"), run.task("t"))
        run.attempt(run.arm(label="b", name="big, cold"), "t", False)
    (comparison,) = report(tmp_path, "--compare", "big, hot,big, cold")["comparisons"]
    assert (comparison["baseline"], comparison["delta"]) == ("big, cold", 1)
