import pytest

from tests.support.task_files import jsonl
from vialscope.errors import InputError
from vialscope.tasks.columns import parse_columns


def test_columns_are_mapped(read, refusal):
    table = "Photo,The Prompt,Truth,kind\na.png,Q?,4,gel\n"
    assert "(its columns: Photo, The Prompt, Truth, kind)" in refusal("t.csv", table)
    columns = parse_columns(["image=photo", "Question=The Prompt", "answer=Truth", "domain=kind"])
    (task,) = read("t.csv", **columns).tasks
    assert (task.question, task.answer, task.domain, task.kind) == ("Q?", "4", "gel", "open")
    assert read("t.csv", **(columns | {"domain": "", "kind": ""})).tasks[0].domain is None
    assert "--column tags=Labels: t.csv has no such column" in refusal("t.csv", **columns, tags="Labels")


@pytest.mark.parametrize("pairs", [["question"], ["prompt=Q"], ["id=a", "id=b"]])
def test_bad_column_flags(pairs):
    with pytest.raises(InputError, match="--column"):
        parse_columns(pairs)


@pytest.mark.parametrize("header", ["Answer choices", "answerOptions"])
def test_other_names_for_the_options(read, header):
    (task,) = read("t.jsonl", jsonl({header: "A) left  B) right", "answer": "B"})).tasks
    assert (task.choices, task.answer) == (("left", "right"), "right")


def test_lettered_columns_come_before_another_name_for_the_options(read):
    row = {"answer_choices": "A, B", "A": "left", "B": "right", "answer": "B"}
    assert read("t.jsonl", jsonl(row)).tasks[0].choices == ("left", "right")


@pytest.mark.parametrize(
    ("header", "cell", "answer"),
    [
        ("Possible answers", "A) left  B) right", "B"),
        ("Possible answers", "Left, Right, Both sides", "right"),
        ("Possible answers", "left, right", "b"),
        ("Pick one", "(a) left (b) right", "b"),
        ("Pick one", ["left", "right"], "B"),
    ],
)
def test_options_in_an_unread_column_are_refused_with_the_flag(read, refusal, header, cell, answer):
    row = {header: cell, "answer": answer}
    assert f"add --column 'choices={header}'" in refusal("t.jsonl", jsonl(row))
    assert read("t.jsonl", choices=header).tasks[0].answer.lower() == "right"
    assert read("t.jsonl", choices="").tasks[0].answer == answer
    assert f"'choices={header}'" in refusal("t.jsonl", jsonl(row | {"kind": "choice"}))
    assert read("t.jsonl", jsonl(row | {"kind": "open"})).tasks[0].answer == answer


@pytest.mark.parametrize(
    "row",
    [
        {"notes": "patient 17, ask again", "answer": "B"},
        {"settings": "{'gain': 2}", "answer": "B"},
        {"bbox": [1, 2, 9, 9], "answer": "B"},
        {"synonyms": "EcoRI | Eco RI", "answer": "EcoRI"},
        {"answer_notes": "faint, but there", "answer": "yes"},
        {"answer_explanation": "Lane B has 3 bands, lane A has 2", "answer": "B"},
        {"answer_source": "Smith, 2020", "answer": "A"},
        {"acceptable_answers": ["3", "three"], "answer": "3"},
        {"alternative_answers": "yes, present", "answer": "yes"},
        {"rater_answers": [3, 4, 3], "answer": "3"},
        {"caption": "(A) Western blot of p53. (B) Quantification.", "answer": "B"},
        {"authors": ["Li", "Wu"], "answer": "A"},
    ],
)
def test_other_lists_are_no_options(read, row):
    assert read("t.jsonl", jsonl(row)).tasks[0].kind == "open"


@pytest.mark.parametrize("headers", [("Answer A", "Answer B"), ("opa", "opb"), ("ans_1", "ans_2")])
def test_options_in_several_unread_columns_are_refused(read, refusal, headers):
    row = dict(zip(headers, ("left", "right"), strict=True))
    assert "name the options' columns A, B" in refusal("t.jsonl", jsonl(row | {"answer": "B"}))
    assert read("t.jsonl", choices="").tasks[0].answer == "B"
    assert read("t.jsonl", jsonl(row | {"answer": "left"})).tasks[0].kind == "open"
