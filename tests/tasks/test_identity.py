import pytest
from PIL import Image

from tests.support.task_files import jsonl
from vialscope.tasks.identity import compare_tasks

COUNT = {"question": "How many colonys are there?"}
COLOUR = {"question": "What colour is the agar?", "answer": "red"}
OTHER = COUNT | {"image": "b.png"}


@pytest.fixture
def changes(read):
    def compare(before, after):
        stored, current = (read("t.jsonl", jsonl(*rows)).tasks for rows in (before, after))
        found = compare_tasks(stored, current)
        assert all(one.current.id == one.stored.id for one in found if one.current and one.stored)
        return [(one.change, one.stored and stored.index(one.stored)) for one in found]

    return compare


@pytest.mark.parametrize("given_id", [{}, {"id": "x"}])
@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ({"site": "north", "readings": "Four.", "evidence": [1, 1, 5, 5]}, "unchanged"),
        ({"domain": "plates"}, "details"),
        ({"answer": "5"}, "reference"),
        ({"answer": ["4", "four"]}, "reference"),
        ({"lower": 3, "upper": 5}, "reference"),
        ({"question": "How many colonies are there?", "answer": "5"}, "question"),
        ({"choices": ["4", "5"]}, "question"),
    ],
)
def test_an_edit_is_traced_to_its_task_with_or_without_an_id(changes, given_id, edit, change):
    found = changes([COUNT | given_id, COLOUR, OTHER], [OTHER, COLOUR, COUNT | given_id | edit])
    assert found == [("unchanged", 2), ("unchanged", 1), (change, 0)]


def test_another_question_is_new_and_a_missing_one_is_gone(changes):
    assert changes([COUNT, OTHER], [OTHER, COLOUR]) == [("unchanged", 1), ("new", None), ("gone", 0)]
    assert changes([COUNT | {"id": "x"}], [COUNT | {"id": "y"}]) == [("new", None), ("gone", 0)]


def test_of_two_duplicates_only_the_edited_one_has_changed(changes):
    found = changes([{"answer": "b"}, {"answer": "c"}], [{"answer": "z"}, {"answer": "c"}])
    assert found == [("reference", 0), ("unchanged", 1)]


def test_the_same_pixels_are_the_same_task_and_other_pixels_an_edit(read, folder):
    rows = jsonl({"distractors": list("abcdefg")})
    (before,) = read("t.jsonl", rows).tasks
    Image.open(folder / "a.png").copy().save(folder / "a.png", "TIFF")
    (saved_again,) = read("t.jsonl").tasks
    assert (saved_again.id, saved_again.choices) == (before.id, before.choices)
    assert compare_tasks([before], [saved_again])[0].change == "unchanged"
    Image.new("RGB", (40, 30)).save(folder / "a.png")
    (found,) = compare_tasks([before], read("t.jsonl").tasks)
    assert (found.change, found.fields[0]) == ("question", "images")


def test_a_new_task_never_takes_the_id_of_an_edited_one(read):
    first, edited = read("t.jsonl", jsonl(COUNT, {"question": "How many colonies are there?"})).tasks
    added, kept = compare_tasks([edited.replace(id=first.id)], [first, edited])
    assert (kept.change, kept.current.id) == ("unchanged", first.id)
    assert (added.change, added.current.id) == ("new", f"{first.id}-2")
