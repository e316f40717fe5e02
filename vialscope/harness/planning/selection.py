"""Which of a set's tasks an experiment asks."""

from collections.abc import Sequence

from vialscope.errors import InputError
from vialscope.harness.planning.experiment import Experiment
from vialscope.records import Task


def select_tasks(tasks: Sequence[Task], experiment: Experiment) -> list[Task]:
    chosen = list(tasks)
    if experiment.task_ids:
        if unknown := set(experiment.task_ids) - {task.id for task in tasks}:
            examples = ", ".join(task.id for task in tasks[:3])
            raise InputError(f"there is no task {', '.join(sorted(unknown))}; the ids begin {examples}")
        wanted_ids = set(experiment.task_ids)
        chosen = [task for task in chosen if task.id in wanted_ids]
    if experiment.domains:
        present = {_folded(task.domain): task.domain for task in tasks if task.domain}
        if absent := [domain for domain in experiment.domains if _folded(domain) not in present]:
            known = ", ".join(sorted(present.values())) or "none"
            raise InputError(f"no task has the domain {', '.join(absent)}; the domains are: {known}")
        wanted_domains = set(map(_folded, experiment.domains))
        chosen = [task for task in chosen if _folded(task.domain or "") in wanted_domains]
    if not chosen:
        raise InputError("no task is left: none of those ids is in those domains")
    return chosen[: experiment.limit]


def _folded(domain: str) -> str:
    return " ".join(domain.casefold().replace("_", " ").replace("-", " ").split())
