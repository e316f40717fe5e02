"""How to reach a model, and what to send it."""

from pydantic import Field, JsonValue

from vialscope.records import Record


class ModelSpec(Record):
    model: str = Field(min_length=1)  # litellm's name
    endpoint: str | None = None  # default: the provider's usual variable
    key_variable: str | None = None  # the name of the variable that holds the key; never the key
    parameters: dict[str, JsonValue] = {}
    concurrency: int | None = Field(None, gt=0)  # most calls at once; default: the run's
    requests_per_minute: float | None = Field(None, gt=0)
    request_timeout_s: float = Field(1200, gt=0)
    image_limits: dict[str, int] = {}  # overrides of the provider's row in the table of image limits
