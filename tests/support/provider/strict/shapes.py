"""Holding a request against an SDK's types, and a JSON schema against a provider's subset."""

import functools
import types
import typing
from collections import abc

import typing_extensions

from tests.support.provider.wire import RejectedError

_hints = functools.cache(typing_extensions.get_type_hints)


def misfit(value, expected, path=""):
    """The path of the first unknown key or wrong value, if there is one.

    Missing keys and nulls pass, since the SDKs ask for more than their servers do.
    """
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if value is None:
        return None
    if origin in (typing.Union, types.UnionType):
        found = [misfit(value, option, path) for option in arguments]
        return max(found, key=_depth) if all(found) else None
    if typing_extensions.is_typeddict(expected):
        return _misfit_of_fields(value, _hints(expected), path) if isinstance(value, dict) else path
    if origin is typing.Literal:
        return None if value in arguments else path
    if origin in (list, abc.Iterable, abc.Sequence):
        if not isinstance(value, list):
            return path
        return _first(misfit(item, arguments[0], f"{path}.{index}") for index, item in enumerate(value))
    plain = {str: str, bool: bool, int: int, float: int | float, dict: dict, type(None): type(None)}
    return None if isinstance(value, plain.get(origin or expected, object)) else path


def _misfit_of_fields(value, fields, path):
    keys = sorted(value, key=lambda key: key not in ("type", "role"))
    return _first(
        misfit(value[key], fields[key], f"{path}.{key}") if key in fields else f"{path}.{key}" for key in keys
    )


def _first(paths):
    return next(filter(None, paths), None)


def _depth(path):
    return path.count("."), not path.endswith((".type", ".role"))


def subschemas(schema):
    yield schema
    nested = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    nested += [*schema.get("anyOf", ()), *schema.get("allOf", ())]
    for each in [*nested, schema.get("items")]:
        if isinstance(each, dict):
            yield from subschemas(each)


def require_closed_schema(schema, *, unsupported, all_required):
    if schema.get("type") != "object":
        raise RejectedError("Invalid schema: its root must have the type 'object'.")
    for each in subschemas(schema):
        if refused := unsupported & each.keys():
            raise RejectedError(f"Invalid schema: '{min(refused)}' is not supported.")
        if each.get("type") != "object":
            continue
        if each.get("additionalProperties") is not False:
            raise RejectedError("Invalid schema: 'additionalProperties' must be supplied and be false.")
        if all_required and set(each.get("required", ())) != set(each.get("properties", ())):
            raise RejectedError("Invalid schema: 'required' must include every key in properties.")
