import csv
import io
import json

import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_task, add_attempt
from vialscope import load
from vialscope.errors import InputError
from vialscope.harness.revising.user_verdicts import record_own_verdict
from vialscope.store.folder import open_run
from vialscope.store.results import load_run


@pytest.fixture
def run(tmp_path):
    with open_run(tmp_path / "run", "create") as store:
        for candidate in ("4", "4", "3-4", "=2+2", None, "007"):
            add_attempt(store, a_task("4"), candidate)
    vialscope("grade", tmp_path / "run", "--judge", "rules")
    return tmp_path / "run"


def own(run):
    with open_run(run) as store:
        return [
            (one.candidate, one.correct, one.reasoning) for one in store.verdicts() if one.judge == "user"
        ]


def grade_from(run, table, expect=0):
    (file := run.parent / "mine.csv").write_bytes(table.encode())
    return vialscope("grade", run, "--from-csv", file, expect=expect)


@pytest.mark.parametrize(
    "table",
    [
        "id,verdict\na1,no\na3,yes\n",
        "\ufeffMy checks\r\n\r\n Attempt ID ;Correct\r\nA1;FALSCH\r\n\r\na3;WAHR\r\na4;\r\n",
        "task_id,candidate,correct\nt1,4,0\nt1,4,FALSE\nt1,3-4,1\nt1,,FALSE\n",
        "id,task_id,candidate,correct,verdict\na1,t1,4.0,TRUE,n\na3,t1,04-Mar,FALSE,Y\na6,t1,7,FALSE,\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_verdicts(run, table):
    assert "2 answers" in grade_from(run, table).out
    assert own(run) == [("4", False, ""), ("3-4", True, "")]
    with open_run(run) as store:
        assert [result.correct for result in load_run(store).results][:3] == [True, True, False]
        assert [result.correct for result in load_run(store, "user").results][:3] == [False, False, True]
    assert "0 new" in grade_from(run, table).out


def exported(run, columns, **edits):
    rows = list(csv.DictReader(io.StringIO(vialscope("export", run, "--format", "csv").out.lstrip("\ufeff"))))
    rows[3] |= edits
    writer = csv.DictWriter(table := io.StringIO(), columns or list(rows[3]), extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue()


@pytest.mark.parametrize(
    "columns", [(), ("task_id", "candidate", "correct", "judge"), ("id", "correct", "status")]
)
def test_only_what_was_changed_in_an_export_is_the_users(run, columns):
    assert "none of yours" in grade_from(run, exported(run, columns), expect=2).err
    assert own(run) == []
    assert "that you changed" in grade_from(run, exported(run, columns, correct="TRUE")).err
    assert own(run) == [("=2+2", True, "")]
    report = json.loads(vialscope("report", run, "--format", "json", "--verdicts", "user").out)
    assert (report["arms"][0]["right"], report["agreement"]) == (3, [])


def test_an_unedited_export_is_known_without_its_other_columns(run):
    assert "none of yours" in grade_from(run, exported(run, ("id", "correct")), expect=2).err


def test_every_command_can_score_by_the_users_verdicts(run):
    grade_from(run, "id,verdict\na3,yes\n")
    mine = ("--verdicts", "user")
    assert "correct, by user" in vialscope("show", run, "a3", *mine).out
    assert json.loads(vialscope("export", run, *mine).out.splitlines()[2])["correct"] is True
    assert json.loads(vialscope("audit", run, "--format", "json", *mine).out)["arms"][0]["right"] == 3
    vialscope("export", run, "--format", "atif", "-o", run.parent / "atif", *mine)
    assert json.loads((run.parent / "atif" / "a3.json").read_text())["extra"]["correct"] is True
    assert [load(run, verdicts=by).attempts.correct.sum() for by in (None, "user")] == [2, 3]
    assert "no verdicts by 'nobody'" in vialscope("show", run, "a3", "--verdicts", "nobody", expect=2).err


@pytest.mark.parametrize(
    ("table", "mae"),
    [
        ("a1,no\na2,yes\n", (6 + 0 + 2) / 3),  # the true count is 10, not 4
        ("a2,yes\n", (0 + 0 + 2) / 3),
        ("a1,yes\na3,no\n", (0 + 6 + 8) / 3),
        ("a1,no\n", None),
    ],
)
def test_a_count_that_the_user_calls_right_takes_the_references_place(tmp_path, table, mae):
    with open_run(run := tmp_path / "counts", "create") as store:
        for candidate in ("4", "10", "12"):
            add_attempt(store, a_task("4", kind="count"), candidate)
    vialscope("grade", run, "--judge", "rules")
    grade_from(run, "id,verdict\n" + table)
    (arm,) = json.loads(vialscope("report", run, "--format", "json", "--verdicts", "user").out)["arms"]
    assert (arm["mae"], arm["rules"]["count"]["failures"]) == (pytest.approx(mae), 0)


def test_every_fault_is_listed_by_row_and_nothing_is_stored(run):
    table = (
        "id,task_id,candidate,verdict\n"
        "a1,,,yes\na2,,,no\na3,,,maybe\na99,,,yes\na5,,,yes\na6,t9,,no\na6,t1,8,no\n,t1,7,no\na4,,,yes\n"
    )
    err = grade_from(run, table, expect=2).err
    for fault in (
        "line 2, line 3: these disagree on '4'",
        "line 4: verdict 'maybe'",
        "line 5: the run has no attempt 'a99'",
        "line 6: is marked right, but has no candidate",
        "line 7: a6 has the task_id 't1', not 't9'",
        "line 8: a6 has the candidate '007', not '8'",
        "line 9: no attempt at the task 't1' gave exactly '7'",
    ):
        assert fault in err
    assert own(run) == []


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "holds no verdicts"),
        ("id,verdict\na1,\n", "holds no verdicts"),
        ("id,ok\na1,yes\n", "are id, ok"),
    ],
)
def test_a_table_with_no_verdicts_is_refused(run, table, message):
    assert message in grade_from(run, table, expect=2).err


def test_one_verdict_is_recorded_beside_a_live_run(run):
    with open_run(run, "own"), open_run(run, "annotate") as store:
        record_own_verdict(store, "a3", True, "A fair range.")
        with pytest.raises(InputError, match="no answer"):
            record_own_verdict(store, "a5", True, "")
    assert own(run) == [("3-4", True, "A fair range.")]


@pytest.mark.parametrize(("header", "private"), [("Notes", "patient 4711"), ("note", "=patient  4711")])
def test_a_tasks_own_notes_are_not_the_reason_for_a_verdict(tmp_path, header, private):
    with open_run(tmp_path / "run", "create") as store:
        for candidate in ("4", "5"):
            add_attempt(store, a_task("4", extra_columns={header: private}), candidate)
    first, *rows = vialscope("export", tmp_path / "run", "--format", "csv").out.splitlines()
    lines = [f"{first},verdict,comment", f"{rows[0]},yes,", f"{rows[1]},no,Off by one."]
    (tmp_path / "mine.csv").write_text("\n".join(lines))
    vialscope("grade", tmp_path / "run", "--from-csv", tmp_path / "mine.csv")
    assert own(tmp_path / "run") == [("4", True, ""), ("5", False, "Off by one.")]
