"""Each provider as strict as the real one, and with its own habits of reply.

The rules come from the providers' docs, the types of their SDKs and public recordings of their replies. None
comes from vialscope's code, and none from a live call.
"""

from tests.support.provider.strict import anthropic, compatible, gemini, openai

# By provider and route.
WIRES = {
    ("openai", "chat"): openai.OpenAIChat,
    ("openai", "responses"): openai.OpenAIResponses,
    ("anthropic", "anthropic"): anthropic.Claude,
    ("gemini", "gemini"): gemini.GoogleAI,
    ("xai", "chat"): compatible.XAI,
    ("mistral", "chat"): compatible.Mistral,
    ("groq", "chat"): compatible.Groq,
    ("openrouter", "chat"): compatible.OpenRouter,
    ("moonshot", "chat"): compatible.Moonshot,
    ("minimax", "chat"): compatible.MiniMax,
}
