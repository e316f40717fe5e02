from tests.support.cli import vialscope
from tests.support.runs import building, used


def test_a_control_is_never_named_the_cheapest_arm(tmp_path):
    with building(tmp_path) as run:
        tasks = [run.task(f"t{number}") for number in range(4)]
        for agent, variant, tokens, marks in [
            ("direct", "no-image", 10, "10"),
            ("direct", "base", 100, "10"),
            ("loop", "base", 1000, "11"),
        ]:
            arm = run.arm(agent, label="m", variant=variant)
            for task in tasks:
                run.rollouts(arm, task, marks, usages=[used(tokens, 0)])
    (cheapest,) = vialscope("report", tmp_path, "--format", "json").json()["cheapest"]
    assert (cheapest["arm"], cheapest["best"]) == ("m:direct", "m:loop")
