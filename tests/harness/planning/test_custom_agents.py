"""Agents that experiment.toml defines from another one."""

import pytest

from tests.support.cli import vialscope
from tests.support.study import MODEL
from vialscope.store.folder import open_run


def run(study, tables, *flags, agents=("brief",), expect=0):
    head = f'tasks = "tasks/tasks.jsonl"\noutput = "run"\nmodels = "{MODEL}"\nagents = {list(agents)}\n'
    file = study.root / "experiment.toml"
    file.write_text(f'{head}sandbox = "local"\njudge = "rules"\nrollouts = 1\n{tables}')
    return vialscope("run", file, *flags, expect=expect)


def with_prompts(study, folder, **texts):
    (study.root / folder).mkdir()
    for name, text in texts.items():
        (study.root / folder / f"{name}.md").write_text(text)


def test_it_has_its_own_tools_prompts_limits_and_rollouts(study, provider):
    with_prompts(study, "brief", tools="Be brief. {{ question }} Write {{ answer_file }}: {{ reply_form }}")
    tables = (
        '[custom_agents.brief]\nbase = "loop"\ntools = "bash"\nprompts = "brief"\nmax_turns = 5\nrollouts = 2'
    )
    said = run(study, tables, agents=["loop", "brief"])
    assert "6 attempts" in said.err

    brief = [request for request in provider.requests if "Be brief." in request.text]
    assert {tuple(request.tools) for request in brief} == {("bash",)}
    assert [len(request.images) for request in brief if not request.turn] == [1] * 4
    assert "no tool 'view_image'; you have bash" in brief[-1].tool_results[0].text
    report = study.report()
    assert [(arm["arm"], arm["attempts"], arm["accuracy"]) for arm in report["arms"]] == [
        (f"{MODEL}:loop", 2, 1),
        (f"{MODEL}:brief", 4, 1),
    ]
    assert [(each["arm"], each["baseline"]) for each in report["comparisons"]] == [
        (f"{MODEL}:brief", f"{MODEL}:loop")
    ]
    with open_run(study.folder) as store:
        assert [(arm.base, arm.limits.max_turns) for arm in store.arms().values()] == [
            (None, 200),
            ("loop", 5),
        ]

    calls = len(provider.requests)
    run(study, tables, agents=["loop", "brief"])
    assert len(provider.requests) == calls
    assert "setup.tools was" in run(study, tables.replace('"bash"', '["bash", "view_image"]'), expect=2).err
    assert "max_turns was 5" in run(study, tables.replace("= 5", "= 6"), expect=2).err


def test_two_direct_prompts_are_compared_and_one_agent_can_build_on_another(study, provider):
    with_prompts(study, "all", direct_system="For all.")
    with_prompts(study, "terse", direct="Terse. {{ question }} {{ reply_form }}")
    tables = (
        'prompts = "all"\n[custom_agents.terse]\nbase = "direct"\nprompts = "terse"\n'
        '[custom_agents.more]\nbase = "terse"\nrollouts = 2\nmax_attempt_cost = "none"'
    )
    run(study, tables, agents=["direct", "terse", "more"])
    asked = [request for request in provider.requests if not request.is_preflight]
    assert [request.system for request in asked] == ["For all."] * 8
    assert sum("Terse." in request.text for request in asked) == 6
    report = study.report()
    assert [(each["delta"], each["routing"]) for each in report["comparisons"]] == [(0, [])] * 2
    assert "never_looked" not in {note["kind"] for note in report["notes"]}
    with open_run(study.folder) as store:
        assert [arm.limits.max_cost_usd for arm in store.arms().values()] == [20, 20, None]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("max_turns = 3", "give it a base"),
        ('base = "lop"', "the custom agent brief: there is no agent 'lop'"),
        ('base = "brief"', "is based on itself"),
        ('base = "loop"\ncommand = "x"', "can't go with base"),
        ('command = "x"', "needs its wire"),
        ('base = "loop"\ntools = []', "tools is empty"),
        ('base = "loop"\ntools = ["python"]', "'bash' or 'view_image'"),
        ('base = "codex"\ntools = ["bash"]', 'only with base = "loop"'),
        ('base = "direct"\nimage = "lab"', "uses no sandbox"),
        ('base = "loop"\nimage = "lab"', "image"),
        ('base = "loop"\nrollouts = 0', "rollouts"),
        ('base = "loop"\nprompts = "none"', "does not exist"),
        ('base = "direct"\nprompts = "own"', "uses none of the prompts"),
        ('base = "look"\nprompts = "own"', "without bash can't write"),
        ('base = "loop"\nprompts = "judging"', "judge_system.md"),
        ('base = "loop"\n[custom_agents.look]\nbase = "loop"', "look is a built-in agent"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(study, provider, settings, message):
    with_prompts(study, "own", tools="{{ question }} Write {{ answer_file }}.")
    with_prompts(study, "judging", tools="{{ question }}", judge_system="Be kind.")
    said = run(study, f"[custom_agents.brief]\n{settings}", expect=2).err
    assert message in " ".join(said.split())
    assert not provider.requests


def test_a_program_of_ones_own_keeps_a_name_that_is_now_ours(study, provider):
    tables = '[custom_agents.code]\ncommand = "true"\nwire = "chat"\nrollouts = 4'
    assert "8 attempts" in run(study, tables, "--dry-run", agents=["code"]).out
    assert "code is a built-in agent" in run(study, tables, "--ablate", agents=["code"], expect=2).err
