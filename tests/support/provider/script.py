"""What a script is given and what it may return, the same on every route."""

import itertools
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

PREFLIGHT_WORDS = "This is a connection check."


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # the cached and cache-write parts included
    output: int = 0  # the reasoning part included
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0

    def __add__(self, other):
        return Tokens(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class SeenImage:
    data: bytes = field(repr=False)
    mime: str
    width: int
    height: int


@dataclass
class ToolResult:
    call_id: str
    text: str = ""
    images: list[SeenImage] = field(default_factory=list)  # chat routes put these in a user message instead
    failed: bool = False  # only Anthropic's format can say so


@dataclass
class Request:
    route: str  # "chat", "responses", "anthropic", "gemini" or "converse"
    model: str  # as on the wire, with no litellm prefix
    path: str
    headers: dict[str, str] = field(repr=False)  # names in lower case
    body: dict = field(repr=False)
    size: int  # of the body, in bytes
    provider: str = ""  # whose address it was sent to: a key of `PROVIDERS`
    system: str = ""
    texts: list[str] = field(default_factory=list)  # system, user, assistant and tool text, in order
    images: list[SeenImage] = field(default_factory=list)  # all of them, in order
    tools: list[str] = field(default_factory=list)  # a provider-side tool with no name appears by its type
    tool_results: list[ToolResult] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)  # earlier reasoning that came back intact
    turn: int = 0  # replies already in the history
    wants_json: bool = False

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def stream(self):
        return self.path.endswith((":streamGenerateContent", "/converse-stream")) or bool(
            self.body.get("stream")
        )

    @property
    def is_preflight(self):
        return any(text.startswith(PREFLIGHT_WORDS) for text in self.texts[:2])


@dataclass(frozen=True)
class ToolUse:
    """A string is sent as written: malformed arguments, or the input of a Responses custom tool."""

    name: str
    arguments: dict | str


@dataclass(frozen=True)
class Say:
    text: str = ""
    reasoning: str = ""
    tool_calls: Sequence[ToolUse] = ()
    usage: Tokens | None = None
    delay: float = 0
    refusal: str = ""
    truncated: bool = False  # it reached the output limit
    model: str | None = None  # the model that served it, if not the one asked for
    tier: str | None = None  # the service tier that served it
    category: str | None = None  # of a refusal; only Anthropic's format can say so


@dataclass(frozen=True)
class Raw:
    """A reply in the route's own form. With status 200, a dict is streamed if the request asks for a stream.

    Text and bytes are sent as written.
    """

    body: dict | str | bytes
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Status:
    """An error in the route's own format."""

    status: int
    message: str = "scripted failure"
    retry_after: float | str | None = None
    code: str | None = None
    delay: float = 0
    param: str | None = None


@dataclass(frozen=True)
class ContextTooLong:
    """The route's own context-length error."""


@dataclass(frozen=True)
class QuotaExhausted:
    """The route's own way of saying that the account is out of money."""


@dataclass(frozen=True)
class Hang:
    """No reply, until the client gives up."""


@dataclass(frozen=True)
class Disconnect:
    """The connection closes with no reply."""


@dataclass(frozen=True)
class BadJson:
    """A 200 whose body, or whose first event, is not JSON."""


@dataclass(frozen=True)
class Trickle:
    """A reply in small pieces, with a pause before each."""

    say: Say
    pause: float = 0.05
    piece: int = 16


@dataclass(frozen=True)
class BrokenStream:
    """The connection closes before a stream's final usage, or half way through a plain body."""

    say: Say


@dataclass(frozen=True)
class Cut:
    """The reply stops at a byte: an offset, a fraction of its length, or by default one chosen at random."""

    say: Say | Raw
    at: int | float | None = None
    clean: bool = False  # HTTP ends the body properly, as it does behind some proxies


@dataclass(frozen=True)
class Silence:
    """Half of the reply, then nothing for some seconds (by default for ever), then the rest."""

    say: Say
    seconds: float | None = None


@dataclass(frozen=True)
class Slow:
    """A reply that takes a while. A stream shows signs of life meanwhile; a plain reply sends nothing."""

    say: Say
    seconds: float
    every: float = 0.1


@dataclass(frozen=True)
class Endless:
    """A reply whose text never ends."""

    piece: int = 65_536
    pause: float = 0


@dataclass(frozen=True)
class ErrorIn200:
    """Status 200 and then an error: in a stream after the events of `say`, or as the whole body."""

    error: Status = Status(503, "Overloaded")
    say: Say = Say("I count")


@dataclass(frozen=True)
class NoUsage:
    say: Say


def in_order(*replies):
    """A script that plays these one after another, and then repeats the last."""
    remaining = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda request: next(remaining)
