import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_task, add_attempt
from vialscope.records import Step
from vialscope.store.folder import open_run


@pytest.mark.parametrize("record", ["'{'", "CAST(x'7bff7d' AS TEXT)"], ids=["not JSON", "not UTF-8"])
def test_a_damaged_step_is_named(tmp_path, record):
    with open_run(tmp_path, "create") as store:
        add_attempt(store, a_task(), "4", steps=[Step(kind="user"), Step(kind="reply")])
        store.query(f"UPDATE steps SET record = {record} WHERE id = 2")
    assert "are damaged" in vialscope("show", tmp_path, "a1", expect=2).err
