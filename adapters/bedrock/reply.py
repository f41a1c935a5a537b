"""Reads a whole Converse response. A stream's blocks have the same fields, so `stream.py` builds on this."""

from contextlib import suppress
from copy import deepcopy

from toolcall._internal.json import JSON, omit
from toolcall.errors import ProviderError
from toolcall.messages.arguments import parse_arguments
from toolcall.messages.types import FinishReason
from toolcall.wire import Decoder, Part, failure
from toolcall.wire.counts import sum_of_counts

FINISH: dict[str, FinishReason] = {
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "refusal": "content_filter",
}
_MALFORMED = ("malformed_tool_use", "malformed_model_output")


class BedrockParser(Decoder):
    """Reads content blocks. Those of provider-side tools are kept whole, to go back unchanged."""

    def whole(self, body: JSON) -> None:
        """Read a response."""
        output = body.get("output") or {}
        if "message" not in output:
            raise failure(body)
        for block in output["message"].get("content") or ():
            part = self._start_block(block)
            part.closed = True
        self._read_stop(body)
        self._read_usage(body)

    def close(self) -> None:
        """Drop the blocks that have nothing to send back, and give each provider-side call its `input`."""
        parts = self.reply.parts
        parts[:] = [part for part in parts if part.kind != "native" or part.native]
        for part in parts:
            if part.native and "toolUse" in part.native:
                with suppress(ValueError):
                    part.native["toolUse"].setdefault("input", parse_arguments(part.text))

    def _start_block(self, block: JSON) -> Part:
        if "text" in block:
            return self.reply.add("text", block["text"])

        if "citationsContent" in block:
            pieces = block["citationsContent"].get("content", ())
            text = "".join(piece.get("text", "") for piece in pieces)
            return self.reply.add("text", text)

        reasoning = block.get("reasoningContent")
        if reasoning:
            fields = reasoning.get("reasoningText", reasoning)
            return self.reply.add("reasoning", fields.get("text"), omit(fields, "text"))

        call = block.get("toolUse")
        if call and call.get("type") != "server_tool_use":
            return self.reply.add_call(call.get("toolUseId"), call.get("name"), call.get("input"))

        # boto3 keeps only the name of a block that it does not know, and that cannot be sent back.
        known_fields = omit(block, "SDK_UNKNOWN_MEMBER")
        return self.reply.add("native", native=deepcopy(known_fields))

    def _read_stop(self, fields: JSON) -> None:
        reason = fields.get("stopReason")
        if reason in _MALFORMED:
            raise ProviderError(f"The provider rejected its model's output: {reason}.", "malformed_tool_call")
        self.reply.stop(reason, FINISH)

    def _read_usage(self, fields: JSON) -> None:
        usage = fields.get("usage")
        if not usage:
            return
        read = usage.get("cacheReadInputTokens")
        written = usage.get("cacheWriteInputTokens")
        input_tokens = sum_of_counts(usage.get("inputTokens"), read, written)
        self.reply.count(input_tokens, usage.get("outputTokens"), read=read, written=written)
