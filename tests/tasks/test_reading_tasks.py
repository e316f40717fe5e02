import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile

from tests.support.task_files import jsonl, widths
from vialscope.authoring.task_file import task_line
from vialscope.errors import InputError
from vialscope.tasks import image_cells
from vialscope.tasks.columns import parse_columns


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


def test_a_shared_image_is_decoded_once(read, monkeypatch):
    decoded, real = [], image_cells.store_pages
    monkeypatch.setattr(image_cells, "store_pages", lambda *a, **k: decoded.append(1) or real(*a, **k))
    rows = jsonl(*({"question": str(n), "image": ["a.png", "./a.png", "A.PNG"][n % 3]} for n in range(30)))
    assert (len(read("t.jsonl", rows).tasks), len(decoded)) == (30, 1)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("img\\c.png", [42]),
        (".\\IMG\\C.PNG", [42]),
        ('"C:\\Users\\me\\set\\img\\c.png"', [42]),
        ("/home/other/set/img/c.png", [42]),
        ("b.png; a.png", [41, 40]),
        ("b.png,a.png", [41, 40]),
        ("['b.png', 'img/c.png']", [41, 42]),
        ("x, y.png", [43]),
        ("caf\u00e9.png", [44]),
    ],
)
def test_paths_as_people_write_them(read, folder, png, written, expected):
    (folder / "x, y.png").write_bytes(png(43))
    (folder / "cafe\u0301.png").write_bytes(png(44))
    assert widths(read("t.jsonl", jsonl({"image": written})).tasks[0]) == expected


def test_two_foreign_paths_never_become_one_file(refusal):
    rows = jsonl({"image": "C:\\sick\\a.png"}, {"image": "C:\\well\\a.png"})
    assert "would both be 'a.png'" in refusal("t.jsonl", rows)


def test_no_full_path_is_kept(read, folder):
    found = read("t.jsonl", jsonl({"image": str(folder / "img/c.png")}))
    assert found.tasks[0].images[0].name == "c.png"


def test_a_wrongly_named_file_gets_its_true_suffix(read, folder, png):
    (folder / "really.tif").write_bytes(png(kind="JPEG"))
    (image,) = read("t.jsonl", jsonl({"image": "really.tif"})).tasks[0].images
    assert (image.suffix, image.rendered.mime) == (".jpg", "image/jpeg")


def test_files_that_would_hang_or_fill_memory_are_refused(refusal, folder):
    os.mkfifo(folder / "pipe.png")
    with (folder / "huge.tif").open("wb") as file:
        file.truncate(3 * 10**9)
    message = refusal("t.jsonl", jsonl({"image": "pipe.png"}, {"image": "huge.tif"}))
    assert "line 1: image 'pipe.png'" in message
    assert "3.0 GB, over the limit of 2 GB" in message


def test_pages_are_all_shown_unless_some_are_chosen(read, refusal, folder):
    tifffile.imwrite(folder / "z.tif", np.arange(150, dtype=np.uint16).reshape(5, 5, 6))
    found = read("t.jsonl", jsonl({"image": "z.tif"}, {"image": "z.tif#2-3"}, {"image": "z.tif#5"}))
    assert [[image.page for image in task.images] for task in found.tasks] == [[1, 2, 3, 4, 5], [2, 3], [5]]
    assert [warning.partition(",")[0] for warning in found.warnings] == [
        "line 1: an image file has several pages"
    ]
    assert read("again.jsonl", "\n".join(map(task_line, found.tasks))).tasks == found.tasks
    assert "numbered 1 to 5" in refusal("t.jsonl", jsonl({"image": "z.tif#6"}))


def test_what_is_probably_a_mistake_is_warned_of(read):
    rows = jsonl({"lower": 5, "upper": 6}, {"question": "R?", "lower": 3, "uper": 5})
    warnings = "\n".join(read("t.jsonl", rows).warnings)
    assert "columns not used: uper" in warnings
    assert "line 1: the answer lies outside its own range" in warnings
    assert "line 2: the range has only one end" in warnings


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


@pytest.mark.parametrize("written", [[1, 2, 9, 9], "[[1, 2, 9, 9]]", "1, 2, 9, 9", "[1,2,9,9] | [1 2 9 9]"])
def test_evidence_as_people_write_it(read, written):
    assert set(read("t.jsonl", jsonl({"evidence": written})).tasks[0].evidence) == {(1, 2, 9, 9)}


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ([[1, 2, 90, 9]], "not inside its image"),
        ("see lane 2", "--column evidence="),
        ([[1, 2]], "four numbers"),
    ],
)
def test_bad_evidence(refusal, written, cause):
    assert cause in refusal("t.jsonl", jsonl({"evidence": written}))


@pytest.mark.parametrize(
    "images",
    [
        {"image_1": "a.png", "image_2": None, "image_3": "b.png"},
        {"images": ["a.png", "", "b.png"]},
        {"images": "a.png||b.png"},
        {"images": "['a.png', None, 'b.png']"},
    ],
)
def test_images_are_numbered_as_the_model_gets_them(read, refusal, images):
    row = images | {"image": ..., "question": "Is <image 3> darker than image 1?", "answer": "B"}
    (task,) = read("t.jsonl", jsonl(row | {"choices": ["<image 1>", "<image 3>"]})).tasks
    assert (task.question, widths(task)) == ("Is <image 2> darker than image 1?", [40, 41])
    assert (task.choices, task.answer) == (("<image 1>", "<image 2>"), "<image 2>")
    (task,) = read(
        "t.jsonl", jsonl(row | {"question": "In images 1 and 3, is <img 3> 3 times as dark?"})
    ).tasks
    assert task.question == "In images 1 and 2, is <img 2> 3 times as dark?"
    assert "image's cell is empty" in refusal("t.jsonl", jsonl(row | {"question": "What is <image 2>?"}))


def test_an_image_after_a_stack_is_numbered_after_its_pages(read, folder):
    tifffile.imwrite(folder / "z.tif", np.arange(150, dtype=np.uint16).reshape(5, 5, 6))
    (task,) = read("t.jsonl", jsonl({"image": ["z.tif", "a.png"], "question": "What is <image 2>?"})).tasks
    assert task.question == "What is <image 6>?"


@pytest.mark.parametrize(("written", "start"), [("IMG/{}.png", "../"), ("{}.png", "../img/")])
def test_one_message_names_the_folder_from_which_the_paths_work(read, refusal, folder, png, written, start):
    (folder / "data").mkdir()
    (folder / "img/d.png").write_bytes(png())
    rows = [{"image": written.format(name)} for name in "cd"]
    _, fault = refusal("data/test.jsonl", jsonl(*rows)).splitlines()
    assert f"is from {(folder / 'data' / start).resolve()}; " in fault
    assert fault.endswith(f"start each path with {start}")
    assert len(read("data/test.jsonl", jsonl(*({"image": start + row["image"]} for row in rows))).tasks) == 2


def test_a_folder_s_table_may_give_paths_from_that_folder(read, folder):
    (folder / "data").mkdir()
    (folder / "data/test.jsonl").write_text(jsonl({"image": "img/c.png"}))
    assert widths(read(".").tasks[0]) == [42]
