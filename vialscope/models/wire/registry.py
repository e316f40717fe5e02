"""The protocols by name."""

from vialscope.models.providers import WireName
from vialscope.models.wire.anthropic import AnthropicWire
from vialscope.models.wire.chat import ChatWire
from vialscope.models.wire.gemini import GeminiWire
from vialscope.models.wire.protocol import Wire
from vialscope.models.wire.responses import ResponsesWire

_ALL: tuple[Wire, ...] = (ChatWire(), ResponsesWire(), AnthropicWire(), GeminiWire())
WIRES: dict[WireName, Wire] = {wire.name: wire for wire in _ALL}
