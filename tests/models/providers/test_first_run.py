"""The README's first real run: a model, a folder, one provider's key, and no other flag."""

import pytest

from tests.support.study import solver, write_tasks


@pytest.mark.docker
@pytest.mark.parametrize("model", ["gpt-5.6-sol", "claude-opus-5", "gemini/gemini-3.1-pro-preview"])
def test_it_runs_with_no_other_flag(command, tmp_path, model):
    run = command(model, solver, write_tasks(tmp_path / "tasks", 1), "-m", model)

    assert [row["correct"] for row in run.rows] == [True] * 6
    (judge,) = {call.model for call in run.ledger if call.role == "judge"}
    assert judge.rpartition("/")[2] in run.printed
    assert all(request.stream for request in run.requests)
    assert any(request.is_preflight and request.tools for request in run.provider.requests)
    assert all(call.cost_usd > 0 for call in run.ledger)
    run.assert_ledger_equals_the_provider_s_count()
