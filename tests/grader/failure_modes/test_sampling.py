from collections import Counter

from tests.support.grading import a_task, add_attempt
from vialscope.grader.failure_modes.sampling import attempts_to_label
from vialscope.grader.failure_modes.schemes import PLANTMICRO
from vialscope.store.folder import open_run
from vialscope.store.results import load_run


def test_the_plantmicro_sample_is_25_of_each_category_and_holds_as_the_run_grows(tmp_path):
    def add(store, category, numbers):
        for number in numbers:
            add_attempt(store, a_task(id=f"{category}{number}", category=category), None)

    with open_run(tmp_path / "run", "create") as store:
        add(store, "host", range(40))
        add(store, "stain", range(3))
        sample = {
            attempt.id: attempt.task_id for attempt in attempts_to_label(load_run(store), PLANTMICRO, ())
        }
        assert Counter(task_id[0] for task_id in sample.values()) == {"h": 25, "s": 3}
        assert {f"host{number}" for number in range(25)} - set(sample.values())
        add(store, "host", range(40, 60))
        assert {
            attempt.id for attempt in attempts_to_label(load_run(store), PLANTMICRO, sample)
        } == sample.keys()
