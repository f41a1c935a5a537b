"""A conversation in Chat Completions, to and from messages. Mistral's and Cohere's differ from it in a few parts."""

import re
from typing import Any

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall.messages.content import MEDIA, Block, text_block
from toolcall.wire.assistant_content import WRITTEN_BETWEEN
from toolcall.wire.client_tools import FREE_TEXT_PARAMETER
from toolcall.wire.history_format import HistoryFormat, media_block, with_cache_mark
from toolcall.wire.text_calls.formats import THINK_TAGS

from .custom_tools import CUSTOM_CALL, custom_call
from .formats import chat_attachment, file_block, reasoning_fields, thinking_chunk
from .reply import REASONING_FIELDS, thinking_text

# The fields of an assistant's message that go back to the host with its reasoning.
_REASONING_DATA = ("reasoning_details", "extra_content")


class ChatHistory(HistoryFormat):
    """`messages`."""

    has_names = True
    spelling_keys = (*HistoryFormat.spelling_keys, "name", "arguments")

    # The id that was made for the latest call in the older `function_call` field.
    _legacy_id = ""

    def read(self, entries: list[JSON]) -> BaseMessage:
        """Read an entry."""
        [entry] = entries
        role = entry["role"]
        if role == "assistant":
            return self.message(role, self.read_reply(entry), entry.get("name"))
        blocks = self.read_system(entry["content"] if role == "user" else entry.get("content"))
        if role == "tool":
            return ToolMessage(blocks, tool_call_id=entry.get("tool_call_id") or "", name=entry.get("name"))
        if role == "function":
            call_id = self._legacy_id or self.make_id(entry.get("name"))
            self._legacy_id = ""
            return ToolMessage(blocks, tool_call_id=call_id, name=entry.get("name"))
        return self.message(role, blocks, entry.get("name"))

    def read_system(self, value: Any) -> list[Block]:
        """Read a string, or parts that the model did not write."""
        return [self.read_part(part) for part in self.as_list(value)]

    def read_part(self, part: Any) -> Block:
        """Read a content part that the model did not write."""
        media = None
        match part:
            case str():
                return text_block(part)
            case {"type": "text", "text": str(text)}:
                return with_cache_mark(text_block(text), part)
            case {"type": "document", "document": {"data": data}}:  # Cohere's, in a result.
                return text_block(data if isinstance(data, str) else dumps(data))
            case {"type": "file", "file": dict(file)}:
                media = file_block(file)
            case {"type": "document_url", "document_url": str(url)}:
                media = media_block({"type": "file", "url": url, "filename": part.get("document_name")})
            case {"type": "image_url" | "input_audio"}:
                media = media_block(part)
        return with_cache_mark(media, part) if media else self.opaque(part)

    def read_reply(self, entry: JSON) -> list[Block]:
        """Read an assistant's reasoning, content and calls."""
        blocks = self._read_reasoning(entry)
        content = entry.get("content") or entry.get("refusal")
        if isinstance(content, str):
            blocks += self._read_text(content)
        else:
            blocks += [self.read_reply_part(part) for part in self.as_list(content)]

        if not isinstance(entry.get("tool_calls"), list | None):
            raise ValueError("its tool_calls must be a list")
        blocks += [self._read_call(call) for call in entry.get("tool_calls") or ()]
        function = entry.get("function_call")
        if function and any(function.values()):
            self._legacy_id = self.make_id(function.get("name"))
            blocks.append(self.call(self._legacy_id, function.get("name"), function.get("arguments")))
        return blocks

    def read_reply_part(self, part: Any) -> Block:
        """Read a content part that the model wrote."""
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                return with_cache_mark(text_block(text), part)
            case {"type": "thinking"}:
                return self.reasoning(thinking_text(part), {"field": "content", **omit(part, "type", "thinking")})
        return self.opaque(part)

    def _read_reasoning(self, entry: JSON) -> list[Block]:
        native = {key: entry[key] for key in _REASONING_DATA if entry.get(key)}
        for field in REASONING_FIELDS:
            if entry.get(field) and isinstance(entry[field], str):
                return [self.reasoning(entry[field], {"field": field, **native})]
        return [self.reasoning("", native)] if native else []

    def _read_text(self, text: str) -> list[Block]:
        """Read text, which may start with a think block."""
        for start_tag, end_tag in THINK_TAGS.items():
            opening = re.match(rf"\s*{re.escape(start_tag)}\s*", text)
            if opening is None or end_tag not in text:
                continue
            inside, _, rest = text[opening.end() :].partition(end_tag)
            thought = inside.rstrip()
            answer = rest.lstrip()
            closing = text[opening.end() + len(thought) : len(text) - len(answer)]
            reasoning = self.reasoning(thought, {WRITTEN_BETWEEN: [opening[0], closing]})
            return [reasoning, *self.as_list(answer)]
        return [text_block(text)] if text else []

    def _read_call(self, given: JSON) -> Block:
        if given.get("custom"):
            custom = given["custom"]
            call = self.call(given.get("id"), custom.get("name"), {FREE_TEXT_PARAMETER: custom.get("input")})
            return self.own(call, dict(CUSTOM_CALL))
        if "function" not in given and given.get("type") not in (None, "function", "tool_call"):
            call = self.call(given.get("id"), given["type"], omit(given, "id", "type"))
            reason = f"This client cannot run a {given['type']}."
            return {**call, "args": self.arguments_text(call), "kind": "not_allowed", "error": reason}
        function = given["function"]
        call = self.call(given.get("id"), function.get("name"), function.get("arguments"))
        return self.with_fields(call, omit(given, "id", "type", "function", "index", "custom"))

    def write(self, message: BaseMessage, blocks: list[Block]) -> list[JSON]:
        """Write one entry."""
        if isinstance(message, ToolMessage):
            return [self._write_result(message, blocks)]
        name = without_none(name=message.name) if self.has_names else {}
        if isinstance(message, AIMessage):
            return [self._write_reply(blocks) | name]
        role = "user" if isinstance(message, HumanMessage) else "system"
        return [{"role": role, "content": self.write_system(blocks), **name}]

    def write_system(self, blocks: list[Block]) -> Any:
        """Write plain text as a string, and anything else as parts."""
        return self.shortest(self.written(blocks, self.write_part))

    def write_part(self, block: Block) -> JSON | None:
        """Write a content part."""
        if block["type"] == "text":
            return with_cache_mark(text_block(block["text"]), block)
        if block["type"] == "reasoning" and "native" in block:
            return thinking_chunk(block)
        part = self.write_attachment(block) if block["type"] in MEDIA else None
        return part and with_cache_mark(part, block)

    def write_attachment(self, block: Block) -> JSON | None:
        """Write an image, a sound or a file. Only an image can be given by its URL."""
        is_image = block["mime_type"].startswith("image/")
        if block["type"] == "video" or ("url" in block and not is_image):
            return None
        return chat_attachment(block)

    def write_reasoning(self, block: Block) -> JSON | None:
        """Return the fields of an assistant's entry that hold a reasoning block, or `None` if it is a part."""
        if "native" not in block:
            return {REASONING_FIELDS[0]: block.get("reasoning", "")}
        return None if block["native"].get("field") == "content" else reasoning_fields(block)

    def _write_result(self, message: ToolMessage, blocks: list[Block]) -> JSON:
        self.lose_error_flag(message)
        content = self.write_system(blocks)
        if message.tool_call_id in self.made_ids:
            name = self.calls.get(message.tool_call_id, {}).get("name", message.name)
            return {"role": "function", "name": name, "content": content}
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}

    def _write_reply(self, blocks: list[Block]) -> JSON:
        fields: JSON = {}
        content = []
        for block in blocks:
            reasoning = self.write_reasoning(block) if block["type"] == "reasoning" else None
            if reasoning is not None:
                _add_reasoning(fields, reasoning)
            elif block["type"] != "tool_call":
                content.append(block)
            elif block["id"] in self.made_ids:
                fields["function_call"] = self._write_call(block)["function"]
            else:
                fields.setdefault("tool_calls", []).append(self._write_call(block))

        if all(block.keys() == {"type", "text"} for block in content):
            # As a reply's `text` joins them, and so that a think block and its answer are one string again.
            content = self.as_list("".join(block["text"] for block in content))
        has_calls = "tool_calls" in fields or "function_call" in fields
        return {"role": "assistant", "content": self.write_system(content) or (None if has_calls else ""), **fields}

    def _write_call(self, block: Block) -> JSON:
        custom = custom_call(block) if isinstance(block["args"], dict) else None
        function = {"name": block["name"], "arguments": self.arguments_text(block)}
        return custom or {"id": block["id"], "type": "function", "function": function, **_call_fields(block)}


def _call_fields(block: Block) -> JSON:
    return omit(block.get("native", {}), "type")


def _add_reasoning(fields: JSON, reasoning: JSON) -> None:
    for key, value in reasoning.items():
        continues = key in fields and isinstance(value, str | list)
        fields[key] = fields[key] + value if continues else value
