"""`run --amend` pays only for what changed, and keeps all that it sets aside."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

import vialscope as api
from tests.support.cli import vialscope
from tests.support.provider.script import Say
from tests.support.study import MODEL, serving, turns
from vialscope.harness.revising.user_verdicts import record_blind_verdict, record_own_verdict
from vialscope.records import FailureLabel
from vialscope.store.folder import open_run
from vialscope.store.results import load_run
from vialscope.store.store import Store

ALL_RIGHT = [("t1", 1, True), ("t2", 1, True), ("t3", 1, True)]


def id_of(living, task, arm=f"{MODEL}:direct"):
    return next(row["id"] for row in living.attempts() if (row["task_id"], row["arm"]) == (task, arm))


def test_a_corrected_reference_is_graded_again_and_the_report_says_so(living):
    living.rows[1]["answer"] = "120"
    living.run("--variant", "cot")
    (suspect,) = living.report()["suspect_references"]
    assert (suspect["task_id"], suspect["reference"], suspect["answer"]) == ("t2", "120", "102")
    assert "102" not in vialscope("report", living.folder, "--no-answers", "--format", "markdown").out
    living.bought()

    living.rows[1]["answer"] = "102"
    assert "--amend" in living.run(expect=2).err
    before = living.files()
    said = living.run("--amend", "--dry-run")
    assert 'answer was "120", and is now "102"' in said.err
    assert "Grade 1 distinct answer again" in said.err
    assert "judge: " in said.out
    assert (living.bought(), living.files()) == ((0, 0), before)

    assert "It will cost" in living.run("--amend", "--reason", "It is 102.").err
    assert living.bought() == (0, 1)
    report = living.report()
    assert ([arm["accuracy"] for arm in report["arms"]], report["suspect_references"]) == ([1, 1], [])
    (note,) = living.notes("amended")
    assert all(words in note for words in ("1 amendment", "1 reference", "It is 102.", "66.7%"))
    assert "102" not in living.notes("amended", "--no-answers")[0]
    assert "nothing to amend" in living.run("--amend").err
    assert (living.bought(), living.notes("amended")) == ((0, 0), [note])
    living.assert_audit_is_the_bill()


def test_verdicts_and_labels_go_with_their_reference_and_return_with_it(living):
    living.rows[0]["answer"] = "7"
    living.run()
    first, second = id_of(living, "t1"), id_of(living, "t2")
    with open_run(living.folder, "own") as store:
        record_own_verdict(store, second, True)
        record_blind_verdict(store, ("t1", "101"), False)
        store.add_label(
            FailureLabel(attempt_id=first, scheme="vials", code="X", reason="", classifier="m", at=1)
        )

    def standing():
        with open_run(living.folder) as store:
            run = load_run(store, "user")
        correct = next(result.correct for result in run.results if result.attempt.id == first)
        return correct, len(run.blind_verdicts), len(run.labels), len(run.verdicts["user"])

    living.rows[0]["answer"] = "101"
    assert "1 verdict of your own" in living.run("--amend").err
    assert standing() == (True, 0, 0, 1)
    assert len(api.load(living.folder).verdicts) == 4
    living.bought()
    living.rows[0]["answer"] = "7"
    living.run("--amend")
    assert (standing(), living.bought()) == ((False, 1, 1, 2), (0, 0))
    assert "2 amendments" in living.notes("amended")[0]


def test_a_sheet_of_verdicts_on_the_old_reference_is_not_taken_for_the_new_one(living):
    living.rows[0]["answer"] = "7"
    living.run()
    sheet = living.root / "checked.csv"
    sheet.write_text(f"id,reference,verdict\n{id_of(living, 't1')},7,no\n")
    living.rows[0]["answer"] = "101"
    living.run("--amend")
    assert "amended" in vialscope("grade", living.folder, "--from-csv", sheet, expect=2).err


@pytest.mark.parametrize("edit", ["question", "image", "question of a task with no id"])
def test_a_changed_question_redoes_that_task_alone(living, edit):
    if "no id" in edit:
        living.rows = [row | {"id": None} for row in living.rows]
    living.run("-k", 2)
    before, first_image = living.attempts(), (living.tasks.parent / "1.png").read_bytes()
    old = next(row["id"] for row in before if row["reference"] == "101")
    living.bought()
    if edit == "image":
        Image.new("RGB", (50, 50), (101, 0, 0)).save(living.tasks.parent / "1.png")
    else:
        living.rows[0]["question"] = "What is the red value here?"
    assert "Redo 2 attempts" in living.run("-k", 2, "--amend").err
    assert living.bought() == (2, 1)
    assert [row["correct"] for row in living.attempts()] == [True] * 6
    assert living.notes("redone") == []
    assert "amendment" in vialscope("show", living.folder, old).out
    assert living.audit()["spend"]["abandoned"]["calls"] == 2
    sheet = living.root / "checked.csv"
    sheet.write_text(f"id,verdict\n{old},no\n")
    assert "amend" in vialscope("grade", living.folder, "--from-csv", sheet, expect=2).err

    living.rows[0]["question"] = "What is the red value?"
    (living.tasks.parent / "1.png").write_bytes(first_image)
    assert "Bring back 2 attempts" in living.run("-k", 2, "--amend").err
    assert (living.bought(), living.attempts()) == ((0, 0), before)
    living.assert_audit_is_the_bill()


def test_a_removed_task_leaves_every_figure_but_the_audit_and_may_return(living):
    living.rows[2]["answer"] = "0"
    living.run()
    before, gone = living.attempts(), id_of(living, "t3")
    living.bought()
    third = living.rows.pop()
    living.run("--amend")
    living.run()
    assert living.scores() == ALL_RIGHT[:2]
    report, frames = living.report(), api.load(living.folder)
    assert (report["arms"][0]["tasks"], report["arms"][0]["accuracy"]) == (2, 1)
    assert report["runs"][0]["total"]["calls"] == len(frames.calls) == len(living.provider.requests)
    assert {*frames.tasks.id, *frames.verdicts.task_id, *frames.steps.task_id} == {"t1", "t2"}
    assert "incorrect" in vialscope("show", living.folder, gone).out
    living.assert_audit_is_the_bill()

    living.rows.append(third)
    assert "in tasks.jsonl again" in living.run(expect=2).err
    living.run("--amend")
    assert (living.bought(), living.attempts()) == ((0, 0), before)

    living.rows.pop()
    living.run("--amend")
    living.rows.append(third | {"answer": "103"})
    living.run("--amend")
    assert (living.bought(), living.scores()) == ((0, 1), ALL_RIGHT)


def test_what_a_command_does_not_select_is_amended_too_and_shown_as_lacking(living):
    living.run("--variant", "cot")
    living.bought()
    living.rows[1]["answer"] = "0"
    living.rows[2]["question"] = "How red is it?"
    assert "Leave 2 attempts for the commands" in living.run("--amend", "--limit", 1, expect=1).err
    assert living.bought() == (0, 1)
    assert [(arm["scored"], arm["attempts"], arm["right"]) for arm in living.report()["arms"]] == [
        (2, 3, 1)
    ] * 2
    living.run("--variant", "cot")
    assert living.bought() == (2, 1)


def test_a_reference_is_corrected_with_no_model_named(living):
    living.run("--limit", 2)
    living.bought()
    living.rows[0] |= {"answer": "0", "domain": "other", "tags": ["hard"]}
    living.rows[1]["source"] = "plate 2"
    vialscope("run", living.save(), "-o", living.folder, "--amend")
    assert living.bought() == (0, 1)
    assert living.report()["arms"][0]["by_domain"] == {"even": 1, "other": 0}
    assert list(api.load(living.folder).tasks.source.fillna("")) == ["", "plate 2"]


def test_a_corrected_choice_keeps_its_shuffled_options(living, monkeypatch):
    options = ["Oat", "Rye", "Wheat", "Rice"]
    living.rows = [living.rows[0] | {"answer": "Oat", "distractors": options[1:]}]
    with serving(turns(direct=Say("ANSWER: B")), monkeypatch) as living.provider:
        living.run()
        picked = api.load(living.folder).tasks.choices[0][1]
        living.bought()
        for answer in options:
            living.rows[0] |= {"answer": answer, "distractors": [one for one in options if one != answer]}
            living.run("--amend")
            assert (living.bought(), living.scores()) == ((0, 0), [("t1", 1, answer == picked)])
        living.rows[0]["distractors"] = ["Barley", "Rye", "Wheat"]
        living.run("--amend")
        assert living.bought() == (1, 0)


def test_changed_readings_redo_only_the_arm_that_was_given_them(living):
    living.rows = [row | {"readings": "It is red.", "evidence": [[0, 0, 20, 20]]} for row in living.rows]
    flags = ["--variant", "readings", "--variant", "evidence"]
    living.run(*flags)
    living.bought()
    living.rows[0]["readings"] = "It is dark red."
    living.run(*flags, "--amend")
    assert living.bought() == (1, 0)
    assert "dark red" in living.provider.requests[-1].text
    living.rows[1]["evidence"] = None
    living.run("--amend")
    assert living.bought() == (0, 0)
    assert [(arm["variant"], arm["tasks"]) for arm in living.report()["arms"]] == [
        ("base", 3),
        ("readings", 3),
        ("evidence", 2),
    ]


@pytest.mark.parametrize("selection", [[], ["--task", "t2", "--task", "t3"]], ids=["asked", "only shown"])
def test_attempts_that_were_taught_a_wrong_answer_are_redone(living, selection):
    for image in living.tasks.parent.glob("*.png"):  # plain images pass for copies of each other
        Image.frombytes("L", (64, 48), random.Random(image.name).randbytes(64 * 48)).save(image)
    flags = ["--variant", "one-shot", "--judge", "rules", *selection]
    living.run(*flags)
    living.bought()
    living.rows[0]["answer"] = "555"
    living.run(*flags, expect=2)
    assert "t1 was the worked example in 2 attempts" in living.run(*flags, "--amend").err
    assert living.bought() == (2, 0)
    assert all("555" in request.text for request in living.provider.requests[-2:])
    living.rows[0]["answer"] = "101"
    living.run(*flags, "--amend")
    assert living.bought() == (0, 0)


def test_bad_input_or_a_fault_midway_leaves_the_run_as_it_was(living, monkeypatch):
    living.run()
    living.rows[0]["question"] = "How red is it?"
    living.rows.pop()
    assert "goes with --amend" in living.run("--reason", "Why not.", expect=2).err
    assert "no run to amend" in living.run("--amend", into="mistyped", expect=2).err
    assert "max_turns was 200" in living.run("--amend", "--max-turns", 5, expect=2).err
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_API_KEY")
        living.run("--amend", expect=1)
    with monkeypatch.context() as patch:
        add = Store.add_amendment

        def interrupted(store, amendment):
            if store.query("PRAGMA journal_mode").fetchone() == ("wal",):  # and not the preview's copy
                raise OSError("the power went")
            add(store, amendment)

        patch.setattr(Store, "add_amendment", interrupted)
        assert "the power went" in living.run("--amend", expect=1).err
    assert (living.scores(), living.notes("amended")) == (ALL_RIGHT, [])


def test_an_old_run_gets_todays_images_and_rules_only_when_amended(living):
    shutil.copytree(Path(__file__).parents[1] / "unfinished-format-1", living.folder)
    living.rows.pop()
    with closing(sqlite3.connect(living.folder / "run.db")) as database, database:
        # As if that release had shown t2 wrongly, and its rules had misread the answer to t1.
        other = "(SELECT json_extract(record, '$.images[0].picture') FROM tasks WHERE id = 't1')"
        database.execute(f"UPDATE tasks SET record = json_set(record, '$.images[0].picture', json({other}))")
        misread = "json_set(record, '$.judge', 'rules', '$.basis', '1', '$.correct', json('false'))"
        database.execute(f"UPDATE verdicts SET judge = 'rules', basis = '1', correct = 0, record = {misread}")
    flags = ["--judge", "rules"]
    living.run(*flags, expect=1)  # its loop arm is unfinished
    assert living.scores(arm=f"{MODEL}:direct") == [("t1", 1, False), ("t2", 1, False)]
    living.bought()
    said = living.run(*flags, "--amend", expect=1).err
    assert "t2: its images are shown differently" in said
    assert "Reverse 1 verdict" in said
    assert (living.bought(), living.scores(arm=f"{MODEL}:direct")) == ((1, 0), ALL_RIGHT[:2])
    living.run(*flags, expect=1)
    assert living.bought() == (0, 0)


def by_reference(living):
    return sorted((row["reference"], row["id"], row["correct"]) for row in living.attempts())


@pytest.mark.parametrize(
    "ids",
    [["gel-1", "t2", "t3"], ["a", "b", "c"], ["t2", "t1", "t3"], ["t2", "t3", "t4"], [None] * 3],
    ids=["one", "all", "swapped", "shifted", "dropped"],
)
def test_a_task_keeps_its_attempts_under_another_id(living, ids):
    for image in living.tasks.parent.glob("*.png"):  # plain images pass for copies of each other
        colour = Image.open(image).convert("RGB").getpixel((0, 0))
        noise = Image.frombytes("RGB", (64, 48), random.Random(image.name).randbytes(64 * 48 * 3))
        noise.putpixel((0, 0), colour)
        noise.save(image)
    flags = ["-k", 2, "--variant", "one-shot", "--variant", "shuffled-image"]
    living.run(*flags)
    before, first_rows = by_reference(living), living.rows
    with open_run(living.folder, "own") as store:
        record_own_verdict(store, id_of(living, "t1"), False)
    living.bought()

    living.rows = [row | {"id": name} for row, name in zip(first_rows, ids, strict=True)]
    assert "task t1 now has the id " in living.run(*flags, expect=2).err
    assert "Keep every attempt and verdict" in living.run(*flags, "--amend").err
    living.run(*flags)
    assert (living.bought(), by_reference(living)) == ((0, 0), before)
    with open_run(living.folder) as store:
        run = load_run(store, "user")
    assert None in ids or {task.id: task.answer for task in run.tasks.values()} == {
        row["id"]: row["answer"] for row in living.rows
    }
    assert [run.tasks[task_id].answer for task_id, _ in run.verdicts["user"]] == ["101"]
    for attempt in (result.attempt for result in run.results):
        assert not attempt.images_from or run.tasks[attempt.images_from].images == attempt.other_images
        shown = attempt.demonstration
        assert not shown or run.tasks[shown.task_id].answer == shown.answer

    living.rows = first_rows
    living.run(*flags, "--amend")
    assert (living.bought(), by_reference(living)) == ((0, 0), before)
    living.assert_audit_is_the_bill()


def test_rows_that_are_renumbered_after_one_is_deleted_or_added_are_not_bought_again(living):
    living.run()
    first_rows, before = living.rows, living.attempts()
    living.bought()
    living.rows = [first_rows[1] | {"id": "t1"}, first_rows[2] | {"id": "t2", "answer": "0"}]
    printed = living.run("--amend").err
    assert all(
        words in printed for words in ("is no longer in", "Leave 1 attempt out", "Grade 1 distinct answer")
    )
    assert (living.bought(), living.scores()) == ((0, 1), [("t1", 1, True), ("t2", 1, False)])

    living.rows = first_rows
    living.run("--amend")
    assert (living.bought(), living.attempts()) == ((0, 0), before)

    added = first_rows[0] | {"question": "How red is it?"}
    living.rows = [row | {"id": f"t{number}"} for number, row in enumerate([added, *first_rows], 1)]
    vialscope("run", living.save(), "-o", living.folder, "--amend")
    assert (living.bought(), [task for task, _, _ in living.scores()]) == ((0, 0), ["t2", "t3", "t4"])
    living.run()
    assert (living.bought(), living.report()["arms"][0]["right"]) == ((1, 1), 4)


def test_a_copy_that_still_has_the_old_ids_is_not_counted_twice_in_a_merge(living):
    living.run()
    shutil.copytree(living.folder, living.root / "copy")
    living.rows[0]["id"] = "gel-1"
    living.run("--amend")
    assert "--amend" in living.merge("run", "copy", expect=2).err
    living.run("--amend", into="copy")
    living.merge("run", "copy")
    assert living.scores("merged") == [("gel-1", 1, True), *ALL_RIGHT[1:]]
    living.assert_audit_is_the_bill("merged")


def test_a_task_of_the_first_release_keeps_its_attempts_and_imported_answers_under_another_id(living):
    shutil.copytree(Path(__file__).parents[1] / "unfinished-format-1", living.folder)
    living.rows.pop()
    living.run(expect=1)  # its loop arm is unfinished
    living.import_("task_id,answer\nt1,101\n")
    before = by_reference(living)
    living.bought()
    living.rows[0]["id"] = "gel-1"
    assert "Keep every attempt" in living.run("--amend", expect=1).err
    assert (living.bought(), by_reference(living)) == ((0, 0), before)
    assert living.scores(arm="humans") == [("gel-1", 1, True)]


def test_a_merged_run_with_further_rollouts_can_be_finished_after_an_amendment(study, provider):
    flags = ["-a", "direct", "-a", "vote", "--max-votes", 3, "--judge", "rules"]
    for name in ("one", "two"):
        study.folder = study.root / name
        study.run(*flags)
    study.folder = study.root / "merged"
    vialscope("merge", study.root / "one", study.root / "two", "-o", study.folder)
    study.tasks.write_text(study.tasks.read_text().replace("What is", "Which is", 1))

    assert "It needs -k 2" in study.run(*flags, "--amend", expect=1).err
    study.run(*flags, "-k", 2)

    rows = (row for row in study.attempts() if row["agent"] == "vote")
    votes = sorted((row["task_id"], row["rollout"], row["correct"]) for row in rows)
    assert votes == [("t1", 1, True), ("t2", 1, True), ("t2", 2, True)]


def test_a_copy_with_renamed_tasks_is_not_reported_beside_its_original(study, provider):
    study.run("-a", "direct")
    copy = shutil.copytree(study.folder, study.root / "copy")
    study.tasks.write_text(study.tasks.read_text().replace('"id": "t', '"id": "new'))
    study.run("-a", "direct", "--amend")

    assert "run and copy share 2 attempts" in vialscope("report", study.folder, copy, expect=2).err
