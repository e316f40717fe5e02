import json
import subprocess
import sys

import pytest

from tests.support.task_files import jsonl, widths
from vialscope.authoring.task_file import task_line
from vialscope.errors import InputError
from vialscope.tasks.reading import read_tasks


def test_the_documented_line(read, blobs, folder):
    line = {
        "id": "smear-3",
        "images": ["a.png", "img/c.png"],
        "question": "How many platelets?",
        "answer": "4",
        "kind": "open",
        "lower": 3,
        "upper": 5.5,
        "domain": "cell counting",
        "category": "platelets",
        "source": "lab",
        "tags": ["blood smear"],
    }
    found = read("t.jsonl", json.dumps(line))
    assert (found.origin, found.warnings) == ("t.jsonl", [])
    assert json.loads(task_line(found.tasks[0])) == line
    assert blobs.get(found.tasks[0].images[1].original) == (folder / "img/c.png").read_bytes()


def test_every_fault_is_listed_with_its_line(refusal, folder):
    (folder / "text.png").write_text("hello")
    rows = jsonl(
        {"id": "x"},
        {"id": "x"},
        {"question": " ", "image": "gone.png"},
        {"answer": ...},
        {"lower": 5, "upper": 3},
        {"lower": "few", "upper": "many"},
        {"images": ["text.png", "lost.png"], "image": ...},
        {"kind": "essay"},
        {"choices": ["a", "b"]},
        {"kind": "count", "answer": "4.5"},
        {"kind": "box", "answer": [0, 0, 41, 5]},
        {"answer": [3, 7]},
        {"image": "https://example.org/a.png"},
    )
    message = refusal("t.jsonl", rows + "\n{oops\n[1]\n")
    for fault in (
        "t.jsonl has 16 faults",
        "line 2: id 'x' is also that of line 1",
        "line 3: has no question",
        "line 3: image 'gone.png' was not found",
        "line 4: has no answer",
        "line 5: lower (5) is above upper (3)",
        "line 6: lower 'few' is not a number",
        "upper 'many' is not a number",
        "line 7: image 'text.png': the file is not a PNG",
        "line 7: image 'lost.png' was not found",
        "line 8: kind 'essay'",
        "line 9: answer '4' is neither the text nor the letter",
        "line 10: the count '4.5' is not a whole number",
        "line 11: the box [0, 0, 41, 5] is not inside its image, which is 40 × 30",
        "line 12: answer is a list",
        "line 13: the image is a web address",
        "line 15: is not valid JSON",
        "line 16: is not a JSON object",
    ):
        assert fault in message


def test_rows_with_one_fault_share_a_line(refusal):
    rows = jsonl(*[{"answer": ""}] * 4, {}, {"answer": None})
    assert "line 1 to line 4, line 6: has no answer" in refusal("t.jsonl", rows)


@pytest.mark.parametrize(
    ("written", "answer"), [("1.50", "1.50"), ("0", "0"), ("1e3", "1e3"), ("false", "false"), ('["x"]', "x")]
)
def test_bare_json_answers_stay_as_typed(read, written, answer):
    line = f'{{"image": "a.png", "question": "Q?", "answer": {written}}}'
    assert read("t.jsonl", line).tasks[0].answer == answer


def test_a_key_given_twice_is_a_fault(refusal):
    line = '{"image": "a.png", "question": "Q?", "answer": "1", "answer": "2"}'
    assert "answer stands twice" in refusal("t.jsonl", line)


@pytest.mark.parametrize(
    ("change", "kind", "answer"),
    [
        ({"kind": "Count", "answer": 4.0}, "count", "4"),
        ({"kind": "count", "answer": 0}, "count", "0"),
        ({"kind": "box", "answer": [1, 2, 30.4, 20]}, "box", "[1, 2, 30, 20]"),
        ({"kind": "box", "answer": "(1,2, 30 20)"}, "box", "[1, 2, 30, 20]"),
        ({"choices": ["Rice", "Oat"], "answer": "oat"}, "choice", "Oat"),
        ({"choices": ["Rice", "Oat"], "answer": "(b)"}, "choice", "Oat"),
        ({"choices": ["B", "A"], "answer": "A"}, "choice", "A"),
        ({"choices": {"A": "Rice", "B": "Oat"}, "answer": "B"}, "choice", "Oat"),
        ({"choices": [3, 4, 5]}, "choice", "4"),
        ({"choices": "['Rice' 'Oat']", "answer": "Oat"}, "choice", "Oat"),
        ({"choices": ["Rice", "", "Oat"], "answer": ..., "correct_index": 2}, "choice", "Oat"),
        ({"choices": []}, "open", "4"),
    ],
)
def test_kinds(read, change, kind, answer):
    (task,) = read("t.jsonl", jsonl(change)).tasks
    assert (task.kind, task.answer) == (kind, answer)
    assert read("again.jsonl", task_line(task)).tasks == [task]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([{"kind": "box", "answer": [0.1, 0.1, 0.5, 0.6]}], "fractions"),
        ([{"kind": "box", "answer": [20, 20, 10, 5]}], "not a width and height"),
        ([{"kind": "choice"}], "has no choices"),
        ([{"kind": "open", "choices": ["3", "4"]}], "but it has choices"),
        ([{"choices": ["4", "4"]}], "two different choices"),
        ([{"choices": ["x", "y"], "answer": 1}], "--column correct_index=answer"),
        ([{"choices": ["x", "y"], "answer": "x", "correct_index": 1}], "disagree"),
        ([{"choices": ["x", "y"], "answer": ..., "correct_index": 2}], "counts from 0"),
        (
            [{"choices": ["x", "y"], "answer": "B"}, {"choices": ["B", "A"], "answer": "A"}],
            "line 2: answer 'A'",
        ),
        ([{"image": "img\tc.png"}], "write a backslash as"),
        ([{"id": "a\nb"}], "line break"),
    ],
)
def test_doubtful_rows_are_refused(refusal, changes, cause):
    assert cause in refusal("t.jsonl", jsonl(*changes))


def test_made_up_ids_follow_the_question_not_its_place_or_answer(read):
    def ids(*changes):
        return {(task.question, widths(task)[0]): task.id for task in read("t.jsonl", jsonl(*changes)).tasks}

    before = ids({}, {"question": "R?"}, {"image": "b.png"})
    after = ids({"question": "new"}, {"image": "b.png", "answer": "9"}, {"question": "R?"}, {})
    assert len(set(before.values())) == 3
    assert before.items() < after.items()


def test_duplicates_keep_their_ids_when_swapped_and_are_reported(read):
    one, other = (read("t.jsonl", jsonl(*({"answer": a} for a in order))) for order in ("xy", "yx"))
    assert {task.answer: task.id for task in one.tasks} == {task.answer: task.id for task in other.tasks}
    assert len({task.id for task in one.tasks}) == 2
    assert "line 1, line 2: another task has the same question and images, but the" in one.warnings[0]


def test_what_is_probably_a_mistake_is_warned_of(read):
    rows = jsonl({"lower": 5, "upper": 6}, {"question": "R?", "lower": 3, "uper": 5})
    warnings = "\n".join(read("t.jsonl", rows).warnings)
    assert "columns not used: uper" in warnings
    assert "line 1: the answer lies outside its own range" in warnings
    assert "line 2: the range has only one end" in warnings


def test_a_name_may_start_with_a_tilde(folder, blobs, monkeypatch):
    (folder / "~$old.jsonl").write_text(jsonl({}))
    monkeypatch.chdir(folder)
    assert len(read_tasks("~$old.jsonl", blobs).tasks) == 1
    with pytest.raises(InputError, match="does not exist"):
        read_tasks("~$old.xlsx#Final", blobs)


def test_jsonl_loads_no_heavy_library(folder):
    (folder / "t.jsonl").write_text(jsonl({}))
    script = (
        "import sys; from vialscope.cli.app import main\n"
        "try: main(['tasks', 'check', sys.argv[1]])\n"
        "finally: print({'pandas', 'pyarrow', 'openpyxl', 'huggingface_hub', 'litellm'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script, folder / "t.jsonl"], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, "set()")


def test_own_columns_readings_and_evidence_are_kept_from_the_model(read):
    row = {"readings": "Lane 2 is dark.", "evidence": [[1, 2, 9, 9], [5, 5, 20, 20]], "Lab site": "north"}
    (task,) = read("t.jsonl", jsonl(row | {"meta": {"plate": 7}, "blank": ""})).tasks
    assert (task.readings, task.evidence) == ("Lane 2 is dark.", ((1, 2, 9, 9), (5, 5, 20, 20)))
    assert task.extra_columns == {"Lab site": "north", "meta.plate": "7"}
    assert read("again.jsonl", task_line(task)).tasks == [task]
    (plain,) = read("t.jsonl", jsonl({})).tasks
    assert (task.id, task.without_answer()) == (plain.id, plain.without_answer())
