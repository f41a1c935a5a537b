"""A conversation in Gemini's `generateContent`, to and from messages."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pydantic.alias_generators import to_camel

from toolcall._internal.json import JSON, dumps, omit
from toolcall.messages import AIMessage, BaseMessage, ToolMessage
from toolcall.messages.content import MEDIA, Block, text_block
from toolcall.wire import Profile
from toolcall.wire.history_format import HistoryFormat, Piece, split_at_results

from .attachments import attachment
from .computer import ACKNOWLEDGEMENT, DECISION, is_acknowledged

# The API takes URL-safe base64 too, and its SDK writes that. Other providers do not.
_STANDARD_BASE64 = str.maketrans("-_", "+/")


class GeminiHistory(HistoryFormat):
    """`systemInstruction` and `contents`, in camel case or in snake case."""

    turns_field = "contents"
    system_fields = ("systemInstruction", "system_instruction")
    has_system_entries = False
    prefers_system_field = True
    blocks_key = "parts"
    server_fields = ("cachedContent", "cached_content")
    spelling_keys = (*HistoryFormat.spelling_keys, "response")

    def __init__(self, origin: str, profile: Profile) -> None:
        super().__init__(origin, profile)
        # For each tool, the ids of the calls that wait for a result. One without an id answers the first.
        self._waiting: dict[str, deque[str]] = defaultdict(deque)
        self._answered: set[str] = set()
        self._reply_is_over = False

    @classmethod
    def recognizes(cls, entry: JSON) -> bool:
        """Look for parts."""
        return "parts" in entry

    def request_fields(self, request: JSON) -> JSON:
        """The SDK takes the system prompt in `config`."""
        config = request.get("config")
        return config | request if isinstance(config, dict) else request

    def entries_in(self, turns: Any) -> Any:
        """The SDK takes text and parts in place of a user's entry."""
        entries = []
        for are_parts, items in groupby(_listed(turns), _is_loose_part):
            if are_parts:
                entries += _entries_of_parts([{"text": item} if isinstance(item, str) else item for item in items])
            else:
                entries += items
        return entries

    def split(self, entries: list[JSON]) -> Iterator[Piece]:
        """Give each result a piece of its own."""
        for entry in entries:
            yield from split_at_results(entry, "parts", lambda *pair: any(map(_is_result, pair)))

    def joins(self, previous: BaseMessage | None, message: BaseMessage) -> bool:
        """The results of one reply share an entry."""
        return isinstance(previous, ToolMessage) and isinstance(message, ToolMessage)

    def as_list(self, content: Any) -> list[Any]:
        """Return the parts. One part may stand without a list."""
        return _listed(content)

    def read(self, entries: list[JSON]) -> BaseMessage:
        """Read an entry, or a result from one."""
        [entry] = entries
        if "parts" not in entry and omit(entry, "role"):
            raise ValueError('it has no "parts"')
        parts = [_camel_case(part) for part in _listed(entry.get("parts"))]
        if parts and _is_result(parts[0]):
            return self._read_result(_camel_case(parts[0]["functionResponse"]))
        role = entry.get("role") or "user"
        if role in ("model", "assistant"):
            if self._reply_is_over:  # Calls that were left without a result get none now.
                self._waiting.clear()
                self._answered.clear()
            self._reply_is_over = False
            return self.message("assistant", [self._read_reply_part(part) for part in parts])
        self._reply_is_over = True
        return self.message(role, [self._read_input_part(part) for part in parts])

    def read_system(self, value: Any) -> list[Block]:
        """Read an entry, or the text or parts that the SDK takes for one."""
        parts = value["parts"] if isinstance(value, dict) and "parts" in value else value
        return [self._read_input_part(_camel_case(part)) for part in _listed(parts)]

    def _read_result(self, result: JSON) -> ToolMessage:
        response = result.get("response")
        text = _response_text(response)
        blocks = [text_block(text)] if text else []
        blocks += self.read_system(result.get("parts"))

        message = ToolMessage(blocks, tool_call_id=self._id_of_result(result), name=result.get("name"))
        if isinstance(response, dict) and response.get("error"):
            message.status = "error"
        if is_acknowledged(response):
            message.artifact = {ACKNOWLEDGEMENT: True}
        return message

    def _id_of_result(self, result: JSON) -> str:
        given = result.get("id")
        waiting = self._waiting[str(result.get("name"))]
        while waiting and waiting[0] in self._answered:
            waiting.popleft()
        if given and (given in self.calls or not waiting or waiting[0] not in self.made_ids):
            call_id = str(given)
        else:
            call_id = waiting.popleft() if waiting else self.make_id(result.get("name"))
        self._answered.add(call_id)
        self._reply_is_over = True
        return call_id

    def _read_input_part(self, part: JSON) -> Block:
        if isinstance(part.get("text"), str):
            return text_block(part["text"])
        match _camel_case(part.get("inlineData") or part.get("fileData") or {}):
            case {"mimeType": str(mime_type), "data": str(data)} if mime_type:
                source = {"base64": data.translate(_STANDARD_BASE64)}
            case {"mimeType": str(mime_type), "fileUri": str(url)} if mime_type and url:
                source = {"url": url}
            case _:
                return self.opaque(part)
        kind = mime_type.partition("/")[0]
        block = {"type": kind if kind in MEDIA else "file", **source, "mime_type": mime_type}
        return self.with_fields(block, omit(part, "inlineData", "fileData"))

    def _read_reply_part(self, part: JSON) -> Block:
        if "functionCall" in part:
            given = part["functionCall"]
            call = self.call(given.get("id") or self.make_id(given.get("name")), given.get("name"), given.get("args"))
            self._waiting[call["name"]].append(call["id"])
            fields = omit(part, "functionCall")
            # Without native data, the call's result would come to the builder without its artifact.
            needs_native = isinstance(call["args"], dict) and DECISION in call["args"]
            return self.own(call, fields) if fields or needs_native else call

        text = part.get("text")
        fields = omit(part, "text", "thought")
        if not isinstance(text, str) or (fields and not text.strip()):
            return self.opaque(part)
        if part.get("thought"):
            return self.reasoning(text, fields)
        return self.with_fields(text_block(text), fields)

    def write(self, message: BaseMessage, blocks: list[Block]) -> list[JSON]:
        """Write one entry."""
        if isinstance(message, ToolMessage):
            return [{"role": "user", "parts": [{"functionResponse": self._write_result(message, blocks)}]}]
        role = "model" if isinstance(message, AIMessage) else "user"
        return [{"role": role, "parts": self.written(blocks, self._write_part)}]

    def write_system(self, blocks: list[Block]) -> Any:
        """Write the system prompt."""
        return {"parts": self.written(blocks, self._write_part)}

    def _write_result(self, message: ToolMessage, blocks: list[Block]) -> JSON:
        call = self.calls.get(message.tool_call_id, {})
        name = call.get("name") or message.name or ""
        if not name:
            self.notes.note("content", f"The result for {message.tool_call_id!r} lacks its tool's name.", lossy=True)
        text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
        response = {"error" if message.status == "error" else "output": text}
        if "native" in call and is_acknowledged(message.artifact):
            response[ACKNOWLEDGEMENT] = "true"

        result: JSON = {**self._id_field(message.tool_call_id), "name": name, "response": response}
        parts = self.written([block for block in blocks if block["type"] != "text"], self._write_part)
        if parts:
            result["parts"] = parts
        return result

    def _write_part(self, block: Block) -> JSON | None:
        native = block.get("native", {})
        match block["type"]:
            case "text":
                return {"text": block["text"], **native}
            case "tool_call":
                call = {**self._id_field(block["id"]), "name": block["name"], "args": self.arguments_object(block)}
                return {"functionCall": call, **native}
            case "reasoning":
                return {"text": block.get("reasoning", ""), "thought": True, **native}
            case kind if kind in MEDIA:
                return attachment(block)
        return None

    def _id_field(self, call_id: str) -> JSON:
        return {} if call_id in self.made_ids else {"id": call_id}


def _response_text(response: object) -> str:
    """Return a result's text, which is JSON unless the response has the form that the builder gives text."""
    match response:
        case None:
            return ""
        case {"output": str(text), **others} | {"error": str(text), **others} if not others:
            return text
    return dumps(response)


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _camel_case(fields: Any) -> JSON:
    """Return an object's fields that are set, under the names that replies use. Text stands for a part."""
    if isinstance(fields, str):
        return {"text": fields}
    return {to_camel(key) if "_" in key else key: value for key, value in fields.items() if value is not None}


def _is_result(part: object) -> bool:
    return isinstance(part, dict) and bool(part.get("functionResponse") or part.get("function_response"))


def _is_loose_part(item: object) -> bool:
    if isinstance(item, dict):
        return bool(item) and item.keys().isdisjoint(("parts", "role", "type", "content"))
    return isinstance(item, str)


def _entries_of_parts(parts: list[JSON]) -> list[JSON]:
    """Return loose parts as the SDK groups them: calls are the model's, and the rest are the user's."""
    runs = groupby(parts, lambda part: "functionCall" in _camel_case(part))
    return [{"role": "model" if are_calls else "user", "parts": list(run)} for are_calls, run in runs]
