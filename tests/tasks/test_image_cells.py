import os

import numpy as np
import pytest
import tifffile

from tests.support.task_files import jsonl, widths
from vialscope.authoring.task_file import task_line
from vialscope.tasks import image_cells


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
