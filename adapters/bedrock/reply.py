"""Reads a whole Converse response. A stream's blocks have the same fields, so `stream.py` builds on this."""

from contextlib import suppress
from copy import deepcopy

from toolcall._internal.json import JSON, omit
from toolcall.messages.arguments import parse_arguments
from toolcall.wire import Decoder, Part, failure
from toolcall.wire.counts import sum_of_counts

from ..citations.blocks import bedrock_citations
from ..finish_reasons import FINISH_REASONS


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
            part = self.reply.add("text", text)
            self.reply.cited += bedrock_citations(block["citationsContent"].get("citations"), part)
            return part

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
        self.reply.stop(fields.get("stopReason"), FINISH_REASONS)

    def _read_usage(self, fields: JSON) -> None:
        usage = fields.get("usage")
        if not usage:
            return
        read = usage.get("cacheReadInputTokens")
        written = usage.get("cacheWriteInputTokens")
        input_tokens = sum_of_counts(usage.get("inputTokens"), read, written)
        total = usage.get("totalTokens")
        self.reply.count(input_tokens, usage.get("outputTokens"), read=read, written=written, total=total)
