"""A run goes on only with the tasks that it has, however their file names or saves them."""

import json

import pytest
from PIL import Image

from tests.support.study import write_tasks
from vialscope.store.folder import open_run


@pytest.fixture
def rows(study, provider):
    """Three tasks with no ids, each answered once."""
    write_tasks(study.tasks.parent, count=3)
    rows = [json.loads(line) | {"id": None} for line in study.tasks.read_text().splitlines()]
    run(study, rows)
    return rows


def run(study, rows, *flags, expect=0):
    study.tasks.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return study.run("-a", "direct", "--judge", "rules", *flags, expect=expect)


def test_an_edited_or_removed_task_is_refused_even_if_it_is_not_selected(study, rows, provider):
    asked = len(provider.requests)
    refusal = run(
        study, [rows[0], rows[1] | {"question": "What is its red value?"}], "--limit", 1, expect=2
    ).err
    assert 'question was "What is the red value?", and is now "What is its red value?"' in refusal
    assert refusal.count("is no longer in tasks.jsonl") == 1
    study.tasks = study.tasks.with_name("renamed.jsonl")
    assert "is no longer in renamed.jsonl" in run(study, rows[:2], expect=2).err
    assert (len(provider.requests), len(study.attempts())) == (asked, 3)


def test_the_same_pixels_and_new_columns_cost_nothing(study, rows, provider):
    asked = len(provider.requests)
    for path in study.tasks.parent.glob("*.png"):
        Image.open(path).copy().save(path, "TIFF")
    run(study, [row | {"site": "north", "readings": "Red."} for row in rows[::-1]], "--domain", "odd")
    assert (len(provider.requests), len(study.attempts())) == (asked, 3)
    with open_run(study.folder) as store:
        kept = [(task.extra_columns, task.readings, task.images[0].suffix) for task in store.tasks().values()]
    assert kept == [({"site": "north"}, "Red.", ".png")] * 3


def test_tasks_can_be_added_to_the_file_or_from_another(study, rows):
    rows.append(rows[0] | {"question": "What is the green value?"})
    run(study, rows)
    first, study.tasks = study.tasks, study.tasks.with_name("more.jsonl")
    run(study, [rows[0] | {"question": "Name this colour."}])
    study.tasks = first
    run(study, rows)
    assert len(study.attempts()) == 5


def test_any_accepted_answer_is_right(study, provider):
    write_tasks(study.tasks.parent, count=2, answer=["one hundred and one", "101"])
    study.run("-a", "direct", "--judge", "rules")
    assert study.outcomes() == [("answered", False), ("answered", True)]
