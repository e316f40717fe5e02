"""A merge counts each call once, keeps every finished attempt, and gives a run that can go on."""

import re
import shutil
from pathlib import Path

import pytest

import vialscope as api
from tests.support.cli import vialscope
from tests.support.provider.script import Say, Status
from tests.support.study import MODEL, bash, serving, turns
from vialscope.harness.revising.merge import runs as merge
from vialscope.harness.revising.user_verdicts import record_blind_verdict, record_own_verdict
from vialscope.records import FailureLabel
from vialscope.store.folder import open_run
from vialscope.tasks import row

TESTS = Path(__file__).parents[2]
OTHER = "openai/gpt-5-mini"


def copy(living, name, to):
    shutil.copytree(living.root / name, living.root / to)


def tables(folder):
    with open_run(folder) as store:
        names = [name for (name,) in store.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: store.query(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}


def test_shards_with_no_ids_join_into_a_run_that_goes_on(living):
    living.rows = [row | {"id": None} for row in living.rows]
    living.rows.append(living.rows[0] | {"question": "What is the red value, roughly?"})
    whole = living.rows
    for name, living.rows in {"one": whole[:2], "two": whole[2:]}.items():
        living.run(into=name)
    before = living.files("one"), living.files("two")
    living.merge("one", "two")
    assert (living.files("one"), living.files("two")) == before
    assert living.attempts("merged")[:2] == living.attempts("one")
    living.assert_audit_is_the_bill("merged")
    shutil.rmtree(living.root / "two")
    living.bought()
    living.rows = whole
    living.run("-k", 2, into="merged")
    assert (living.bought(), [row["correct"] for row in living.attempts("merged")]) == ((4, 0), [True] * 8)


def test_copies_that_went_their_own_ways_count_each_call_once(living):
    living.run(into="one")
    copy(living, "one", "two")
    living.run("-k", 2, into="one")
    living.run("-k", 2, "--task", "t1", into="two")
    living.run("-m", OTHER, into="two")
    assert "1 attempt became further rollouts" in living.merge("one", "two").err
    direct = living.scores("merged", f"{MODEL}:direct")
    assert [rollout for _, rollout, _ in direct] == [1, 2, 3, 1, 2, 1, 2]
    assert len(living.scores("merged", f"{OTHER}:direct")) == 3
    living.assert_audit_is_the_bill("merged")
    with open_run(living.root / "merged") as store:
        for attempt in store.attempts():
            (reply,) = (step for step in store.steps(attempt.id) if step.kind == "reply")
            assert store.call(reply.call_id).attempt_id == attempt.id
            assert store.invocations()[attempt.conditions.invocation - 1].planned(attempt.arm)

    living.merge("two", "merged", "one", into="again")
    assert sorted(living.scores("again")) == sorted(living.scores("merged"))
    living.assert_audit_is_the_bill("again")


def test_an_attempt_that_was_cut_off_goes_on_once(living, monkeypatch):
    working, is_down = turns(bash("echo 101 > count"), bash("echo ANSWER: $(cat count) > answer.txt")), True

    def script(request):
        return Status(401) if is_down and request.turn == 1 else working(request)

    flags = ["-a", "loop", "--sandbox", "local", "--task", "t1", "--judge", "rules"]
    with serving(script, monkeypatch) as living.provider:
        living.run("--judge", "rules", "--task", "t2", into="other")
        living.run(*flags, into="cut", expect=1)
        is_down = False
        living.merge("other", "cut", into="one")
        copy(living, "one", "two")
        living.bought()
        for name in ("one", "two"):
            living.run(*flags, into=name)
            assert living.bought() == (2, 0)  # from its second turn, with the file that the first one made
            assert living.scores(name, f"{MODEL}:loop") == [("t1", 1, True)]
    assert "only the spend counts" in living.merge("cut", "one", "two").err
    (row,) = (row for row in living.attempts("merged") if row["agent"] == "loop")
    assert (row["correct"], row["turns"], row["calls"]) == (True, 3, 4)
    assert living.audit("merged")["spend"]["abandoned"]["calls"] == 2
    assert living.notes("redone", name="merged") == []
    living.assert_audit_is_the_bill("merged")
    living.merge("two", "merged", into="again")
    assert living.scores("again") == living.scores("merged")


def test_runs_that_differ_are_refused_with_the_way_out(living, monkeypatch):
    living.run(into="one")
    living.run("--max-turns", 5, into="brief")
    said = " ".join(living.merge("one", "brief", expect=2).err.split())
    assert "limits.max_turns is 200 in" in said
    assert "vialscope report" in said

    with serving(turns(), monkeypatch):
        living.run(into="elsewhere")
    living.provider.patch(monkeypatch)
    assert "--allow-change endpoint" in living.merge("one", "elsewhere", expect=2).err
    living.merge("one", "elsewhere", flags=["--allow-change", "endpoint"], into="allowed")
    assert living.notes("mixed_conditions", name="allowed")

    copy(living, "one", "two")
    living.rows[0]["answer"] = "7"
    living.rows.pop()
    living.run("--amend", into="two")
    said = " ".join(living.merge("one", "two", expect=2).err.split())
    assert all(words in said for words in ('t1: answer is "101" in', "t3 was removed from", "--amend"))
    assert not (living.root / "merged").exists()
    living.run("--amend", into="one")
    living.merge("one", "two")
    assert living.scores("merged") == [("t1", 1, False), ("t2", 1, True)]


def test_every_kind_of_record_comes_along(living):
    living.run("-m", OTHER, "--task", "t2", into="one")
    living.run(into="two")
    living.import_("task_id,rater,answer\nt1,Ann,101\nt2,Ann,1\n", into="two")
    living.import_("task_id,rater,answer\nt2,Bo,102\nt2,Ann,1\n", into="one")
    with open_run(living.root / "two", "own") as store:
        last = next(one for one in store.attempts() if one.task_id == "t3")
        record_own_verdict(store, last.id, False)
        record_blind_verdict(store, ("t2", "102"), True)
        store.add_label(
            FailureLabel(attempt_id=last.id, scheme="vials", code="X", reason="", classifier="m", at=1)
        )
    third = living.rows.pop()
    living.run("--amend", "--reason", "Too easy.", into="two")
    living.merge("one", "two")
    assert [name for name, rows in tables(living.root / "merged").items() if not rows] == []
    assert living.scores("merged", "humans") == [("t1", 2, True), ("t2", 1, True), ("t2", 2, False)]
    assert "Too easy." in living.notes("amended", name="merged")[0]

    living.bought()
    living.rows.append(third)
    living.run("--amend", into="merged")
    run = api.load(living.root / "merged", verdicts="user")
    assert (living.bought(), list(run.labels.task_id)) == ((0, 0), ["t3"])
    assert list(run.attempts.query("task_id == 't3'").correct) == [False]
    assert "blind" in set(run.verdicts.basis)

    living.import_("task_id,rater,answer\nt2,Ann,2\n", into="one")
    living.merge("one", "merged", into="later")  # its own correction replaces the answer in both
    assert "2" in {row["candidate"] for row in living.attempts("later")}
    living.import_("task_id,rater,answer\nt1,Ann,5\n", "--tasks", living.save(), into="one")
    assert 'Ann answers "5" in' in living.merge("one", "merged", into="never", expect=2).err


def test_one_judge_scores_the_merged_run(living):
    living.run("--task", "t1", into="one")
    living.run("--judge", "rules", into="two")
    assert "vialscope grade" in living.merge("one", "two").err
    assert [correct for _, _, correct in living.scores("merged")] == [True, True, None, None]
    living.bought()
    vialscope("grade", living.root / "merged")
    assert (living.bought(), living.report(name="merged")["arms"][0]["complete"]) == ((0, 2), True)


def test_a_killed_run_of_format_1_merges_with_its_copy_and_with_a_new_run(living):
    living.rows.pop()
    shutil.copytree(TESTS / "harness" / "unfinished-format-1", living.root / "old")
    copy(living, "old", "resumed")
    calls, before = living.audit("old")["total"]["calls"], living.files("old")
    living.run(into="resumed", expect=1)  # its loop arm stays unfinished
    living.run("-m", OTHER, into="new")
    living.merge("old", "new", "resumed")
    assert living.files("old") == before
    assert living.audit("merged")["total"]["calls"] == calls + len(living.provider.requests)
    assert living.scores("merged", f"{MODEL}:direct") == [("t1", 1, True), ("t2", 1, True)]
    assert len(api.load(living.root / "merged").tasks) == 2
    living.bought()
    living.run("-m", MODEL, "-m", OTHER, into="merged", expect=1)
    assert living.bought() == (0, 0)


def test_options_that_two_releases_shuffled_differently_keep_their_meaning(living, monkeypatch):
    living.rows = [living.rows[0] | {"answer": "Rye", "distractors": ["Oat", "Wheat", "Rice"]}]
    is_down = False

    def script(request):
        letter = re.search(r"([A-D])\W+Rye", request.text)[1]
        if not request.tools:
            return Say(f"ANSWER: {letter}")
        return (
            Status(401)
            if is_down and request.turn
            else turns(bash(f"echo ANSWER: {letter} > answer.txt"))(request)
        )

    flags = ["-m", OTHER, "-a", "direct", "-a", "loop", "--sandbox", "local", "-n", 1]
    with serving(script, monkeypatch) as living.provider:
        living.run(into="one")
        with monkeypatch.context() as patch:
            shuffled, is_down = row.shuffled, True
            patch.setattr(row, "shuffled", lambda *arguments: shuffled(*arguments)[::-1])
            living.run(*flags, into="two", expect=1)
        living.merge("one", "two")
        is_down = False
        living.bought()
        living.run(*flags, into="merged")
    assert living.bought() == (1, 0)
    vialscope("grade", living.root / "merged", "--fresh")
    assert living.scores("merged") == [("t1", 1, True)] * 3


def test_a_reply_that_a_vote_handed_on_in_one_copy_counts_once(living):
    flags = ["-a", "direct", "-a", "vote", "--task", "t1", "--judge", "rules"]
    living.run("-m", OTHER, "--judge", "rules", into="other")
    living.run(*flags, into="one")
    copy(living, "one", "two")
    living.bought()
    living.run(*flags, "-k", 2, into="two")
    assert living.bought() == (0, 0)
    living.merge("other", "one", "two")
    living.assert_audit_is_the_bill("merged")

    def costs(name):
        return {one["arm"]: one["cost_per_attempt"] for one in living.report(name=name)["arms"]}

    assert costs("merged") == pytest.approx(costs("other") | costs("two"))


def test_a_fork_stays_with_its_attempt(living):
    living.run("--task", "t2", into="one")
    living.run("-a", "loop", "--sandbox", "local", "--task", "t1", into="two")
    flags = ["--step", 3, "-k", 1, "--format", "json"]
    vialscope("fork", living.root / "two", "a1", *flags)
    copy(living, "two", "three")
    living.merge("one", "two", "three")
    living.bought()
    again = vialscope("fork", living.root / "merged", "a2", *flags).json()["unchanged"]
    assert (again["attempts"], again["right"], living.bought()) == (["a3"], 1, (0, 0))
    living.assert_audit_is_the_bill("merged")


def test_bad_input_or_a_kill_leaves_no_half_run(living, monkeypatch):
    living.run("--task", "t1", into="one")
    living.run("--task", "t2", into="two")
    assert "two or more" in living.merge("one", "one", expect=2).err
    assert "not a run folder" in living.merge("one", "tasks", expect=2).err
    assert "is taken" in living.merge("one", "two", into="two", expect=2).err
    assert "is inside" in living.merge("one", "two", into="two/merged", expect=2).err
    with open_run(living.root / "two", "own"):
        assert "is working on" in living.merge("one", "two", expect=2).err

    with monkeypatch.context() as patch:
        patch.setattr(merge._MergeWriter, "_write_labels", lambda writer: 1 / 0)
        patch.setattr(merge.shutil, "rmtree", lambda *_, **__: None)  # as after a kill, nothing is cleared
        with pytest.raises(ZeroDivisionError):
            living.merge("one", "two")
    assert not (living.root / "merged").exists()
    living.merge("one", "two")
    assert (len(living.attempts("merged")), list(living.root.glob(".*"))) == (2, [])

    image = api.load(living.root / "two").steps.images.explode().dropna().iloc[0]
    Path(image).write_bytes(b"damaged")
    assert "is damaged" in living.merge("one", "two", into="broken", expect=2).err


def test_a_merged_run_is_not_reported_beside_its_inputs(living):
    living.run(into="a")
    living.run(into="b")
    living.merge("a", "b")
    a, b, merged = (living.root / name for name in ("a", "b", "merged"))
    assert "b and merged share 3 attempts" in vialscope("report", a, b, merged, expect=2).err
    assert len(vialscope("report", a, b, "--format", "json").json()["arms"]) == 2
