import pytest

from tests.support.task_files import jsonl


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
