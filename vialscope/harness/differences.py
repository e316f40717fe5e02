"""How two sets of settings differ, in words short enough for a list."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_MOST_LISTED = 20


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str, str]]:
    """Each setting's name, with its two values."""
    for key in {**old, **new}:
        before, after = old.get(key, ...), new.get(key, ...)  # a parameter of None is "send none"
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{prefix}{key}.")
        elif before != after:
            yield f"{prefix}{key}", short_value(before), short_value(after)


def short_value(value: Any) -> str:
    text = "unset" if value is ... else "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else f"{text[:117]}..."


def indented_list(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return [f"  {line}" for line in (*lines[:_MOST_LISTED], *more)]
