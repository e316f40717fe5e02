import pytest

from tests.support.task_files import jsonl
from vialscope.tasks.selection import matching_tasks

DOMAINS = ["Gram", "Gram-", "CD4 cells", "CD4- cells", "Cell counting"]


@pytest.mark.parametrize(
    ("typed", "meant"), [*((domain, domain) for domain in DOMAINS), ("cell-counting", "Cell counting")]
)
def test_a_domain_is_chosen_however_it_is_spelled_but_with_its_sign(read, typed, meant):
    tasks = read("t.jsonl", jsonl(*({"question": domain, "domain": domain} for domain in DOMAINS))).tasks
    assert [task.domain for task in matching_tasks(tasks, [], [typed])] == [meant]
