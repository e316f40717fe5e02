import csv
import io

import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_task, add_attempt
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


@pytest.mark.parametrize("dropped", ["", "id"])
def test_an_edited_export_is_read(run, dropped):
    rows = list(csv.DictReader(io.StringIO(vialscope("export", run, "--format", "csv").out.lstrip("\ufeff"))))
    rows[3] |= {"correct": "TRUE", "note": "A sum, but the right one."}
    columns = [name for name in rows[3] if name != dropped]
    writer = csv.DictWriter(edited := io.StringIO(), columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    assert "left as the judge had it" in grade_from(run, edited.getvalue()).err
    assert own(run) == [
        ("4", True, ""),
        ("3-4", False, ""),
        ("=2+2", True, "A sum, but the right one."),
        ("007", False, ""),
    ]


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
