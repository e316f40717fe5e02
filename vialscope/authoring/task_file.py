"""A task as a line of a tasks.jsonl."""

import json
import re
from typing import Any

from vialscope.records import Task
from vialscope.tabular.rows import column_key
from vialscope.tasks.columns import FIELDS
from vialscope.tasks.decimal_commas import numbers_in


def task_line(task: Task) -> str:
    """Reads back as the same task. A file with several pages is named once."""
    names: list[str] = []
    for before, image in zip((None, *task.images), task.images, strict=False):
        continues = before and image.page and (before.name, before.page) == (image.name, image.page - 1)
        if not continues:
            names.append(image.name)
    record: dict[str, Any] = {
        "id": task.id,
        "images": names,
        "question": task.question,
        "answer": _answer(task),
        "kind": task.kind,
        "choices": task.choices or None,
        "lower": _plain(task.lower),
        "upper": _plain(task.upper),
        "domain": task.domain,
        "category": task.category,
        "source": task.source,
        "tags": task.tags or None,
        "readings": task.readings,
        "evidence": task.evidence or None,
    }
    field_names = {name for names in FIELDS.values() for name in names}
    record |= {
        name: value for name, value in task.extra_columns.items() if column_key(name) not in field_names
    }
    line = json.dumps({key: value for key, value in record.items() if value is not None}, ensure_ascii=False)
    # Escaped, so that neither a terminal nor a line-splitter acts on them.
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)


def _answer(task: Task) -> Any:
    if task.kind == "box":
        return json.loads(task.answer)
    # Only in a list is a bar, a decimal comma or a quoted list taken as it stands.
    is_special = re.search(r"""\||^[\[({].*['"‘“]""", task.answer) or "," in "".join(numbers_in(task.answer))
    in_a_list = task.kind == "open" and (task.other_answers or is_special)
    return task.accepted_answers if in_a_list else task.answer


def _plain(bound: float | None) -> float | None:
    return int(bound) if bound is not None and bound.is_integer() and abs(bound) < 1e15 else bound
