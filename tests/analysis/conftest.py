import pytest

from tests.support.runs import building, used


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
