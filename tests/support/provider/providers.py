"""The providers that the server plays, each under an address of its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    path: str  # what its base URL ends with


PROVIDERS = {
    "openai": Provider("/v1"),
    "anthropic": Provider(""),
    "gemini": Provider("/v1beta"),
    "xai": Provider("/xai/v1"),
    "mistral": Provider("/mistral/v1"),
    "groq": Provider("/groq/v1"),
    "openrouter": Provider("/openrouter/v1"),
    "moonshot": Provider("/moonshot/v1"),
    "minimax": Provider("/minimax/v1"),
}
