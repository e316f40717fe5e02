"""A run of format 1 goes on with what it stored, though the same row is now read in another way."""

import pytest

from tests.support.task_files import jsonl, table
from vialscope.errors import InputError
from vialscope.tasks.format_1_matching import with_digests
from vialscope.tasks.identity import compare_tasks
from vialscope.tasks.reading import read_tasks

DICTIONARY = ("{'A': 'root'", "'B': 'leaf'}")
# A row, and what the first release made of it.
ROWS = [
    ({}, {}),
    ({"id": "x", "answer": "0,4"}, {"id": "x", "answer": "0,4"}),
    ({"answer": "['a', 'b']"}, {"answer": "['a', 'b']"}),
    ({"answer": "2-Sep"}, {"answer": "2-Sep"}),
    ({"options": ", ".join(DICTIONARY), "answer": "B"}, {"choices": DICTIONARY, "answer": DICTIONARY[1]}),
    ({"options": "A. x|B. y", "answer": "B"}, {"choices": ("A. x", "B. y"), "answer": "B. y"}),
    ({"distractors": "None of these|5"}, {"choices": ("None of these", "4", "5")}),
    ({"distractors": "None of these|5|5"}, {"choices": ("None of these", "4", "5")}),
]


@pytest.fixture
def stored_as(read):
    def make(fields):
        (task,) = read("plain.jsonl", jsonl({})).tasks
        kind = "choice" if "choices" in fields else "open"
        images = [image.replace(digest=None) for image in task.images]
        return task.replace(**{"id": "task-0123456789ab", "images": images, "kind": kind} | fields)

    return make


@pytest.fixture
def changes(folder, blobs):
    def compare(stored, row):
        (folder / "t.csv").write_text(table(row))
        current = read_tasks(str(folder / "t.csv"), blobs, stored=[stored]).tasks
        found = compare_tasks(with_digests([stored], blobs, current, blobs), current)
        return [(one.change, one.current == stored) for one in found]

    return compare


@pytest.mark.parametrize(("row", "fields"), ROWS)
def test_the_same_row_gives_the_stored_task_and_an_edited_one_does_not(stored_as, changes, row, fields):
    assert changes(stored_as(fields), row) == [("unchanged", True)]
    edited = row | {"answer": "A" if "options" in row else "9"}
    assert changes(stored_as(fields), edited)[0][0] in ("reference", "question")


@pytest.mark.parametrize("edit", [{"answer": "1-Mar"}, {"lower": 1, "upper": 3}, {"domain": "genes"}])
def test_a_fault_in_an_edited_row_stands(stored_as, changes, edit):
    with pytest.raises(InputError, match="is a date"):
        changes(stored_as({"answer": "2-Sep"}), {"answer": "2-Sep"} | edit)


def test_a_row_is_recognised_though_a_column_of_the_user_s_is_now_a_field(stored_as, changes):
    stored = stored_as({"choices": ("Rye", "Oat"), "answer": "Oat"})
    row = {"options": "Rye|Oat", "answer": "oat", "evidence": "seen by eye"}
    assert changes(stored, row) == [("unchanged", True)]


@pytest.mark.parametrize("header", ["Possible answers", "Answer choices"])
@pytest.mark.parametrize("run_format", [1, 2])
def test_a_run_that_left_the_options_unread_goes_on_without_them(
    stored_as, read, folder, blobs, header, run_format
):
    row = {header: "A) left  B) right", "answer": "B"}
    (stored,) = read("t.csv", table(row), choices="").tasks
    if run_format == 1:
        stored = stored_as({"answer": "B"})
    for _ in range(2):
        found = read_tasks(str(folder / "t.csv"), blobs, stored=[stored])
        assert compare_tasks([stored], found.tasks)[0].change == "unchanged"
        assert any("goes on with it as stored" in warning for warning in found.warnings)
        (stored,) = found.tasks


def test_an_image_that_would_now_be_shown_differently_has_changed(stored_as, read, blobs):
    old = stored_as({})
    current, other = read("t.jsonl", jsonl({}, {"image": "b.png"})).tasks
    stretched = old.replace(images=[old.images[0].replace(rendered=other.images[0].rendered)])
    for stored, change in ((old, "unchanged"), (stretched, "question")):
        assert compare_tasks(with_digests([stored], blobs, [current], blobs), [current])[0].change == change
