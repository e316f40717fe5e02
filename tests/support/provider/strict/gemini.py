"""Google's Gemini API, which refuses any name that its protocol buffers lack."""

import itertools
import re

from tests.support.provider.gemini import Gemini
from tests.support.provider.strict.catalogue import facts_of
from tests.support.provider.wire import RejectedError


def _names(plain, **nested):
    return dict.fromkeys(plain.split()) | nested


_SCHEMA = _names(
    "type format title description nullable enum max_items min_items required min_properties max_properties "
    "minimum maximum min_length max_length pattern example property_ordering default"
)
_SCHEMA |= {"items": _SCHEMA, "any_of": _SCHEMA, "properties": {"*": _SCHEMA}}
_BLOB = _names("mime_type data display_name")
_CONTENT = _names(
    "role",
    parts=_names(
        "text thought thought_signature file_data",
        inline_data=_BLOB,
        media_resolution=_names("level"),
        function_call=_names("id name args"),
        function_response=_names("id name response", parts={"inline_data": _BLOB}),
    ),
)
_REQUEST = _names(
    "model tool_config safety_settings cached_content service_tier store",
    system_instruction=_CONTENT,
    contents=_CONTENT,
    tools=_names(
        "google_search code_execution url_context",
        function_declarations=_names("name description parameters_json_schema", parameters=_SCHEMA),
    ),
    generation_config=_names(
        "candidate_count stop_sequences max_output_tokens temperature top_p top_k seed response_mime_type "
        "response_json_schema presence_penalty frequency_penalty response_logprobs logprobs "
        "response_modalities media_resolution",
        response_schema=_SCHEMA,
        thinking_config=_names("include_thoughts thinking_budget thinking_level"),
    ),
)


def _in_snake_case(value, names, path):
    """The same value, once every name in it is known."""
    if names is None:
        return value
    if isinstance(value, list):
        return [_in_snake_case(item, names, f"{path}[{index}]") for index, item in enumerate(value)]
    known = {}
    for key, item in value.items():
        name = "*" if "*" in names else re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)
        if name not in names or (name == "type" and isinstance(item, list)):
            raise RejectedError(f"Invalid JSON payload received. Unknown name \"{key}\" at '{path}'.")
        known[name] = _in_snake_case(item, names[name], f"{path}.{name}")
    return known


class GoogleAI(Gemini):
    def read(self):
        facts_of(self)
        body = _in_snake_case(self.request.body, _REQUEST, "")
        settings = body.get("generation_config", {})
        self._thinking = settings.get("thinking_config", {})
        if {"thinking_budget", "thinking_level"} <= self._thinking.keys():
            raise RejectedError("You can only set one of thinking budget and thinking level.")
        has_schema = settings.keys() & {"response_schema", "response_json_schema"}
        if has_schema and settings.get("response_mime_type") != "application/json":
            raise RejectedError("A response schema needs the response mime type 'application/json'.")
        if any(content.get("role") not in (None, "user", "model") for content in body["contents"]):
            raise RejectedError("Please use a valid role: user, model.")
        for earlier, later in itertools.pairwise(body["contents"]):
            calls = sum("function_call" in part for part in earlier["parts"])
            if calls != sum("function_response" in part for part in later["parts"]):
                raise RejectedError(
                    "A turn of function calls must be followed by as many function responses."
                )
        super().read()

    def plain(self, say, tokens):
        reply = super().plain(say, tokens)
        content = reply["candidates"][0].get("content")
        if content and not self._thinking.get("include_thoughts"):
            content["parts"] = [part for part in content["parts"] if not part.get("thought")]
        return reply

    @staticmethod
    def usage_so_far(usage):
        """It looks like a final count, though the text goes on."""
        to_come = usage.get("candidatesTokenCount", 0) // 2
        return usage | {
            key: usage.get(key, 0) - to_come for key in ("candidatesTokenCount", "totalTokenCount")
        }
