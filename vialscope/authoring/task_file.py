"""A task as a line of a tasks.jsonl."""

import json
from typing import Any

from vialscope.records import Task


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
        "answer": json.loads(task.answer) if task.kind == "box" else task.answer,
        "kind": task.kind,
        "choices": task.choices or None,
        "lower": _plain(task.lower),
        "upper": _plain(task.upper),
        "domain": task.domain,
        "category": task.category,
        "source": task.source,
        "tags": task.tags or None,
    }
    line = json.dumps({key: value for key, value in record.items() if value is not None}, ensure_ascii=False)
    # Escaped, so that neither a terminal nor a line-splitter acts on them.
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)


def _plain(bound: float | None) -> float | None:
    return int(bound) if bound is not None and bound.is_integer() and abs(bound) < 1e15 else bound
