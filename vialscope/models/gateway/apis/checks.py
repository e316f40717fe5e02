"""What the readers of the three protocols share."""

from collections.abc import Collection
from typing import Any

from vialscope.models.gateway.traffic import InlineImage, RefusedError
from vialscope.models.messages import Tool, arguments_schema
from vialscope.models.wire.protocol import Json

ATTACHMENT = "[an attachment that is not an image]"
_NO_ARGUMENTS = arguments_schema()


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def only(mapping: Json, allowed: Collection[str], where: str) -> None:
    if others := sorted(key for key, value in mapping.items() if key not in allowed and value is not None):
        raise RefusedError(f"{where} may not have {_short(', '.join(others))}")


def one_of(body: Json, key: str, allowed: Collection[Any]) -> None:
    if body.get(key) is not None and body[key] not in allowed:
        raise RefusedError(f"{key} may not be {_short(body[key])}")


def unknown(what: str, value: Any) -> RefusedError:
    kind = value.get("type") if isinstance(value, dict) else type(value).__name__
    return RefusedError(f"{what} of the type {_short(kind)} is not allowed in this form")


def provider_tool(tool: Any) -> RefusedError:
    return RefusedError(
        f"the tool {_short(tool.get('type'))} is not allowed: only tools that run in the sandbox are allowed"
    )


def fetched() -> RefusedError:
    return RefusedError("images and files must be in the request, as base64: the provider may fetch nothing")


def inline_image(url: Any) -> InlineImage:
    if not isinstance(url, str) or not url.startswith("data:image/") or ";base64," not in url[:100]:
        raise fetched()
    return InlineImage(url.partition(";base64,")[2])


def inline_file(file: Json) -> str:
    if file.get("file_id") or file.get("file_url") or not str(file.get("file_data")).startswith("data:"):
        raise fetched()
    return ATTACHMENT


def named_tool(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


def declared_tool(name: str, fields: Json, schema_key: str = "parameters") -> Tool:
    return Tool(name, str(fields.get("description") or ""), dict(fields.get(schema_key) or _NO_ARGUMENTS))


def _short(value: Any) -> str:
    return repr(str(value)[:100])
