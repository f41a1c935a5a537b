"""A conversation in Anthropic Messages, to and from messages."""

import base64
from collections.abc import Iterator
from typing import Any

from toolcall._internal.json import JSON, omit
from toolcall.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall.messages.content import MEDIA, Block, text_block
from toolcall.wire.content import mime_type_of
from toolcall.wire.history_format import HistoryFormat, Piece, media_block, split_at_results, with_cache_mark

from .attachments import attachment


class AnthropicHistory(HistoryFormat):
    """`system` and `messages`."""

    prefers_system_field = True
    spelling_keys = (*HistoryFormat.spelling_keys, "toolset_name")

    @classmethod
    def recognizes(cls, entry: JSON) -> bool:
        """Look for a call, a result, signed thinking or an attachment's source."""
        blocks = entry.get("content")
        return isinstance(blocks, list) and any(_is_only_anthropics(block) for block in blocks)

    def split(self, entries: list[JSON]) -> Iterator[Piece]:
        """Give each result a piece of its own."""
        for entry in entries:
            if entry.get("role") == "user":
                yield from split_at_results(entry, "content", lambda *pair: any(map(_is_result, pair)))
            else:
                yield Piece([entry])

    def joins(self, previous: BaseMessage | None, message: BaseMessage) -> bool:
        """Results and the user's next words share an entry."""
        return isinstance(previous, ToolMessage) and isinstance(message, ToolMessage | HumanMessage)

    def read(self, entries: list[JSON]) -> BaseMessage:
        """Read an entry, or a result from one."""
        [entry] = entries
        blocks = self.as_list(entry["content"])
        if entry["role"] == "assistant":
            return self.message("assistant", [self._read_reply_block(block) for block in blocks])
        if entry["role"] == "user" and blocks and _is_result(blocks[0]):
            return self._read_result(blocks[0])
        return self.message(entry["role"], self.read_system(blocks))

    def read_system(self, value: Any) -> list[Block]:
        """Read a string, or blocks that the model did not write."""
        return [self._read_input_block(block) for block in self.as_list(value)]

    def _read_result(self, result: JSON) -> ToolMessage:
        blocks = self.read_system(result.get("content"))
        if blocks and blocks[-1]["type"] != "native":
            blocks[-1] = with_cache_mark(blocks[-1], result)
        message = ToolMessage(blocks, tool_call_id=result["tool_use_id"])
        if result.get("is_error"):
            message.status = "error"
        return message

    def _read_input_block(self, block: Any) -> Block:
        match block:
            case {"type": "text", "text": str(text)}:
                return with_cache_mark(text_block(text), block)
            case {"type": "image" | "document", "source": dict()} if media := media_block(block):
                fields = omit(block, "type", "source", "cache_control")
                return with_cache_mark(self.with_fields(media, fields), block)
        return self.opaque(block)

    def _read_reply_block(self, block: Any) -> Block:
        match block:
            case {"type": "text", "text": str(text)}:
                cited = self.with_fields(text_block(text), {"citations": block.get("citations")})
                return with_cache_mark(cited, block)
            case {"type": "thinking" | "redacted_thinking"}:
                return self.reasoning(block.get("thinking"), omit(block, "thinking"))
            case {"type": "tool_use"}:
                fields = omit(block, "type", "id", "name", "input")
                if fields.get("caller") == {"type": "direct"}:
                    del fields["caller"]
                return self.with_fields(self.call(block.get("id"), block.get("name"), block.get("input")), fields)
        return self.opaque(block)

    def write(self, message: BaseMessage, blocks: list[Block]) -> list[JSON]:
        """Write one entry."""
        content = self.write_system(blocks)
        if isinstance(message, ToolMessage):
            return [{"role": "user", "content": [self._write_result(message, content)]}]
        if isinstance(message, AIMessage):
            return [{"role": "assistant", "content": content}]
        return [{"role": "user" if isinstance(message, HumanMessage) else "system", "content": content}]

    def write_system(self, blocks: list[Block]) -> Any:
        """Write plain text as a string, and anything else as blocks."""
        return self.shortest(self.written(blocks, self._write_block))

    def _write_result(self, message: ToolMessage, content: Any) -> JSON:
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": content}
        if message.status == "error":
            result["is_error"] = True
        call_fields = self.calls.get(message.tool_call_id, {}).get("native", {})
        if "toolset_name" in call_fields:
            result["toolset_name"] = call_fields["toolset_name"]
        return result

    def _write_block(self, block: Block) -> JSON | None:
        native = block.get("native", {})
        match block["type"]:
            case "text":
                return with_cache_mark({"type": "text", "text": block["text"], **native}, block)
            case "tool_call":
                call = {"type": "tool_use", "id": block["id"], "name": block["name"]}
                return {**call, "input": self.arguments_object(block), **native}
            case "reasoning" if native.get("type") == "thinking":
                return {**native, "thinking": block.get("reasoning", "")}
            case "reasoning" if native:
                return dict(native)
            case kind if kind in MEDIA and (written := _write_attachment(block)):
                return with_cache_mark(written, block)
        return None


def _write_attachment(block: Block) -> JSON | None:
    mime_type = mime_type_of(block)
    is_media = mime_type.startswith("image/") or mime_type == "application/pdf"
    if is_media or (block["type"] == "file" and "base64" not in block):
        return attachment(block)
    if mime_type != "text/plain" or "base64" not in block:
        return None
    try:
        text = base64.b64decode(block["base64"]).decode()
    except ValueError:
        return None
    return attachment(block) | {"source": {"type": "text", "media_type": mime_type, "data": text}}


def _is_result(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") == "tool_result"


def _is_only_anthropics(block: object) -> bool:
    match block:
        case {"type": "thinking", "thinking": str(), "signature": _} | {"type": str(), "source": _}:
            return True
        case {"type": str(kind)}:
            return kind.endswith(("tool_use", "tool_result", "redacted_thinking"))
    return False
