"""A run that the first release wrote, and was killed in, goes on with the command that made it.

In unfinished-format-1 both arms have answered t1. On t2, `direct` was waiting for its reply and `loop` for
its second. The command was `vialscope run tasks/tasks.jsonl -m openai/gpt-5 -k 1 -o run`.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.sandboxes import ensure_image
from tests.support.study import red_of
from vialscope.prompts import Prompts
from vialscope.store.folder import open_run


@pytest.fixture
def old(study):
    shutil.copytree(Path(__file__).parents[1] / "unfinished-format-1", study.folder)
    return study


def prompts_given(study):
    with open_run(study.folder) as store:
        return {
            (attempt.arm.partition(":")[2], attempt.task_id): [
                step.text for step in store.steps(attempt.id) if step.kind in ("system", "user")
            ]
            for attempt in store.attempts()
        }


def reword_ours(monkeypatch):
    build = Prompts.__init__

    def reworded(prompts, replacements=None):
        build(prompts, replacements)
        ours = {"direct", "tools", "reply_form"} - prompts.replaced
        vars(prompts).update(vars(prompts.with_texts({name: f"New. {prompts.text(name)}" for name in ours})))

    monkeypatch.setattr(Prompts, "__init__", reworded)


@pytest.mark.docker
def test_it_finishes_under_the_prompts_that_it_recorded(old, provider, monkeypatch):
    ensure_image()
    reword_ours(monkeypatch)
    finished = old.run("--sandbox", "docker")

    assert old.outcomes() == [("answered", True)] * 4
    given = prompts_given(old)
    assert (given["direct", "t2"], given["loop", "t2"]) == (given["direct", "t1"], given["loop", "t1"])
    solving = [each for each in provider.requests if not each.is_preflight and not each.wants_json]
    assert {red_of(image) for request in solving for image in request.images} == {102}
    assert old.total()["unknown_usage_calls"] == 2
    assert [request.turn for request in solving if request.tools] == [1, 2]
    # The image that it ran in is on no engine now.
    assert "the image was sha256:b5e91e1b" in finished.err
    assert "2 different sandbox images" in finished.out


def test_another_kind_of_sandbox_is_refused(old, provider):
    assert "the sandbox was docker, and is now local" in old.run(expect=2).err


def test_a_new_arm_gets_todays_prompts_with_a_warning(old, provider, monkeypatch):
    reword_ours(monkeypatch)
    said = old.run("--variant", "cot", "--allow-change", "sandbox").err
    assert "prompts of an earlier release" in " ".join(said.split())
    given = prompts_given(old)
    assert ["New." in given[arm, "t2"][-1] for arm in ("direct", "direct+cot")] == [False, True]


def test_a_users_own_prompt_may_be_neither_added_changed_nor_dropped(old, provider, monkeypatch):
    (mine := old.root / "prompts").mkdir()
    (mine / "direct.md").write_text("Mine: {{ question }} {{ reply_form }}")
    flags = ["-a", "direct", "--prompts", mine]
    assert "direct.md has changed" in old.run(*flags, expect=2).err

    shutil.rmtree(old.folder)
    old.run(*flags)
    reword_ours(monkeypatch)
    old.run(*flags, "-k", 2)
    assert not any("New." in request.text for request in provider.requests)
    assert "direct.md has changed" in old.run("-a", "direct", expect=2).err
    (mine / "direct.md").write_text("Other: {{ question }} {{ reply_form }}")
    assert "direct.md has changed" in old.run(*flags, expect=2).err


def test_the_first_releases_own_prompts_are_told_from_a_users(old):
    with closing(sqlite3.connect(old.folder / "run.db")) as database, database:
        other = "json_set(record, '$.prompts.tools', ?)"
        database.execute(f"UPDATE arms SET record = {other} WHERE name LIKE '%loop'", ["0" * 64])
    with open_run(old.folder) as store:
        assert [arm.replaced_prompts for arm in store.arms().values()] == [(), ("tools",)]
