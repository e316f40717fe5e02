import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_task, add_attempt, literal_judge, ruling, tagged
from tests.support.provider.script import Say, in_order
from tests.support.provider.server import KEY, MODELS
from tests.support.study import serving
from vialscope.store.folder import open_run
from vialscope.store.results import load_run

JUDGE = MODELS["chat"]


@pytest.fixture
def provider(monkeypatch):
    with serving(literal_judge, monkeypatch) as provider:
        yield provider


@pytest.fixture
def run(tmp_path):
    """Scored by the rules, which take `four` for 4 where the scripted judge does not."""
    with open_run(tmp_path / "run", "create") as store:
        for candidate in ("4", "four", "four", "5", None):
            add_attempt(store, a_task("4"), candidate)
        add_attempt(store, a_task("2", id="t2", kind="count"), "2 cells", arm="m:loop")
    vialscope("grade", tmp_path / "run", "--judge", "rules")
    return tmp_path / "run"


def scoring(run, verdicts=None):
    with open_run(run) as store:
        loaded = load_run(store, verdicts)
    return loaded.judge, [result.correct for result in loaded.results]


def judged(provider):
    cases = (request for request in provider.requests if tagged(request, "question") == "How many platelets?")
    return sorted(tagged(request, "candidate") for request in cases)


BY_RULES = ("rules", [True, True, True, False, False, True])
BY_JUDGE = (JUDGE, [True, False, False, False, False, True])


def test_with_uneven_rollouts_the_accuracy_is_the_reports(tmp_path):
    with open_run(tmp_path / "run", "create") as store:
        for task in (*[a_task("4")] * 3, a_task("5", id="t2")):
            add_attempt(store, task, "4")
    out = vialscope("grade", tmp_path / "run", "--judge", "rules").out

    assert "50.0% (3/4)" in out
    assert "every task weighs the same" in out
    report = vialscope("report", tmp_path / "run", "--format", "json").json()
    assert report["arms"][0]["accuracy"] == 0.5
    assert "uneven_rollouts" in [note["kind"] for note in report["notes"]]


def test_another_judge_becomes_the_runs_and_the_earlier_verdicts_stay(run, provider):
    assert scoring(run) == BY_RULES
    out = vialscope("grade", run, "--judge", JUDGE).out

    assert "1 verdict changed: 0 to right, 1 to wrong" in out
    assert ["m:direct", "60.0%", "(3/5)", "20.0%", "(1/5)"] in [line.split() for line in out.splitlines()]
    assert judged(provider) == ["4", "5", "four"]
    assert (scoring(run), scoring(run, "rules")) == (BY_JUDGE, BY_RULES)
    with open_run(run) as store:
        assert {call.role for call in store.calls()} == {"preflight", "judge"}
        assert sum(call.usage.input_tokens for call in store.calls()) == provider.total().input
        recorded = store.invocations()[-1].settings["judge"]
        assert store.blobs.get(recorded["prompts"]["judge_system"]).startswith(
            provider.requests[-1].system[:80].encode()
        )


def test_the_runs_own_judge_fills_in_only_what_is_ungraded(run, provider):
    provider.script = lambda request: (
        Say("?") if tagged(request, "candidate") == "5" else literal_judge(request)
    )
    first = vialscope("grade", run, "--judge", JUDGE, expect=1)
    assert "No verdict came for 1 answer" in first.err
    assert scoring(run) == (JUDGE, [True, False, False, None, False, True])

    provider.script = literal_judge
    vialscope("grade", run)
    assert judged(provider) == ["4", *["5"] * 5, "four"]
    assert scoring(run) == BY_JUDGE

    calls = len(provider.requests)
    vialscope("grade", run)
    assert len(provider.requests) == calls


def test_fresh_asks_the_same_judge_again(run, provider):
    vialscope("grade", run, "--judge", JUDGE)
    provider.script = in_order(ruling(True))
    assert "2 verdicts changed" in vialscope("grade", run, "--fresh").out
    assert scoring(run) == (JUDGE, [True, True, True, True, False, True])


def test_a_dead_judge_leaves_the_run_as_it_was(run, provider):
    provider.script = in_order(ruling(True), Say("?"))
    assert "still scored by rules" in vialscope("grade", run, "--judge", JUDGE, expect=1).err
    provider.key = "another"
    assert "can't grade" in vialscope("grade", run, "--judge", JUDGE, expect=1).err
    assert scoring(run) == BY_RULES


def test_a_spent_budget_leaves_the_run_as_it_was_and_a_higher_one_goes_on(run, provider, tmp_path):
    (prices := tmp_path / "prices.toml").write_text(f'["{JUDGE}"]\ninput = 0\noutput = 1e6\n')
    stopped = vialscope("grade", run, "--judge", JUDGE, "--prices", prices, "--max-cost", "25", expect=1)
    assert "--max-cost" in stopped.err
    assert len(judged(provider)) == 1
    assert scoring(run) == BY_RULES
    vialscope("grade", run, "--judge", JUDGE, "--max-cost", "none")
    assert (judged(provider), scoring(run)) == (["4", "5", "four"], BY_JUDGE)


def test_an_experiment_gives_the_endpoint_and_the_run_keeps_none(run, provider, tmp_path, monkeypatch):
    address = provider.environment()["OPENAI_BASE_URL"]
    for name in provider.environment():
        monkeypatch.delenv(name)
    monkeypatch.setenv("JUDGE_KEY", KEY)
    (experiment := tmp_path / "experiment.toml").write_text(
        f'[judge]\nmodel = "{JUDGE}"\nendpoint = "{address}"\nkey_variable = "JUDGE_KEY"\n'
        'parameters = {reasoning_effort = "low"}\n'
    )
    vialscope("grade", run, "--experiment", experiment)
    assert provider.requests[-1].body["reasoning_effort"] == "low"
    kept = b"".join(path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert address.encode() not in kept
    assert KEY.encode() not in kept

    provider.served.clear()
    vialscope("grade", run, "--fresh")  # the endpoint and the parameters are remembered
    assert provider.requests[-1].body["reasoning_effort"] == "low"
    assert scoring(run) == BY_JUDGE


def test_bad_input_is_named(run, tmp_path):
    assert "not a run folder" in vialscope("grade", tmp_path, expect=2).err
    assert "--from-csv" in vialscope("grade", run, "--judge", "user", expect=2).err
    assert "no other option" in vialscope("grade", run, "--from-csv", "x.csv", "--fresh", expect=2).err
    with open_run(run, "own"):
        assert "another vialscope" in vialscope("grade", run, expect=2).err
