"""experiment.toml, and the flags that go over it."""

import sys
from pathlib import Path

import pytest

import vialscope as api
from tests.support.cli import vialscope
from tests.support.provider.server import KEY, ScriptedProvider
from tests.support.study import MODEL, solver
from vialscope.harness.planning.experiment import make_experiment

TWO_EFFORTS = """
tasks = 'tasks\\tasks.jsonl'
output = "run"
agents = ["direct"]
rollouts = 1
judge = "rules"

[[models]]
name = "quick"
model = "openai/gpt-5"
endpoint = "{url}/v1"
key_variable = "LAB_KEY"
parameters = {{ reasoning_effort = "low" }}

[[models]]
name = "careful"
model = "openai/gpt-5"
endpoint = "{url}/v1"
key_variable = "LAB_KEY"
parameters = {{ reasoning_effort = "high" }}
arm_names = {{ direct = "best try" }}
"""


def test_one_model_at_two_efforts_is_two_named_arms(study, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    file = study.root / "experiment.toml"
    with ScriptedProvider(solver) as provider:
        text = TWO_EFFORTS.format(url=provider.url)
        file.write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
        vialscope("run", file)
        vialscope("run", file, "-m", "careful", "-k", 2)
        file.write_text(text.replace('"low"', '"medium"'))
        refusal = vialscope("run", file, expect=2).err

    assert {arm["arm"]: arm["scored"] for arm in study.report()["arms"]} == {"quick:direct": 2, "best try": 4}
    efforts = [request.body["reasoning_effort"] for request in provider.requests if not request.is_preflight]
    assert sorted(efforts) == ["high"] * 4 + ["low"] * 2
    assert 'parameters.reasoning_effort was "low", and is now "medium"' in refusal


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks = ", "not valid TOML"),
        ("rolouts = 3", "rolouts: there is no such setting"),
        ('"a[b" = 3', "a[b: there is no such setting"),
        ('tasks = "~old.jsonl"\nmodels = ["m"]', "~old.jsonl"),
        ('output = "runs\\new"', "output: between double quotes a \\ starts an escape"),
        ("rollouts = 0", "rollouts: Input should be greater than 0"),
        ("max_cost = nan", "max_cost"),
        ('[[models]]\nmodel = "m"\napi_key = "sk-secret"', "key_variable"),
        ('[[models]]\nmodel = "m"\nrollouts = 3', "above the first table"),
        ('models = ["m"]', "names no tasks"),
        ('tasks = "t.jsonl"', "no model was given"),
        ('tasks = "t.jsonl"\nmodels = ["m", "m"]', "its own name"),
        ('tasks = "t.jsonl"\nmodels = ["m"]\nagents = ["direct,loop"]', "no agent"),
        ('tasks = "t.jsonl"\nmodels = ["m"]\nvariants = ["two-shot"]', "no variant"),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_cause(tmp_path, text, message):
    (tmp_path / "e.toml").write_text(text)
    refusal = vialscope("run", tmp_path / "e.toml", "--dry-run", expect=2).err
    assert message in refusal
    assert "sk-secret" not in refusal


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--task", "t9"], "no task t9"),
        (["--domain", "blots"], "even, odd"),
        (["--task", "t1", "--domain", "EVEN"], "no task is left"),
        (["--max-cost", "lots"], "max_cost"),
        (["--retry", "answered"], "retry"),
        (["--sandbox", "podman"], "podman"),
        (["--prompts", "nowhere"], "nowhere"),
    ],
)
def test_a_faulty_flag_gets_a_message_and_leaves_no_folder(study, flags, message):
    assert message in study.run(*flags, expect=2).err
    assert not study.folder.exists()


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        ("data/smears/tasks.jsonl", "smears"),
        ("gels.csv", "gels"),
        ("vials", "vials"),
        ("hf://lab/set", "set"),
    ],
)
def test_the_default_folder_is_named_after_the_tasks(source, folder):
    assert make_experiment(source, {}).output == Path("runs", folder)


def test_the_papers_experiment_lays_out_its_models_and_agents(study):
    file = Path(__file__).parents[3] / "docs" / "examples" / "vials.toml"
    experiment = make_experiment(str(file), {})
    assert (experiment.tasks, experiment.rollouts, len(experiment.models)) == ("vials", 3, 10)

    local = study.root / "vials.toml"
    local.write_text(file.read_text().replace('tasks = "vials"', 'tasks = "tasks/tasks.jsonl"'))
    printed = vialscope("run", local, "--dry-run").out
    assert all(f"gpt-5.6-sol:{agent}" in printed for agent in ("direct", "codex", "claude-code", "opencode"))


def test_a_tilde_is_the_home_folder_in_python(study, provider, monkeypatch):
    monkeypatch.setenv("HOME", str(study.root))
    monkeypatch.chdir(study.tasks.parent)
    api.run("~/tasks/tasks.jsonl", MODEL, agents="direct", rollouts=1, judge="rules", output="~/run")
    assert api.load("~/run").path == study.folder


def test_an_output_named_like_the_benchmark_is_still_beside_the_file(tmp_path):
    (tmp_path / "e.toml").write_text('tasks = "vials"\noutput = "vials"')
    experiment = make_experiment(str(tmp_path / "e.toml"), {})
    assert (experiment.tasks, experiment.output) == ("vials", tmp_path / "vials")


def test_an_output_that_cant_be_used_is_bad_input(study):
    study.folder = study.tasks / "run"
    assert "can't make the folder" in study.run(expect=2).err
    study.folder = study.tasks.parent
    assert "is not a run" in study.run("--dry-run", expect=2).err


@pytest.mark.parametrize(
    "address", ["127.0.0.1:8000/v1", "http://[", "http://[PORT]/v1", '"http://127.0.0.1"']
)
def test_a_faulty_address_in_a_variable_is_named(study, provider, monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    assert "OPENAI_BASE_URL must be an address" in study.run("-a", "direct", expect=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_task_file_whose_name_is_not_utf8_runs(study, provider):
    study.tasks = study.tasks.rename(study.tasks.with_name("caf\udce9.jsonl"))
    study.run("-a", "direct")
    assert study.outcomes() == [("answered", True)] * 2
