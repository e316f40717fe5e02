import base64
import json
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest

from tests.support.hub import parquet_bytes, vials_row
from tests.support.task_files import widths


@pytest.fixture
def struct(png):
    return lambda width: {"bytes": png(width), "path": None}


@pytest.fixture
def encoded(png):
    return lambda width: base64.b64encode(png(width)).decode()


@pytest.mark.parametrize(("blank", "lower", "upper"), [(float("nan"), 48.0, 52.0), ("nan", "48", "52")])
def test_vials(read, png, blank, lower, upper):
    images = {"one.PNG": png(50), "two.jpeg": png(51, kind="WEBP")}
    rows = [
        vials_row("u1", "Is A &gt; B?", "A &gt; B", images, tags=["western"], lower=blank, upper=blank),
        vials_row("u2", "How many?", "50", {"x.png": png(52)}, lower=lower, upper=upper),
        vials_row("u3", "Which?", "NA", {"x.png": png(52)}) | {"metadata": None, "answer": "&lt;1"},
    ]
    found = read("test.parquet", parquet_bytes(rows))
    one, two, three = found.tasks
    assert (found.dataset, found.warnings) == ("VIALS", [])
    assert (one.id, one.question, one.answer, one.domain) == ("u1", "Is A > B?", "A > B", "Blotting")
    assert [(image.name, image.suffix) for image in one.images] == [
        ("one.PNG", ".png"),
        ("two.jpeg", ".webp"),
    ]
    assert (one.tags, one.lower, two.lower, two.upper, three.answer) == (("western",), None, 48, 52, "<1")


def test_vials_file_names_that_are_no_list_are_a_fault(refusal):
    row = {"images": "a.png", "question": "Q?", "answer": "4", "metadata": {"image_filenames": {"path": "x"}}}
    assert "line 1: image_filenames is an object" in refusal("t.jsonl", json.dumps(row))


def test_entities_are_unescaped_for_vials_alone(read, struct):
    rows = [{"image": struct(50), "question": "What is &gt; in HTML?", "answer": "&gt;"}]
    assert read("t.parquet", parquet_bytes(rows)).tasks[0].answer == "&gt;"


def test_vlmevalkit(read, encoded):
    lines = [
        ["index", "image", "question", "hint", "A", "B", "C", "answer", "category"],
        ["0", "1", "Host?", "A leaf.", "None", "", "Oat", "C", "plants"],
        ["1", encoded(50), "Panel?", "", "B", "A", "", "A", "figures"],
        ["2", str([encoded(51), encoded(52)]), "How many?", "", "", "", "", "007", "figures"],
    ]
    one, two, three = read("t.tsv", "".join("\t".join(line) + "\n" for line in lines)).tasks
    assert (one.id, one.question, one.choices, one.answer) == (
        "0",
        "Hint: A leaf.\nHost?",
        ("None", "Oat"),
        "Oat",
    )
    assert (two.answer, two.category, three.kind, three.answer) == ("B", "figures", "open", "007")
    assert [widths(task) for task in (one, two, three)] == [[50], [50], [51, 52]]


def test_hle(read, encoded):
    row = {
        "id": "h1",
        "question": "Q?",
        "answer": "D",
        "answer_type": "multipleChoice",
        "category": "Biology",
    }
    rows = [row | {"image": f"data:image/jpeg;base64,{encoded(50)}"}, row | {"id": "h2", "image": ""}]
    found = read("t.parquet", parquet_bytes(rows))
    (task,) = found.tasks
    assert (task.answer, task.domain, task.images[0].rendered.mime) == ("D", "Biology", "image/png")
    assert found.warnings == ["row 2: left out, as a question with no image"]


def test_mmmu(read, refusal, struct):
    row = {"id": "m1", "question": "<image 1>?", "question_type": "multiple-choice", "subfield": "Genetics"}
    row |= {"image_2": struct(51), "image_1": struct(50), "image_3": None}
    rows = [
        row | {"options": "['1,000', \"it's B\", 'A']", "answer": "A"},
        row | {"id": "m2", "options": "[]", "answer": "1.50", "question_type": "open"},
    ]
    one, two = read("t.parquet", parquet_bytes(rows)).tasks
    assert (one.choices, one.answer, one.domain) == (("1,000", "it's B", "A"), "1,000", "Genetics")
    assert (widths(one), two.kind, two.answer) == ([50, 51], "open", "1.50")
    assert "withheld" in refusal("t.parquet", parquet_bytes([rows[1] | {"answer": "?"}]))


def test_microvqa(read, struct):
    row = {"question": "Q?", "choices": ["x", "y"], "correct_index": 0, "task": 2}
    (task,) = read("t.parquet", parquet_bytes([row | {"images_list": [struct(50), struct(51)]}])).tasks
    assert (task.answer, task.category, widths(task)) == ("x", "2", [50, 51])


def test_figqa_options_are_shuffled_evenly_and_stably(read, struct):
    row = {"figure": struct(50), "ideal": "right", "distractors": ["x", "y", "z"]}
    rows = [row | {"id": str(n), "question": f"Q{n}?"} for n in range(200)]
    tasks = read("t.parquet", parquet_bytes(rows)).tasks
    positions = Counter(task.choices.index(task.answer) for task in tasks)
    assert {task.answer for task in tasks} == {"right"}
    assert all(30 < positions[position] < 70 for position in range(4))
    assert read("t.parquet", parquet_bytes(rows[:-9:-1])).tasks == tasks[:-9:-1]


def test_pathvqa_has_no_ids(read, struct):
    rows = [{"image": struct(width), "question": "Is it?", "answer": "yes"} for width in (50, 51)]
    assert len({task.id for task in read("t.parquet", parquet_bytes(rows)).tasks}) == 2


def test_class_labels_are_read_as_their_names(read, struct):
    features = {"answer": {"_type": "ClassLabel", "names": ["no", "yes"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    rows = [{"image": struct(50), "question": "Is it?", "answer": 1}]
    assert read("t.parquet", parquet_bytes(rows, metadata)).tasks[0].answer == "yes"


def test_parquet_numbers(read, folder):
    columns = {"image": ["a.png"], "question": ["Q?"], "answer": [4.0], "upper": [1234.0]}
    table = pyarrow.table(columns | {"lower": pyarrow.array([0.1], pyarrow.float32())})
    pyarrow.parquet.write_table(table, folder / "t.parquet")
    (task,) = read("t.parquet").tasks
    assert (task.answer, task.lower, task.upper) == ("4", 0.1, 1234)


@pytest.mark.parametrize(
    "choices",
    [
        pyarrow.array([[0.1, 0.2]], pyarrow.list_(pyarrow.float32())),
        pyarrow.array([[("A", "0.1"), ("B", "0.2")]], pyarrow.map_(pyarrow.string(), pyarrow.string())),
    ],
    ids=["floats", "map"],
)
def test_options_nested_in_parquet_are_read_as_written(read, folder, choices):
    table = pyarrow.table({"image": ["a.png"], "question": ["Q?"], "answer": ["B"], "choices": choices})
    pyarrow.parquet.write_table(table, folder / "t.parquet")
    (task,) = read("t.parquet").tasks
    assert (task.choices, task.answer) == (("0.1", "0.2"), "0.2")
