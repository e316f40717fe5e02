import pytest

from tests.support.task_files import jsonl, table
from vialscope.authoring.task_file import task_line


@pytest.mark.parametrize(
    ("written", "accepted"),
    [
        (["EcoRI", "Eco RI", "EcoRI"], ("EcoRI", "Eco RI")),
        ("['EcoRI', 'Eco RI']", ("EcoRI", "Eco RI")),
        ("[np.str_('3'), np.str_('three')]", ("3", "three")),
        ("['EcoRI']", ("EcoRI",)),
        (["0|1"], ("0|1",)),
        (["0,4"], ("0,4",)),
        ("[3, 7]", ("[3, 7]",)),
        ("(A,(B,C))", ("(A,(B,C))",)),
        ("(('A','B'),'C')", ("(('A','B'),'C')",)),
        ("[‘EcoRI’, ‘Eco RI’]", ("EcoRI", "Eco RI")),
        (["{'A', 'B'}"], ("{'A', 'B'}",)),
        ("[[1,2],[3,4]]", ("[[1,2],[3,4]]",)),
        ("[Ca2+]", ("[Ca2+]",)),
    ],
)
def test_a_list_of_texts_is_a_list_of_accepted_answers(read, written, accepted):
    (task,) = read("t.jsonl", jsonl({"answer": written})).tasks
    assert task.accepted_answers == accepted
    assert read("again.jsonl", task_line(task)).tasks == [task]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        *(
            ({"answer": written}, "could be one answer or several")
            for written in ("EcoRI | Eco RI", "('EcoRI', 'Eco RI')", "{'A', 'B'}")
        ),
        *(({"answer": written}, "check its quotes") for written in ("['5' end', 'five']", "['a', 'b'")),
        *(({"answer": written}, "has no answer") for written in ("[]", "['']")),
        *(({"answer": date}, "is a date or time") for date in ("2-févr.", "02-set", "3:01", "25:01:00")),
        ({"answer": "['A', 'B']", "choices": "x|y|z"}, "a choice has one"),
        ({"answer": "['3', '4']", "kind": "count"}, "give lower and upper"),
        *(({"answer": date}, "is a date") for date in ("2-Sep", "Mar-01", "02. Okt", "3/4/2026")),
        *(({"answer": error}, "is the Excel error") for error in ("#NAME?", "#DIV/0!", "#WERT!", "#N/A")),
        ({"answer": "A", "A": "TP53", "B": "1-Mar"}, "a choice '1-Mar' is a date"),
        ({"question": "#NAME?"}, "question is the Excel error"),
    ],
)
def test_doubtful_answers_are_refused(refusal, change, cause):
    assert cause in refusal("t.csv", table(change))


def test_what_only_looks_like_a_spreadsheet_s_doing_is_kept(read):
    rows = [{"answer": "Oct-4"}, {"answer": "#3"}, {"answer": "2-Sep", "question": "Which date is written?"}]
    tasks = read("t.csv", table(*rows, {"answer": '["2-Sep"]'})).tasks
    assert [task.answer for task in tasks] == ["Oct-4", "#3", "2-Sep", "2-Sep"]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        *(
            ({"kind": one, "choices": "4|5"}, "choice")
            for one in ("Multiple choice", "MCQ", "multipleChoice")
        ),
        *(({"kind": one}, "open") for one in ("Free text", "open-ended", "Short answer")),
        ({"kind": "Counting"}, "count"),
        ({"kind": "Bounding box", "answer": "1, 2, 9, 9"}, "box"),
    ],
)
def test_a_kind_in_its_usual_spellings(read, change, kind):
    assert read("t.csv", table(change)).tasks[0].kind == kind
