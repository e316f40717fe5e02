import pytest

from vialscope.grader.consensus import majority
from vialscope.records import Question


def question(kind="open", text="What is it?", **fields):
    return Question(text=text, images=(), kind=kind, **fields)


@pytest.mark.parametrize(
    ("asked", "candidates", "winners"),
    [
        (question("choice", choices=("rust", "blight")), ["A", "A", "B", "blight", "(b)"], [2, 3, 4]),
        (question("choice", choices=("rust", "blight")), ["unsure", "unsure", "B"], [2]),
        (question("count"), ["11", "11", "12", "twelve", "12 cells"], [2, 3, 4]),
        (question("count"), [None, None, None, "4"], [3]),
        (question("count"), ["5", "4", "4", "5"], [0, 3]),
        (question("count"), [None, "many"], []),
        (question(), ["7", "7", "1,200", "1200", "1.2e3"], [2, 3, 4]),
        (question(), ["3 kb", "3 kb", "4.0 kb", "four", "4 kb"], [2, 3, 4]),
        (question(), ["C", "C", "A, B", "B and A", "b, a"], [2, 3, 4]),
        (question(), ["5", "5 mM", "5 µM", "9", "9", "9"], [3, 4, 5]),
        (question(), ["49.9", "50", "50.1", "3", "3"], [3, 4]),
        (question(text="Rank the lanes."), ["A, B", "B, A", "B, A"], [1, 2]),
        (
            question("box"),
            ["[50,50,60,60]", "[50,50,60,60]", "[0,0,9,10]", "[0,0,10,10]", "[0,0,11,10]"],
            [3, 2, 4],
        ),
        (question("box"), ["none", "[0,0,5,5]", "[7,7,9,9]"], [1]),
    ],
)
async def test_answers_that_mean_the_same_count_together(asked, candidates, winners):
    assert await majority(asked, candidates, None) == winners


async def test_the_judge_is_asked_only_what_the_rules_leave_open():
    asked = []

    async def judge(task, candidate):
        asked.append((task.answer, candidate))
        return {task.answer, candidate} <= {"erythrocyte", "red blood cell", "RBC"}

    names = ["platelet", "Platelet", "erythrocyte", "red blood cell", "RBC"]
    assert await majority(question(), names, judge) == [2, 3, 4]
    assert len(asked) == 5
    asked.clear()
    assert await majority(question(), ["RBC", "platelet", "platelet"], judge) == [1, 2]
    assert await majority(question(), ["1", "2 kb", "3 bp"], judge) == [0]
    assert await majority(question(), ["1 band", "2 band"], judge) == [0]
    assert asked == []


@pytest.mark.parametrize(
    "same", [("16S rRNA", "16S ribosomal RNA"), ("4 kb", "4 kb band"), ("120", "one hundred twenty")]
)
async def test_an_answer_that_only_starts_with_a_number_goes_to_the_judge(same):
    async def judge(task, candidate):
        return (task.answer, candidate) == same

    assert await majority(question(), ["7", *same], judge) == [1, 2]
