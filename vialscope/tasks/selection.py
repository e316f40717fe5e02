"""Picking tasks by id and domain, as `--task` and `--domain` do."""

import re
from collections.abc import Collection, Sequence

from vialscope.errors import InputError
from vialscope.records import Task


def matching_tasks(tasks: Sequence[Task], task_ids: Collection[str], domains: Collection[str]) -> list[Task]:
    chosen = list(tasks)
    if wanted_ids := set(task_ids):
        if unknown := wanted_ids - {task.id for task in tasks}:
            examples = ", ".join(task.id for task in tasks[:3])
            raise InputError(f"there is no task {', '.join(sorted(unknown))}; the ids begin {examples}")
        chosen = [task for task in chosen if task.id in wanted_ids]
    if domains:
        present = {_domain_key(task.domain): task.domain for task in tasks if task.domain}
        if absent := [domain for domain in domains if _domain_key(domain) not in present]:
            known = ", ".join(sorted(present.values())) or "none"
            raise InputError(f"no task has the domain {', '.join(absent)}; the domains are: {known}")
        wanted_domains = set(map(_domain_key, domains))
        chosen = [task for task in chosen if _domain_key(task.domain or "") in wanted_domains]
    if not chosen:
        raise InputError("no task is left: none of those ids is in those domains")
    return chosen


def _domain_key(domain: str) -> str:
    """A hyphen between words counts as a space, but the sign of `Gram-` or `CD4- cells` stays."""
    return " ".join(re.sub(r"_|(?<=\w)-(?=\w)| - ", " ", domain.casefold()).split())
