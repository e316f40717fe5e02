"""Which of a set's tasks an experiment asks."""

from collections.abc import Sequence

from vialscope.harness.planning.experiment import Experiment
from vialscope.records import Task
from vialscope.tasks.selection import matching_tasks


def select_tasks(tasks: Sequence[Task], experiment: Experiment) -> list[Task]:
    return matching_tasks(tasks, experiment.task_ids, experiment.domains)[: experiment.limit]
