"""Reads a whole Anthropic message. A stream starts with one too, so `stream.py` builds on this."""

from toolcall._internal.json import JSON, omit, without_none
from toolcall.messages.references import id_in
from toolcall.wire import Decoder, Part, Reply, failure
from toolcall.wire.counts import sum_of_counts

from ..finish_reasons import FINISH_REASONS
from .client_tools import is_taken_for_another_tool
from .server_calls import SERVER_CALLS

# The turn goes on when the conversation is sent back as it is.
_PAUSES = ("pause_turn", "compaction")
_SERVER_CALL_IDS = ("srvtoolu_", "mcptoolu_")


class AnthropicParser(Decoder):
    """Reads content blocks. Those of provider-side tools are kept whole, to go back unchanged."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._usage: JSON = {}

    def whole(self, body: JSON) -> None:
        """Read a message."""
        if not isinstance(body.get("content"), list):
            raise failure(body)
        self.reply.id = body.get("id")
        self.reply.metadata |= without_none(model_name=body.get("model"))
        for block in body["content"]:
            part = self._start_block(block)
            if part.kind == "tool_call":
                self.reply.write_arguments(part, block.get("input"))
            part.closed = True
        self._read_stop(body)
        self._read_usage(body.get("usage"))

    def close(self) -> None:
        """Make an invalid call of each unknown block that waits for the client."""
        if self.reply.metadata.get("paused"):
            return  # The server will carry on by itself.
        blocks = {part: part.native for part in self.reply.parts if part.kind == "native" and part.native}
        answered = {id_in(block, "tool_use_id") for block in blocks.values()}
        for part, block in blocks.items():
            if _may_be_a_clients_call(block) and id_in(block, "id") not in answered - {None}:
                self.reply.parts.remove(part)  # It goes back as an ordinary call, which a result can answer.
                self.reply.refuse_unknown(block.get("id"), block["type"], omit(block, "type", "id"))

    def _start_block(self, block: JSON) -> Part:
        """Add a block to the reply. A call is added without its input, which a stream has yet to send."""
        match block.get("type"):
            case "text":
                return self.reply.add("text", block.get("text"), _citations_of(block))
            case "thinking" | "redacted_thinking":
                return self.reply.add("reasoning", block.get("thinking"), omit(block, "thinking"))
            case "tool_use":
                return self._start_call(block)
            case "fallback":  # The model that wrote the blocks so far has refused, and another takes over.
                self.reply.discard_calls()
                return self.reply.add("native", native=dict(block))
            case _:
                return self.reply.add("native", native=dict(block))

    def _start_call(self, block: JSON) -> Part:
        toolset_name = block.get("toolset_name")
        native = without_none(caller=_caller_of(block), toolset_name=toolset_name)
        call = self.reply.add_call(block.get("id"), block.get("name"), native=native or None)
        if toolset_name and is_taken_for_another_tool(call.name, toolset_name, self.reply.toolset):
            self.reply.refuse(call, "not_allowed", f"The {toolset_name} toolset's {call.name} is not available.")
        return call

    def _read_stop(self, fields: JSON) -> None:
        reason = fields.get("stop_reason")
        self.reply.stop(reason, FINISH_REASONS)
        self.reply.metadata |= without_none(container=fields.get("container"))
        if reason in _PAUSES:
            self.reply.metadata["paused"] = True

    def _read_usage(self, update: JSON | None) -> None:
        if not update:
            return
        usage = self._usage
        for name, value in without_none(**update).items():
            # Counts only grow, so a later zero is a gateway's filler.
            if value or name not in usage:
                usage[name] = value

        read = usage.get("cache_read_input_tokens")
        written = usage.get("cache_creation_input_tokens")
        input_tokens = sum_of_counts(usage.get("input_tokens"), read, written)
        output_details = usage.get("output_tokens_details", {})
        self.reply.count(
            input_tokens,
            usage.get("output_tokens"),
            read=read,
            written=written,
            reasoning=output_details.get("thinking_tokens"),
            total=usage.get("total_tokens"),
        )


def _citations_of(text: JSON) -> JSON | None:
    citations = text.get("citations")
    if not citations:
        return None
    return {"citations": [*citations]}  # A copy, since a stream adds to it.


def _caller_of(call: JSON) -> JSON | None:
    """Return who made a call, unless it was the model itself."""
    caller: JSON | None = call.get("caller")
    if not caller or caller == {"type": "direct"}:
        return None
    return caller


def _may_be_a_clients_call(block: JSON) -> bool:
    kind = block.get("type")
    if not isinstance(kind, str) or kind in SERVER_CALLS or str(block.get("id")).startswith(_SERVER_CALL_IDS):
        return False
    return kind.endswith(("_use", "_call")) or {"id", "input"} <= block.keys()
