import pytest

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
