"""What the four wire formats share: reading a request, checking it, and counting its tokens."""

import base64
import binascii
import functools
import hashlib
import io
import itertools
import json
import math
import zlib
from dataclasses import dataclass

import pybase64
from PIL import Image, UnidentifiedImageError

from tests.support.provider.script import SeenImage, Status, Tokens, ToolResult

_numbers = itertools.count(1)
_SMALLEST_CACHED = 1024


class RejectedError(Exception):
    def __init__(self, message, status=400, code=None, param=None):
        super().__init__(message)
        self.fault = Status(status, message, code=code, param=param)


@dataclass(frozen=True)
class Stream:
    content: str
    usage: str  # from the finish reason to the end of the final usage
    end: str = ""


def new_id(prefix):
    return f"{prefix}_Sp{next(_numbers):08d}"


def tokens_in(text):
    return math.ceil(len(text) / 4)


def arguments_of(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def as_object(arguments):
    try:
        parsed = json.loads(arguments)
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def event(data, named=True):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def sign(reasoning):
    """An opaque signature, from which `unsign` recovers the reasoning."""
    raw = reasoning.encode(errors="replace")
    return base64.b64encode(hashlib.sha256(raw).digest()[:12] + raw).decode()


def unsign(signature):
    try:
        reasoning = base64.b64decode(signature)[12:].decode()
    except ValueError:
        reasoning = None
    if reasoning is None or sign(reasoning) != signature:
        raise RejectedError("Invalid signature on the reasoning that was sent back")
    return reasoning


def _decode(encoded):
    try:
        data = pybase64.b64decode(encoded, validate=True)
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]) as image:
            return SeenImage(data, Image.MIME[image.format], *image.size)
    except (binascii.Error, UnidentifiedImageError):
        raise RejectedError("Could not process image: it is not a PNG, JPEG, WebP or GIF") from None


# A history sends its images again at every turn. Hashing a large one takes longer than decoding it.
_decode_small = functools.lru_cache(maxsize=256)(_decode)


class Wire:
    """One request on one route. A subclass reads it, and writes replies, streams and errors."""

    streams_usage = True
    sign_of_life = ": keep-alive\n\n"
    stream_type, stream_encoding = "text/event-stream", "ascii"

    def __init__(self, request):
        self.request = request
        self.prefixes = []  # (hash, tokens) of the prompt up to each piece
        self.open_calls = set()

    @staticmethod
    def key(headers, query):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def refusal(self):
        """The reply of a provider's own filter, where it takes the script's place."""

    def count(self, piece, tokens=None):
        digest, total = self.prefixes[-1] if self.prefixes else (hash(self.request.model), 0)
        self.prefixes.append(
            (hash((digest, piece)), total + (tokens_in(piece) if tokens is None else tokens))
        )

    def add_text(self, text, role, result=None):
        self.count(text)
        self.request.texts.append(text)
        if role in ("system", "developer"):
            self.request.system = f"{self.request.system}\n{text}" if self.request.system else text
        if result:
            result.text = f"{result.text}\n{text}" if result.text else text

    def add_image(self, mime, encoded, result=None):
        image = _decode_small(encoded) if len(encoded) < 100_000 else _decode(encoded)
        if image.mime != mime:
            raise RejectedError(f"The image was specified as {mime}, but it appears to be {image.mime}")
        self.count(zlib.crc32(image.data), min(1600, 85 + image.width * image.height // 750))
        self.request.images.append(image)
        if result:
            result.images.append(image)

    def add_image_url(self, url, result=None):
        head, _, encoded = url.partition(";base64,")
        if not head.startswith("data:"):
            raise RejectedError("Error while downloading the image: this provider fetches nothing")
        self.add_image(head.removeprefix("data:"), encoded, result)
        image = self.request.images[-1]
        if math.ceil(image.width / 32) * math.ceil(image.height / 32) > 30_000:
            raise RejectedError("The image exceeds the limit of 30000 patches")

    def add_tool(self, name, declaration):
        self.request.tools.append(name)
        self.count(json.dumps({key: value for key, value in declaration.items() if key != "cache_control"}))

    def add_call(self, call_id, arguments):
        if call_id in self.open_calls:
            raise RejectedError(f"Tool call ids must be unique: {call_id}")
        self.open_calls.add(call_id)
        self.count(arguments)

    def add_result(self, call_id, failed=False):
        if call_id not in self.open_calls:
            raise RejectedError(f"No tool call found for the tool result {call_id}")
        self.open_calls.remove(call_id)
        self.request.tool_results.append(ToolResult(call_id, failed=failed))
        return self.request.tool_results[-1]

    def require_results(self):
        if self.open_calls:
            raise RejectedError(f"No tool result found for the tool calls {sorted(self.open_calls)}")

    @property
    def input_tokens(self):
        return self.prefixes[-1][1] if self.prefixes else 0

    def tokens(self, say, cache):
        cached, written = self.use_cache(cache)
        reasoning = tokens_in(say.reasoning)
        spoken = say.text + say.refusal + "".join(call.name + arguments_of(call) for call in say.tool_calls)
        return Tokens(self.input_tokens, tokens_in(spoken) + reasoning, cached, written, reasoning)

    def use_cache(self, cache):
        """Tokens read and written. OpenAI and Gemini cache a long prefix unasked, and charge for no write."""
        cached = self.longest_cached(self.prefixes, cache)
        self.remember(self.prefixes, cache)
        return cached // 128 * 128, 0

    @staticmethod
    def longest_cached(prefixes, cache):
        return max((tokens for digest, tokens in prefixes if digest in cache), default=0)

    @staticmethod
    def remember(prefixes, cache):
        """Returns the length of the longest prefix that was long enough to keep."""
        kept = {digest: tokens for digest, tokens in prefixes if tokens >= _SMALLEST_CACHED}
        cache.update(kept)
        return max(kept.values(), default=0)
