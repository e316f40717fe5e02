"""A table of answers or verdicts was often made before the run was amended."""

from tests.support.cli import vialscope
from vialscope import load


def rename(living, *ids):
    for row, task_id in zip(living.rows, ids, strict=True):
        row["id"] = task_id
    living.run("--amend")


def test_answers_find_a_task_by_any_id_that_it_has_had(living):
    living.run()
    rename(living, "first", "second", "t3")
    rename(living, "gel-1", "second", "t3")
    living.import_("task_id,rater,answer\nt1,A,101\nT2,A,0\nfirst,B,101\nsecond,B,102\n")
    assert living.scores(arm="humans") == [
        ("gel-1", 1, True),
        ("gel-1", 2, True),
        ("second", 1, False),
        ("second", 2, True),
    ]
    assert "2 tasks renamed" in living.notes("amended")[0]


def test_an_id_that_went_to_another_task_is_not_guessed_at(living):
    living.run()
    rename(living, "t2", "t3", "t4")
    refusal = living.import_("task_id,answer\nt1,101\nt2,102\n", expect=2).err
    assert "write today's ids" in " ".join(refusal.split())
    assert "once another task's" in living.import_("task_id,answer\nt2,101\nt4,103\n").err
    assert living.scores(arm="humans") == [("t2", 1, True), ("t4", 1, True)]


def test_verdicts_find_a_renamed_task(living):
    living.run()
    first = next(row["id"] for row in living.attempts() if row["task_id"] == "t1")
    rename(living, "first", "second", "t3")
    (table := living.root / "mine.csv").write_text(
        f"id,task_id,candidate,verdict\n{first},t1,,no\n,t2,102,no\n"
    )
    vialscope("grade", living.folder, "--from-csv", table)
    assert load(living.folder, verdicts="user").arms.right.tolist() == [1]


def test_the_id_of_a_deleted_row_that_another_took_is_not_guessed_at(living):
    living.run()
    del living.rows[0]
    rename(living, "t1", "t2")
    refusal = living.import_("task_id,answer\nt1,101\nt3,103\n", expect=2).err
    assert "write today's ids" in " ".join(refusal.split())


def test_a_verdict_does_not_go_to_the_task_that_took_its_id(living):
    living.run()
    living.import_("task_id,answer\nt1,7\nt2,7\nt3,7\n")
    rename(living, "t2", "t3", "t4")
    (table := living.root / "mine.csv").write_text("task_id,candidate,verdict\nt1,7,no\nt3,7,yes\n")
    refusal = vialscope("grade", living.folder, "--from-csv", table, expect=2).err
    assert "write today's ids" in " ".join(refusal.split())


def test_an_export_from_before_a_renumbering_is_read_by_its_attempts(living):
    living.run()
    rows = [f"{row['id']},{row['task_id']},no\n" for row in living.attempts()]
    rename(living, "t2", "t3", "t4")
    (table := living.root / "mine.csv").write_text("".join(["id,task_id,verdict\n", *rows]))
    vialscope("grade", living.folder, "--from-csv", table)
    assert load(living.folder, verdicts="user").arms.right.tolist() == [0]
