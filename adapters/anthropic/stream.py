"""Reads a stream of Anthropic Messages."""

from contextlib import suppress

from toolcall._internal.json import JSON, omit
from toolcall.errors import ProviderError
from toolcall.messages.arguments import parse_arguments
from toolcall.wire import Part, Reply

from ..citations.blocks import anthropic_citations
from .reply import AnthropicParser

# For each delta that carries text: the field that holds it, and the kind of part that it adds to.
_TEXT_DELTAS = {
    "text_delta": ("text", "text"),
    "input_json_delta": ("partial_json", "tool_call"),
    "thinking_delta": ("thinking", "reasoning"),
}


class AnthropicDecoder(AnthropicParser):
    """Reads a message, whole or streamed. `message_stop` is the end marker."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._parts: dict[int | None, Part] = {}
        # The input at each call's start. It is usually a placeholder, so it counts only if no delta follows.
        self._initial_inputs: dict[Part, object] = {}

    def event(self, event: JSON) -> None:
        """Read an event."""
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(event.get("index"), event["delta"])
            case "content_block_start":
                self._read_block_start(event.get("index"), event["content_block"])
            case "content_block_stop":
                self._read_block_stop(event.get("index"))
            case "message_start":
                self._read_message_start(event)
            case "message_delta":
                self._read_stop(event.get("delta") or {})
                self._read_usage(event.get("usage"))
            case "message_stop":
                self.reply.ended = True

    def close(self) -> None:
        """Put streamed input where a whole reply has it, and refuse an empty call that had no end."""
        for part in self.reply.parts:
            self._use_initial_input(part)
            if part.kind == "native" and part.pieces and part.native is not None:
                with suppress(ValueError):
                    part.native["input"] = parse_arguments(part.text)
        self.reply.require_ends()
        self.reply.cited = list(anthropic_citations(self.reply.parts))
        super().close()

    def _read_message_start(self, event: JSON) -> None:
        if self.reply.parts:
            raise ProviderError("The stream began another message before it finished one.", "incomplete_stream")
        message = {**event["message"]}
        message["content"] = message.get("content") or []
        self.whole(message)

    def _read_block_start(self, index: int | None, block: JSON) -> None:
        part = self._parts.get(index)
        if part is None or not part.just_began(block.get("id")):
            part = self._start_block(block)
            self._parts[index] = part
        if part.kind == "tool_call" and block.get("input"):
            self._initial_inputs[part] = block["input"]

    def _read_delta(self, index: int | None, delta: JSON) -> None:
        part = self._parts.get(index)
        text_delta = _TEXT_DELTAS.get(delta.get("type", ""))
        if text_delta is None:
            if part is not None:
                _add_to_native(part, delta)
            return

        field, kind = text_delta
        text = delta[field]
        if part is not None and part.kind in (kind, "native"):
            self.reply.write(part, text)
        elif text and kind == "tool_call":
            raise ValueError("arguments for a block that is not a call")
        elif text:
            self.reply.extend(kind, text)

    def _read_block_stop(self, index: int | None) -> None:
        part = self._parts.get(index)
        if part is not None:
            part.closed = True
            self._use_initial_input(part)

    def _use_initial_input(self, part: Part) -> None:
        initial_input = self._initial_inputs.pop(part, None)
        if initial_input and not part.pieces:
            self.reply.write_arguments(part, initial_input)


def _add_to_native(part: Part, delta: JSON) -> None:
    """Add a citation, a signature or an unknown kind of delta to the data that goes back with a block."""
    delta_type = delta.get("type")
    if delta_type == "citations_delta":
        part.native = part.native or {"citations": []}
        part.native["citations"].append(delta["citation"])
        return
    if part.native is None:
        return
    if part.kind != "native" and delta_type != "signature_delta":
        return
    for key, value in omit(delta, "type").items():
        if isinstance(value, str):
            so_far = part.native.get(key) or ""
            part.native[key] = so_far + value
        else:
            part.native[key] = value
