"""A conversation in Converse, to and from messages."""

import mimetypes
from collections.abc import Iterator
from typing import Any

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall.messages.content import MEDIA, Block, text_block
from toolcall.wire import Profile
from toolcall.wire.content import mime_type_of
from toolcall.wire.history_format import HistoryFormat, Piece, split_at_results

from ..facts.amazon import DOCUMENT_FORMATS
from .formats import GUARDED, document_format, document_name, is_run_by_provider, text_content

_DOCUMENT_TYPES = {"md": "text/markdown"} | {name: mime_type for mime_type, name in DOCUMENT_FORMATS.items()}
_DOCUMENT_NAMES = ("csv", "html", "txt", *_DOCUMENT_TYPES)


class BedrockHistory(HistoryFormat):
    """`system` and `messages`. A call that the provider ran and answered within a reply is a call and its result."""

    prefers_system_field = True
    server_fields = ("promptVariables",)
    spelling_keys = (*HistoryFormat.spelling_keys, "json", "name", "cachePoint")

    def __init__(self, origin: str, profile: Profile) -> None:
        super().__init__(origin, profile)
        self._result_types: dict[str, str | None] = {}  # Of the results in the latest entry, by their calls' ids.
        self._document_count = 0

    @classmethod
    def recognizes(cls, entry: JSON) -> bool:
        """Look for a block that is named by its key."""
        blocks = entry.get("content")
        return isinstance(blocks, list) and any(isinstance(block, dict) and "type" not in block for block in blocks)

    def writes_cache_marks(self) -> bool:
        """Cache points are part of the wire, whichever models take them."""
        return True

    def split(self, entries: list[JSON]) -> Iterator[Piece]:
        """Give each result a piece of its own, with the cache point after it."""
        for entry in entries:
            blocks = entry["content"] if isinstance(entry.get("content"), list) else []
            results = [block["toolResult"] for block in blocks if _is_result(block)]
            self._result_types = {str(result.get("toolUseId")): result.get("type") for result in results}
            yield from split_at_results(entry, "content", _starts_piece)

    def joins(self, previous: BaseMessage | None, message: BaseMessage) -> bool:
        """Results and the user's next words share an entry."""
        return isinstance(previous, ToolMessage) and isinstance(message, ToolMessage | HumanMessage)

    def as_list(self, content: Any) -> list[Any]:
        """Return the blocks, which have no shorter form."""
        if not isinstance(content, list):
            raise ValueError("its content must be a list of blocks")
        return content

    def read(self, entries: list[JSON]) -> BaseMessage:
        """Read an entry, or a result from one."""
        [entry] = entries
        blocks = self.as_list(entry["content"])
        if not blocks or not _is_result(blocks[0]):
            return self.message(entry["role"], self._read_blocks(blocks, entry["role"] == "assistant"))
        result = blocks[0]["toolResult"]
        content = self._read_blocks([*self.as_list(result.get("content", [])), *blocks[1:]], is_reply=False)
        content = [block for block in content if not _is_cache_point(block.get("native"))]  # A result cannot hold one.
        message = ToolMessage(content, tool_call_id=result["toolUseId"])
        if result.get("status") == "error":
            message.status = "error"
        return message

    def read_system(self, value: Any) -> list[Block]:
        """Read the system prompt's blocks."""
        return self._read_blocks(self.as_list(value), is_reply=False)

    def _read_blocks(self, given: list[Any], is_reply: bool) -> list[Block]:
        blocks: list[Block] = []
        for block in given:
            if _is_cache_point(block) and blocks and blocks[-1]["type"] in ("text", *MEDIA):
                blocks[-1]["cache_control"] = without_none(type="ephemeral", ttl=block["cachePoint"].get("ttl"))
            elif is_reply:
                blocks.append(self._read_reply_block(block))
            else:
                blocks.append(self._read_input_block(block))
        return blocks

    def _read_input_block(self, block: Any) -> Block:
        match block:
            case {"text": str(text)}:
                return text_block(text)
            case {"guardContent": {"text": {"text": str(text)} as guarded}}:
                return self.own(text_block(text), {GUARDED: omit(guarded, "text")})
            case {"json": value}:
                return text_block(dumps(value))
            case {"document": {"format": str(name), "source": {"bytes": str(data)}} as document}:
                mime_type = _DOCUMENT_TYPES.get(name) or mimetypes.guess_type(f"file.{name}")[0]
                if mime_type:
                    return without_none(type="file", base64=data, mime_type=mime_type, filename=document.get("name"))
            case dict() if len(block) == 1:
                match next(iter(block.items())):
                    case ("image" | "video" | "audio") as kind, {"format": str(name), "source": {"bytes": str(data)}}:
                        return {"type": kind, "base64": data, "mime_type": f"{kind}/{name}"}
        return self.opaque(block)

    def _read_reply_block(self, block: Any) -> Block:
        match block:
            case {"text": str(text)}:
                return text_block(text)
            case {"citationsContent": {"content": list(pieces)}}:
                return text_block("".join(piece.get("text", "") for piece in pieces))
            case {"reasoningContent": dict(reasoning)}:
                fields = reasoning.get("reasoningText", reasoning)
                return self.reasoning(fields.get("text"), omit(fields, "text"))
            case {"toolUse": dict(given)}:
                call = self.call(given.get("toolUseId"), given.get("name"), given.get("input"))
                if given.get("type") != "server_tool_use":
                    return call
                if call["id"] in self._result_types:  # Without its result, it would pass for the client's to run.
                    return self.with_fields(call, {"type": given["type"], "result": self._result_types[call["id"]]})
        return self.opaque(block)

    def write(self, message: BaseMessage, blocks: list[Block]) -> list[JSON]:
        """Write one entry."""
        content = self.write_system(blocks)
        if isinstance(message, ToolMessage):
            return [self._write_result(message, content)]
        if isinstance(message, AIMessage):
            return [{"role": "assistant", "content": content}]
        return [{"role": "user" if isinstance(message, HumanMessage) else "system", "content": content}]

    def write_system(self, blocks: list[Block]) -> Any:
        """Write blocks, with a cache point after each that is marked."""
        content = []
        for block in blocks:
            content += self.written([block], self._write_block)
            if block.get("cache_control"):
                content.append({"cachePoint": without_none(type="default", ttl=block["cache_control"].get("ttl"))})
        return content

    def _write_result(self, message: ToolMessage, content: list[JSON]) -> JSON:
        cache_points = [block for block in content if _is_cache_point(block)]
        inner = [block for block in content if not _is_cache_point(block)]
        result = {"toolUseId": message.tool_call_id, "content": inner}
        if message.status == "error":
            result["status"] = "error"
        call = self.calls.get(message.tool_call_id, {})
        role = "user"
        if is_run_by_provider(call):
            role = "assistant"
            result |= without_none(type=call["native"].get("result"))
        return {"role": role, "content": [{"toolResult": result}, *cache_points[-1:]]}

    def _write_block(self, block: Block) -> JSON | None:
        native = block.get("native")
        match block["type"]:
            case "text":
                return text_content(block)
            case "tool_call":
                call = {"toolUseId": block["id"], "name": block["name"], "input": self.arguments_object(block)}
                return {"toolUse": call | omit(native or {}, "result")}
            case "reasoning" if native and "redactedContent" in native:
                return {"reasoningContent": native}
            case "reasoning":
                return {"reasoningContent": {"reasoningText": {"text": block.get("reasoning", ""), **(native or {})}}}
            case kind if kind in MEDIA and "base64" in block:
                return self._write_attachment(block)
        return None

    def _write_attachment(self, block: Block) -> JSON | None:
        source = {"bytes": block["base64"]}
        mime_type = mime_type_of(block)
        kind, _, subtype = mime_type.partition("/")
        if kind in ("image", "video", "audio"):
            return {kind: {"format": subtype, "source": source}}
        name = "md" if mime_type == "text/markdown" else document_format(mime_type)
        if name not in _DOCUMENT_NAMES:
            return None
        self._document_count += 1
        label = document_name(block.get("filename", "document"), self._document_count)
        return {"document": {"format": name, "name": label, "source": source}}


def _is_result(block: object) -> bool:
    return isinstance(block, dict) and isinstance(block.get("toolResult"), dict)


def _is_cache_point(block: object) -> bool:
    return isinstance(block, dict) and isinstance(block.get("cachePoint"), dict)


def _starts_piece(first: object, block: object) -> bool:
    return _is_result(block) or (_is_result(first) and not _is_cache_point(block))
