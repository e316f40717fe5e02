"""OpenAI's Responses."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vialscope.models.gateway.apis import checks
from vialscope.models.gateway.traffic import (
    Api,
    InlineImage,
    Request,
    RequestMessage,
    Sampling,
    ToolDeclaration,
)
from vialscope.models.messages import Reasoning, Reply, Text, Tool, arguments_schema
from vialscope.models.wire.protocol import Json, as_object
from vialscope.models.wire.responses import call_in
from vialscope.models.wire.usage import written_usage
from vialscope.records import ToolCall

_CONTENT = checks.words(
    "model input instructions tools metadata client_metadata user safety_identifier prompt_cache_key"
)
# Not previous_response_id, conversation or prompt: they bring in text that the gateway never saw.
_PARAMETERS = checks.words(
    "stream stream_options max_output_tokens temperature top_p top_logprobs tool_choice "
    "parallel_tool_calls reasoning text store include truncation service_tier prompt_cache_retention"
)
_TAKES_TEXT = arguments_schema(input=str)


class ResponsesApi(Api):
    name = "responses"
    path = "/v1/responses"

    def read_request(self, body: Json) -> Request:
        checks.only(body, _CONTENT | _PARAMETERS, "a request")
        checks.one_of(body, "service_tier", ["auto", "default"])
        given = body["input"]
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        declarations = list(_declarations(body.get("tools") or ()))
        items = []
        if instructions := body.get("instructions"):
            items.append(RequestMessage("system", ("" + instructions,)))
        for entry in given:
            declarations += _declarations(entry.get("tools") or ())
            if entry.get("type") == "additional_tools":
                continue
            item = _item(entry)
            # One reply comes back as several entries.
            if items and item.speaker == items[-1].speaker == "assistant":
                earlier = items.pop()
                item = RequestMessage("assistant", earlier.parts + item.parts, earlier.calls + item.calls)
            items.append(item)
        return Request(tuple(items), tuple(declarations), _sampling(body))

    def write_reply(self, reply: Reply, declarations: Mapping[str, ToolDeclaration], model: str) -> Json:
        output: list[Json] = []
        if reply.reasoning and reply.protocol != self.name:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            output.append({"type": "reasoning", "id": f"rs_{reply.call_id}", "summary": summary})
        for part, fields in reply.content_for(self.name):
            if isinstance(part, Reasoning):
                output.append({"type": "reasoning", "id": f"rs_{reply.call_id}", "summary": []} | fields)
            elif isinstance(part, Text):
                content = [{"type": "output_text", "text": part.text, "annotations": []}]
                message = {"type": "message", "id": f"msg_{reply.call_id}", "role": "assistant"}
                output.append(message | {"status": "completed", "content": content} | fields)
            else:
                output.append(_written_call(part.call, declarations.get(part.call.name)) | fields)
        cut = reply.truncated and not reply.tool_calls
        return {
            "id": f"resp_{reply.call_id}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": output,
            "usage": reply.usage and written_usage(reply.usage, "input", "output"),
        }

    def _events(self, body: Json) -> Iterator[Json]:
        begun: Json = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events: list[tuple[str, Json]] = [("created", {"response": body | begun})]
        for index, item in enumerate(body["output"]):
            emptied = {
                key: type(item[key])() for key in ("summary", "content", "arguments", "input") if key in item
            }
            place = {"output_index": index, "item_id": item["id"]}
            events.append(("output_item.added", place | {"item": item | emptied}))
            events += [(name, place | fields) for name, fields in _item_events(item)]
            events.append(("output_item.done", place | {"item": item}))
        events.append((body["status"], {"response": body}))
        for number, (name, fields) in enumerate(events):
            yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _item(entry: Json) -> RequestMessage:
    match entry.get("type", "message"), entry:
        case "message", {"role": "system" | "developer", "content": content}:
            return RequestMessage("system", _parts(content))
        case ("message", {"role": "user", "content": content}) | ("agent_message", {"content": content}):
            return RequestMessage("user", _parts(content))
        case "message", {"role": "assistant", "content": content}:
            return RequestMessage("assistant", _parts(content))
        case "reasoning", _:
            return RequestMessage("assistant")
        case ("function_call" | "custom_tool_call", _) | ("tool_search_call", {"execution": "client"}):
            return RequestMessage("assistant", calls=(call_in(entry),))
        case "function_call_output" | "custom_tool_call_output", {"call_id": str(call_id), "output": output}:
            return RequestMessage("tool", _parts(output), call_id=call_id)
        case "tool_search_output", {"call_id": str(call_id), "tools": tools}:
            names = ", ".join(declaration.tool.name for declaration in _declarations(tools))
            return RequestMessage("tool", (f"Tools found: {names}",), call_id=call_id)
    raise checks.unknown("an input item", entry)


def _parts(content: Any) -> tuple[str | InlineImage, ...]:
    return (content,) if isinstance(content, str) else tuple(map(_part, content or ()))


def _part(part: Any) -> str | InlineImage:
    match part:
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return text
        case {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "encrypted_content", "encrypted_content": str(text)}:
            return text  # one Codex agent's message to another, which only OpenAI's own models encrypt
        case {"type": "input_image"} if not part.get("file_id"):
            return checks.inline_image(part.get("image_url"))
        case {"type": "input_file"}:
            return checks.inline_file(part)
    raise checks.unknown("content", part)


def _declarations(tools: Iterable[Any], namespace: str | None = None) -> Iterator[ToolDeclaration]:
    for tool in tools:
        match tool:
            case {"type": "namespace", "name": str(name), "tools": members}:
                yield from _declarations(members, name)
            case {"type": "function", "name": str(name)}:
                yield ToolDeclaration(checks.declared_tool(name, tool), namespace)
            case {"type": "custom", "name": str(name)}:
                description = str(tool.get("description") or "")
                if grammar := (tool.get("format") or {}).get("definition"):
                    description += f"\n\nPut the text in `input`. It must follow this grammar:\n{grammar}"
                yield ToolDeclaration(Tool(name, description, _TAKES_TEXT), namespace, freeform=True)
            case {"type": "tool_search", "execution": "client"}:
                yield ToolDeclaration(checks.declared_tool("tool_search", tool), finds_tools=True)
            case _:
                raise checks.provider_tool(tool)


def _sampling(body: Json) -> Sampling:
    choice = body.get("tool_choice")
    if isinstance(choice, dict):
        if choice.get("type") not in ("function", "custom"):
            raise checks.provider_tool(choice)
        choice = checks.named_tool(choice["name"])
    shape = dict((body.get("text") or {}).get("format") or {})
    kind = shape.pop("type", "text")
    return Sampling(
        max_tokens=body.get("max_output_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        reasoning_effort=(body.get("reasoning") or {}).get("effort"),
        tool_choice=choice,
        response_format=None if kind == "text" else {"type": kind} | ({kind: shape} if shape else {}),
    )


def _written_call(call: ToolCall, declaration: ToolDeclaration | None) -> Json:
    item = {"id": f"fc_{call.id}", "call_id": call.id, "name": call.name, "status": "completed"}
    if declaration and declaration.finds_tools:
        del item["name"]
        return item | {
            "type": "tool_search_call",
            "execution": "client",
            "arguments": as_object(call.arguments),
        }
    if declaration and declaration.namespace:
        item |= {"name": declaration.tool.name, "namespace": declaration.namespace}
    if declaration and declaration.freeform:
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": call.arguments}


def _item_events(item: Json) -> list[tuple[str, Json]]:
    """The events between an item's `added` and its `done`."""
    if item["type"] == "tool_search_call" or item.get("summary") == []:
        return []
    if item["type"] == "function_call":
        return [("function_call_arguments.delta", {"delta": item["arguments"]})]
    if item["type"] == "custom_tool_call":
        return [("custom_tool_call_input.delta", {"delta": item["input"]})]
    if item["type"] == "reasoning":
        part, place = item["summary"][0], "summary_index"
        holder, text = "reasoning_summary_part", "reasoning_summary_text"
    else:
        part, place = item["content"][0], "content_index"
        holder, text = "content_part", "output_text"
    return [
        (f"{holder}.added", {place: 0, "part": part | {"text": ""}}),
        (f"{text}.delta", {place: 0, "delta": part["text"], "logprobs": []}),
        (f"{text}.done", {place: 0, "text": part["text"], "logprobs": []}),
        (f"{holder}.done", {place: 0, "part": part}),
    ]
