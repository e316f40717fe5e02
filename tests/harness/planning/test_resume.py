"""The same command goes on; more of anything extends; a changed condition is refused."""

import json
import re
import shutil
from collections import Counter

import pytest
from PIL import Image

import vialscope as api
from tests.support.cli import vialscope
from tests.support.provider.script import Say, Status
from tests.support.study import MODEL, judge, solver, turns, write_tasks
from vialscope.store.folder import open_run


def test_a_finished_run_calls_nothing(study, provider):
    study.run()
    before, calls = study.attempts(), len(provider.served)
    study.run("-n", 3, "--max-cost", 7)
    assert (study.attempts(), len(provider.served)) == (before, calls)


def test_more_tasks_models_agents_and_rollouts_extend_a_run(study, provider):
    study.run("-a", "direct")
    first = study.attempts()
    write_tasks(study.tasks.parent, count=3)

    study.run("-m", MODEL, "-m", "openai/gpt-4o", "-k", 2)

    assert study.outcomes() == [("answered", True)] * (3 * 2 * 2 * 2)
    assert study.attempts()[:2] == first


@pytest.mark.parametrize(
    ("flags", "named"),
    [(["--max-turns", 5], "max_turns was 200, and is now 5"), (["--confidence"], "confidence was false")],
)
def test_a_changed_setting_is_refused_by_name(study, provider, flags, named):
    study.run("-a", "direct")
    assert named in study.run("-a", "direct", *flags, expect=2).err


def test_a_changed_task_is_refused_by_name(study, provider):
    study.run("-a", "direct")
    study.tasks.write_text(study.tasks.read_text().replace('"101"', '"5"'))
    Image.new("RGB", (8, 8)).save(study.tasks.parent / "2.png")
    refusal = study.run("-a", "direct", expect=2).err
    assert 'task t1: answer was "101", and is now "5"' in refusal
    assert "task t2: its images have changed" in refusal


def test_a_changed_prompt_is_refused_only_for_arms_that_use_it(study, provider):
    study.run("-a", "loop")
    prompts = study.root / "prompts"
    prompts.mkdir()
    (prompts / "direct.md").write_bytes("\ufeffMy own words.\r\n{{ question }}\r\n{{ reply_form }}".encode())
    study.run("--prompts", prompts)
    assert any("My own words.\nWhat is the red value?" in request.text for request in provider.requests)
    assert "the prompt direct.md has changed" in study.run(expect=2).err


def test_another_judge_grades_the_stored_answers_with_no_solver_call(study, provider):
    study.run("-a", "direct", "--judge", "rules")
    provider.script = judge
    study.run("-a", "direct", "--judge", "gpt-4o")
    with open_run(study.folder) as store:
        assert [verdict.judge for verdict in store.verdicts()] == ["rules"] * 2 + ["gpt-4o"] * 2


def test_retry_redoes_a_status_and_keeps_its_spend(study, provider):
    provider.script = turns(direct=Say(""))
    study.run("-a", "direct")
    provider.script = solver
    study.run("-a", "direct")
    assert study.outcomes() == [("no_response", False)] * 2

    study.run("-a", "direct", "--retry", "no_response")

    assert study.outcomes() == [("answered", True)] * 2
    assert study.total()["input_tokens"] == provider.total().input


def test_a_second_orchestrator_is_turned_away(study, provider):
    with open_run(study.folder, "create"):
        assert "another vialscope" in study.run(expect=2).err
    assert provider.served == []


def test_a_moved_run_needs_no_task_files(study, provider):
    study.run()
    before = study.report()["arms"]
    shutil.rmtree(study.tasks.parent)
    study.folder = study.folder.rename(study.root / "moved ?#%")
    vialscope("grade", study.folder, "--judge", "rules")
    assert (
        [arm["accuracy"] for arm in study.report()["arms"]] == [arm["accuracy"] for arm in before] == [1, 1]
    )


def test_a_folder_of_other_files_is_left_alone(study, provider):
    study.folder = study.tasks.parent
    assert "is not a run" in study.run(expect=2).err
    assert not (study.folder / "run.db").exists()


def test_every_fault_in_the_tasks_is_listed_before_any_call(study, provider):
    faulty = [{"id": "x", "image": "gone.png", "question": "?", "answer": "1"}, {"id": "y", "image": "1.png"}]
    study.tasks.write_text(study.tasks.read_text() + "".join(json.dumps(task) + "\n" for task in faulty))
    refusal = study.run(expect=2).err
    assert all(words in refusal for words in ("line 3", "gone.png", "line 4"))
    assert provider.served == []


def test_an_arms_sandbox_is_fixed_once_an_attempt_has_ended_in_it(study, provider):
    def run(memory_mb, agents="loop"):
        settings = {"judge": "rules", "sandbox": "local", "rollouts": 1, "limit": 1, "output": study.folder}
        return api.run(study.tasks, MODEL, agents=agents, resources={"memory_mb": memory_mb}, **settings)

    provider.script = lambda request: Status(400)
    run(256)
    provider.script = solver
    run(512)
    run(1024, "direct")
    with pytest.raises(api.VialscopeError, match="memory_mb was 512, and is now 1024"):
        run(1024)


def test_sending_no_temperature_is_not_sending_the_default(study, provider):
    study.run("-a", "direct")
    model = {"model": MODEL, "parameters": {"temperature": None}}
    with pytest.raises(api.VialscopeError, match="temperature was unset, and is now none"):
        api.run(study.tasks, model, agents="direct", output=study.folder)


def test_a_judge_does_not_lose_its_parameters_unasked(study, provider):
    careful = {"model": "gpt-5-mini", "parameters": {"reasoning_effort": "high"}}
    api.run(study.tasks, MODEL, agents="direct", rollouts=1, judge=careful, output=study.folder)
    calls = len(provider.served)
    assert "other prompts or parameters" in study.run("-a", "direct", expect=2).err
    assert len(provider.served) == calls
    study.run("-a", "direct", "--judge", "gpt-5-mini")


def test_a_command_says_when_the_report_covers_more_than_it_named(study, provider):
    assert "other commands" not in study.run("-a", "direct", "--task", "t1").err
    assert "will include 1 earlier attempt" in study.run("-a", "direct", "--task", "t2").err


def test_another_pool_of_demonstrations_is_refused(study, provider):
    def run(pool):
        settings = {
            "judge": "rules",
            "rollouts": 1,
            "output": study.folder,
            "variant_settings": {"pool": str(pool)},
        }
        api.run(study.tasks, MODEL, agents="direct", variants="one-shot", **settings)

    study.with_unlike_images()
    pool = write_tasks(study.root / "pool")
    run(pool)
    run(shutil.copytree(pool.parent, study.root / "moved") / pool.name)
    with pytest.raises(api.VialscopeError, match=r"variant_settings\.pool was"):
        run(write_tasks(study.root / "other", answer="7"))


def test_a_task_keeps_its_demonstration_and_its_other_image_when_the_file_grows(study, provider):
    write_tasks(study.tasks.parent, count=4)
    study.with_unlike_images()
    lines = study.tasks.read_text().splitlines(keepends=True)
    flags = ["-a", "direct", "--variant", "one-shot", "--variant", "shuffled-image"]
    study.tasks.write_text("".join(lines[2:]))
    study.run(*flags)
    study.tasks.write_text("".join(lines))

    study.run(*flags, "-a", "tiles", "-k", 2)

    with open_run(study.folder) as store:
        varied = [one for one in store.attempts() if "+" in one.arm and one.task_id in ("t3", "t4")]
    shown = Counter((one.task_id, one.images_from or one.demonstration.task_id) for one in varied)
    assert shown == {("t3", "t4"): 8, ("t4", "t3"): 8}


def test_a_task_keeps_its_partners_in_the_command_that_renames_it(study, provider):
    write_tasks(study.tasks.parent, count=5)
    study.with_unlike_images()
    flags = ["-a", "direct", "--variant", "random-shot", "--variant", "shuffled-image"]
    study.run(*flags, "-k", 1)
    study.tasks.write_text(re.sub(r'"t(\d)"', lambda old: f'"t{int(old[1]) + 1}"', study.tasks.read_text()))

    study.run(*flags, "-k", 2, "--amend")

    with open_run(study.folder) as store:
        varied = [one for one in store.attempts() if "+" in one.arm]
    shown = Counter((one.arm, one.task_id, one.images_from or one.demonstration.task_id) for one in varied)
    assert list(shown.values()) == [2] * 10
