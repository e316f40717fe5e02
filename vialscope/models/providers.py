"""All that is particular to one provider. Other modules ask its row, and never test for it by name.

What holds for a family of models wherever it is served is in image_limits.py and wire/. An error is known by
its words, in errors.py, since routers and proxies pass on those of others.

A quirk that no field describes gets a new field, which wire/ or parameters.py then reads.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from vialscope.imaging.fit import Bounds
from vialscope.models.catalog import split_name

WireName = Literal["chat", "responses", "anthropic", "gemini"]
ImageDetail = Literal["auto", "low", "medium", "high", "original"]


@dataclass(frozen=True)
class ImageLimits:
    """Bytes are of base64, as sent. Providers' docs disagree, so these err low. A user can override them."""

    max_side: int = 8000
    max_short_side: int = 16_000
    max_pixels: int = 30_000_000  # with each side rounded up to whole patches
    patch_side: int = 32
    min_side: int = 1
    min_pixels: int = 1
    max_image_bytes: int = 10_000_000
    max_images: int = 100
    max_request_bytes: int = 20_000_000
    many_images: int = 20  # a request with more than this is held to `many_images_side`
    many_images_side: int = 16_000
    in_tool_results: bool = True  # otherwise a tool's images follow in a user message
    signs_history: bool = False  # its thinking is refused once anything before it has changed
    detail: ImageDetail | None = None  # to be sent with each image

    def bounds(self, images: int = 1, max_bytes: int | None = None) -> Bounds:
        """For one of that many images in a request, of at most `max_bytes` bytes of base64."""
        max_bytes = min(self.max_image_bytes, self.max_total_bytes, max_bytes or self.max_total_bytes)
        is_many = images > self.many_images
        return Bounds(
            max_side=min(self.max_side, self.many_images_side) if is_many else self.max_side,
            max_short_side=self.max_short_side,
            max_pixels=self.max_pixels,
            patch=self.patch_side,
            min_side=self.min_side,
            min_pixels=self.min_pixels,
            max_bytes=max_bytes // 4 * 3,
        )

    @property
    def max_total_bytes(self) -> int:
        """For all of a request's images. The rest is for its text."""
        return self.max_request_bytes * 9 // 10


@dataclass(frozen=True)
class Provider:
    # How it is reached:
    wire: WireName | None = None  # None leaves its requests to litellm
    url: str | None = None
    adds_v1: bool = False  # to an address that has no path
    # Both default to the usual names: PROVIDER_API_BASE or PROVIDER_BASE_URL, and PROVIDER_API_KEY.
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    header_variables: Mapping[str, str] = field(default_factory=dict)  # sent wherever its usual key may go
    cloud_hosts: str | None = None  # of a cloud, whose SDK would sign a request to any address
    always_signs: bool = False  # its SDK does so even when it is given a key
    passes_through: bool = False  # it takes an agent program's requests as they are written
    serves_gpts: bool = False  # with OpenAI's rules on when they need Responses
    has_deployments: bool = False  # whose names tell litellm nothing of the model

    # The images that it takes:
    images: ImageLimits = ImageLimits()  # for its own models, and those of no known family
    image_ceilings: Mapping[str, int] = field(default_factory=dict)  # for any model that it serves
    routes_to: Mapping[str, str] = field(default_factory=dict)  # by part of a name: whose ceilings hold
    tool_images_for: str = ""  # a pattern for the models that take an image in a tool's result; default: all

    # The requests that it takes:
    caches: Literal["request", "claude_message"] | None = "claude_message"  # where `cache_control` may stand
    cache_key_header: str | None = None  # either of these sends an attempt's turns to the same cache
    cache_key_field: str | None = None
    renamed: Mapping[str, str] = field(default_factory=lambda: {"max_completion_tokens": "max_tokens"})
    efforts: Mapping[str, str] = field(default_factory=dict)  # for the levels of reasoning that it lacks
    fixed_temperature: bool = False  # of its reasoning models
    streams_usage_unasked: bool = False
    short_call_ids: bool = False  # nine letters or digits
    replies_after_tools: bool = False  # only the assistant may speak after a tool's result

    # How it bills:
    is_local: bool = False  # unless it is given another address
    states_cost: bool = False  # in each reply
    uplift_by_host: Mapping[str, str] = field(default_factory=dict)  # a surcharge's key in litellm's prices
    location_variables: tuple[str, ...] = ()  # any location but "global" has an uplift

    # Its models for a user who names none:
    judge: str = ""  # small and current
    classifier: str = ""  # it must see images; default: the judge


_OPENAI_IMAGES = ImageLimits(
    max_side=16_000,
    max_pixels=30_000 * 32**2,
    max_image_bytes=20_000_000,
    max_images=500,
    max_request_bytes=50_000_000,
)

# By litellm's prefix. Where a user has several keys, the first provider here supplies the default judge.
PROVIDERS = {
    "openai": Provider(
        "chat",
        "https://api.openai.com/v1",
        url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        header_variables={
            "OPENAI_ORG_ID": "OpenAI-Organization",
            "OPENAI_ORGANIZATION": "OpenAI-Organization",
            "OPENAI_PROJECT_ID": "OpenAI-Project",
        },
        passes_through=True,
        serves_gpts=True,
        images=_OPENAI_IMAGES,
        caches=None,
        renamed={},
        uplift_by_host={
            "eu.api.openai.com": "regional_processing_uplift_multiplier_eu",
            "us.api.openai.com": "regional_processing_uplift_multiplier_us",
            "gov.api.openai.com": "fedramp_uplift_multiplier",
        },
        judge="gpt-6.1-terra",
    ),
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        passes_through=True,
        images=ImageLimits(
            max_pixels=8000**2,
            patch_side=28,
            max_image_bytes=5_000_000,
            max_request_bytes=32_000_000,
            many_images_side=2000,
        ),
        caches="request",
        judge="claude-haiku-5-5",
        classifier="claude-sonnet-5-5",
    ),
    "gemini": Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        images=ImageLimits(max_side=3072, max_image_bytes=18_000_000, max_images=3000),
        judge="gemini/gemini-3.8-flash",
    ),
    "xai": Provider(
        "chat",
        "https://api.x.ai/v1",
        images=ImageLimits(min_side=8, min_pixels=512),
        cache_key_header="x-grok-conv-id",
        judge="xai/grok-4.3",
    ),
    "mistral": Provider(
        "chat",
        "https://api.mistral.ai/v1",
        adds_v1=True,
        image_ceilings={"max_images": 8},
        cache_key_field="prompt_cache_key",
        renamed={"max_completion_tokens": "max_tokens", "seed": "random_seed"},
        efforts=dict.fromkeys(("minimal", "low", "medium", "xhigh", "max"), "high"),
        streams_usage_unasked=True,
        short_call_ids=True,
        replies_after_tools=True,
        judge="mistral/mistral-small-2603",
        classifier="mistral/mistral-large-4",
    ),
    "moonshot": Provider(
        "chat", "https://api.moonshot.ai/v1", fixed_temperature=True, judge="moonshot/kimi-k2.6"
    ),
    "minimax": Provider(
        "chat", "https://api.minimax.io/v1", adds_v1=True, renamed={}, judge="minimax/MiniMax-M3"
    ),
    "meta": Provider(
        "chat",
        "https://api.meta.ai/v1",
        image_ceilings={"max_images": 50},
        renamed={},
        judge="meta/muse-ember-1.0",
        classifier="meta/muse-spark-1.3",
    ),
    "groq": Provider(
        "chat",
        "https://api.groq.com/openai/v1",
        image_ceilings={"max_images": 5, "max_request_bytes": 4_000_000},
        judge="groq/qwen/qwen3.8-27b",
    ),
    "novita": Provider(
        "chat",
        "https://api.novita.ai/v3/openai",
        renamed={},
        judge="novita/qwen/qwen3.6-27b",
        classifier="novita/qwen/qwen3.8-max",
    ),
    "deepseek": Provider(judge="deepseek/deepseek-flash"),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        key_variables=("OR_API_KEY", "OPENROUTER_API_KEY"),
        routes_to={"mistralai/": "mistral", "muse-": "meta"},
        renamed={},
        states_cost=True,
        judge="openrouter/openai/gpt-6.1-terra",
    ),
    "azure": Provider(
        cloud_hosts="",  # anyone can have a host there, so only AZURE_API_BASE is trusted
        serves_gpts=True,
        has_deployments=True,
        images=_OPENAI_IMAGES,
        image_ceilings={"max_images": 50},
    ),
    "azure_ai": Provider(image_ceilings={"max_images": 50}),
    "bedrock": Provider(
        cloud_hosts=r"([\w-]+\.)?bedrock-runtime[\w.-]*\.amazonaws\.com",
        image_ceilings={"max_image_bytes": 5_000_000, "max_request_bytes": 20_000_000},
        tool_images_for="claude|nova",
        judge="bedrock/global.anthropic.claude-haiku-5-5",
        classifier="bedrock/global.anthropic.claude-sonnet-5-5",
    ),
    "vertex_ai": Provider(
        cloud_hosts=r"[\w.-]+\.googleapis\.com",
        always_signs=True,
        image_ceilings={"max_image_bytes": 7_000_000, "max_request_bytes": 30_000_000},
        location_variables=("VERTEXAI_LOCATION", "VERTEX_LOCATION"),
        judge="vertex_ai/gemini-3.8-flash",
    ),
    "hosted_vllm": Provider("chat", passes_through=True, caches=None, renamed={}),
    **dict.fromkeys(("ollama", "ollama_chat", "lm_studio", "llamafile"), Provider(is_local=True)),
}
OTHER_PROVIDER = Provider()


def provider_named(prefix: str | None) -> Provider:
    return PROVIDERS.get(prefix or "", OTHER_PROVIDER)


def provider_of(model: str) -> Provider:
    return provider_named(split_name(model).provider)
