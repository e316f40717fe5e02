"""How to reach a model, and what to send it."""

import re
from dataclasses import fields
from typing import Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from vialscope.models.image_limits import image_limits
from vialscope.models.providers import ImageDetail, ImageLimits
from vialscope.models.redaction import holds_secret
from vialscope.records import Record

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")  # one parameter's names
_LIMIT_NAMES = tuple(field.name for field in fields(ImageLimits) if field.type is int)
# litellm takes these beside a model's parameters, but they would get past the ledger or change the protocol.
_RESERVED = re.compile(
    r"model|messages|tools|functions|n|stream|stream_options|web_search_options|api_base|base_url|client"
    r"|custom_llm_provider|(request_)?timeout|.*retries|retry_\w+|.*fallbacks|.*drop_params|mock_\w+"
    r"|caching|model_list|logger_fn|.*callbacks?|litellm_\w+|\w+_cost_per_\w+"
)


class ModelSpec(Record):
    model_config = ConfigDict(hide_input_in_errors=True)  # what is refused here may be a key

    model: str = Field(min_length=1)  # litellm's name
    base_model: str | None = None  # whose prices and limits a deployment's own name takes
    endpoint: str | None = None  # default: the provider's usual variable
    key_variable: str | None = None  # the name of the variable that holds the key; never the key
    parameters: dict[str, JsonValue] = {}
    concurrency: int | None = Field(None, gt=0)  # most calls at once; default: the run's
    requests_per_minute: float | None = Field(None, gt=0)
    stream: bool = True
    request_timeout_s: float = Field(1200, gt=0)  # of silence
    patience_s: float = Field(600, ge=0)  # how long a request is retried through an outage
    image_limits: dict[str, int] = {}  # overrides of the numbers in ImageLimits
    image_detail: ImageDetail | None = None  # default: the provider's

    @property
    def effective_image_limits(self) -> ImageLimits:
        return image_limits(self.model, self.image_limits, self.base_model, self.image_detail)

    @model_validator(mode="after")
    def _model_has_detail(self) -> Self:
        if self.image_detail:
            image_limits(self.model, {}, self.base_model, self.image_detail)
        return self

    @field_validator("endpoint")
    @classmethod
    def _is_plain_address(cls, endpoint: str | None) -> str | None:
        if endpoint is None:
            return None
        address = urlsplit(endpoint.strip())
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("must be an address such as http://localhost:8000/v1")
        if "@" in address.netloc or address.query:
            raise ValueError("can't hold a password or a query; name the key's variable in key_variable")
        return endpoint.strip().rstrip("/")

    @field_validator("key_variable")
    @classmethod
    def _is_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+\d?", name):
            raise ValueError("must be the name of an environment variable, such as MY_API_KEY, not the key")
        return name

    @field_validator("parameters")
    @classmethod
    def _are_for_the_model(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        extra = parameters.get("extra_body")
        for name, value in [*parameters.items(), *(extra.items() if isinstance(extra, dict) else ())]:
            if holds_secret(name, value):
                raise ValueError(
                    f"{name} may hold a key, and parameters are kept in the run folder; "
                    "put the key in an environment variable and name that in key_variable"
                )
            if _RESERVED.fullmatch(name):
                raise ValueError(f"{name} can't be a parameter: vialscope manages that part of a call itself")
        return parameters

    @field_validator("image_limits")
    @classmethod
    def _are_limits(cls, limits: dict[str, int]) -> dict[str, int]:
        for name, value in limits.items():
            if name not in _LIMIT_NAMES:
                raise ValueError(f"{name} is not an image limit; they are {', '.join(_LIMIT_NAMES)}")
            if value <= 0:
                raise ValueError(f"{name} must be above 0")
        return limits
