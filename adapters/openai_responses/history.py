"""A conversation in OpenAI Responses, to and from messages."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from toolcall.messages.content import MEDIA, Block, text_block
from toolcall.messages.references import id_in
from toolcall.wire.adjustments import Adjustments
from toolcall.wire.approvals import approves
from toolcall.wire.client_tools import FREE_TEXT_PARAMETER
from toolcall.wire.history_format import HistoryFormat, Piece, media_block
from toolcall.wire.reply import CUT_OFF

from ..openai_chat.formats import file_block
from .call_items import call_fields, kind_of_call
from .content import content_part
from .kind_reader import TOOL_NAMES, arguments_of, call_id_of, kept_fields
from .kinds import APPROVAL, COMPUTER, CUSTOM, KINDS, PATCH, SHELL, is_in_a_container
from .reply import FOLLOWED_BY
from .result_items import ACKNOWLEDGED, APPROVAL_RESPONSE, ResultItems

_FUNCTION = "function_call"
_RESULTS = (APPROVAL_RESPONSE, *(f"{kind}_output" for kind in (_FUNCTION, *KINDS)))


class ResponsesHistory(HistoryFormat):
    """`instructions` and `input`. The items between the client's own make one reply, whoever added them."""

    turns_field = "input"
    system_fields = ("instructions",)
    server_fields = ("previous_response_id", "conversation", "prompt")
    spelling_keys = (*HistoryFormat.spelling_keys, "name", "namespace", "logprobs", "prompt_cache_breakpoint")

    @classmethod
    def recognizes(cls, entry: JSON) -> bool:
        """Look for an item that is not a message."""
        kind = entry.get("type")
        return kind in ("reasoning", "item_reference", "compaction") or (bool(kind) and "call_id" in entry)

    def entries_in(self, turns: Any) -> Any:
        """A string is a user's message."""
        return [{"role": "user", "content": turns}] if isinstance(turns, str) else turns

    def split(self, entries: list[JSON]) -> Iterator[Piece]:
        """Give each of the client's items a piece, and one to each run of other items."""
        hosted_calls = {id_in(item, "call_id") for item in entries if _is_hosted_shell(item)}
        reply: list[JSON] = []
        for item in entries:
            is_result = _is_result(item) and _answered_id(item) not in hosted_calls
            is_input = _is_message(item) and item["role"] != "assistant"
            follows_an_answer = bool(reply) and _is_message(reply[-1]) and _is_bare_message(item)
            if reply and (is_result or is_input or follows_an_answer):
                yield Piece(reply)
                reply = []
            if is_result or is_input:
                yield Piece([item])
            else:
                reply.append(item)
        if reply:
            yield Piece(reply)

    def read(self, entries: list[JSON]) -> BaseMessage:
        """Read one of the client's items, or the items of a reply."""
        first = entries[0]
        if _is_message(first) and first["role"] != "assistant":
            return self.message(first["role"], self.read_system(first["content"]))
        if len(entries) == 1 and _is_result(first):
            return self._read_result(first)

        blocks = [self._read_reply_item(item) for item in entries]
        # The builder leaves out blank text, so reasoning leads to what comes after that.
        sent = [block for block in blocks if block["type"] != "text" or block["text"].strip() or "native" in block]
        for block, follower in pairwise(sent):
            if block["type"] == "reasoning":
                block["native"] = {**block["native"], FOLLOWED_BY: id_in(follower.get("native"), "id")}
        return self.message("assistant", blocks)

    def read_system(self, value: Any) -> list[Block]:
        """Read a string, or parts that the model did not write."""
        return [self._read_part(part) for part in self.as_list(value)]

    def _read_part(self, part: Any) -> Block:
        media = None
        match part:
            case {"type": "input_text" | "output_text" | "text", "text": str(text)}:
                return text_block(text)
            case {"type": "input_image" | "computer_screenshot"}:
                source = {"url": part.get("image_url"), "file_id": part.get("file_id")}
                media = media_block({"type": "image", **source, "detail": part.get("detail")})
            case {"type": "input_file"}:
                media = file_block(part)
        return media or self.opaque(part)

    def _read_reply_item(self, item: JSON) -> Block:
        kind = item.get("type")
        if _is_message(item):
            return self._read_answer(item)
        if kind == "reasoning":
            pieces = [*(item.get("content") or ()), *(item.get("summary") or ())]
            return self.reasoning("".join(piece.get("text", "") for piece in pieces), item)
        if kind == _FUNCTION or (kind in KINDS and not _is_hosted_shell(item)):
            return self._read_call(item)
        if kind is None and "id" not in item:
            raise ValueError('an item needs a "type" or a "role"')
        return self.opaque(item)

    def _read_answer(self, item: JSON) -> Block:
        if item.get("tool_calls"):
            raise ValueError('"tool_calls" belongs to Chat Completions')
        parts = self.as_list(item["content"])
        texts = [part.get("text", part.get("refusal")) for part in parts]
        if not all(isinstance(text, str) for text in texts):
            return self.opaque(item)
        annotations = [annotation for part in parts for annotation in part.get("annotations") or ()]
        fields = {"id": item.get("id"), "phase": item.get("phase"), "annotations": annotations}
        return self.with_fields(text_block("".join(texts)), fields)

    def _read_call(self, item: JSON) -> Block:
        kind = item["type"]
        name = "computer" if kind == COMPUTER else TOOL_NAMES.get(kind, item.get("name"))
        fields = kept_fields(item)
        if kind == _FUNCTION:
            arguments = item.get("arguments")
            del fields["type"]
        elif kind == CUSTOM:
            arguments = {FREE_TEXT_PARAMETER: item["input"]}
        else:
            try:
                arguments = arguments_of(item)
            except ValueError:
                return self.opaque(item)

        call = self.call(call_id_of(item), name, arguments)
        if item.get("status") == "incomplete":
            call |= {"args": self.arguments_text(call), "kind": "cut_off", "error": CUT_OFF}
        return self.with_fields(call, fields)

    def _read_result(self, item: JSON) -> ToolMessage:
        kind = item["type"]
        if kind == APPROVAL_RESPONSE:
            return self._read_approval(item)
        output = item.get("output")
        if kind == f"{COMPUTER}_output":
            blocks = [self._read_part(output)]
        elif kind == f"{SHELL}_output" or isinstance(output, dict):
            blocks = [text_block(dumps(output))]
        else:
            blocks = self.read_system(output)

        message = ToolMessage(blocks, tool_call_id=str(_answered_id(item)))
        if kind == f"{PATCH}_output" and item.get("status") == "failed":
            message.status = "error"
        if item.get(ACKNOWLEDGED):
            message.artifact = {ACKNOWLEDGED: item[ACKNOWLEDGED]}
        return message

    def _read_approval(self, item: JSON) -> ToolMessage:
        call_id = item["approval_request_id"]
        request = self.calls.get(call_id, {}).get("args", {})
        if item["approve"] is True:
            return ToolMessage(dumps({"approve": request}), tool_call_id=call_id)
        reason = item.get("reason") or ""
        if approves(reason, request):
            reason = f"Declined: {reason}"
        return ToolMessage(reason, tool_call_id=call_id, status="error")

    def write(self, message: BaseMessage, blocks: list[Block]) -> list[JSON]:
        """Write a message's items."""
        if isinstance(message, ToolMessage):
            return self._write_result(message, blocks)
        if isinstance(message, AIMessage):
            return self.written(blocks or [text_block("")], self._write_reply_item)
        role = "user" if isinstance(message, HumanMessage) else "system"
        return [{"role": role, "content": self._write_content(blocks)}]

    def write_system(self, blocks: list[Block]) -> Any:
        """Write `instructions`, which are one string."""
        parts = self.written(blocks, lambda block: block if block["type"] == "text" else None)
        return "\n\n".join(part.get("text", "") for part in parts)

    def _write_content(self, blocks: list[Block]) -> Any:
        return self.shortest(self.written(blocks, _write_part), "input_text")

    def _write_reply_item(self, block: Block) -> JSON | None:
        native = block.get("native", {})
        match block["type"]:
            case "text" if "id" in native or "annotations" in native:
                text = {"type": "output_text", "text": block["text"], "annotations": native.get("annotations", [])}
                item = {"type": "message", "role": "assistant", "content": [text], "status": "completed"}
                return item | omit(native, "annotations")
            case "text":
                return {"role": "assistant", "content": block["text"], **native}
            case "reasoning" if native:
                return omit(native, FOLLOWED_BY)
            case "tool_call":
                return self._write_call(block)
        return None

    def _write_call(self, call: Block) -> JSON:
        native: JSON = call.get("native", {})
        fields = _fields_of_own_kind(call)
        if fields is not None:
            return fields | native
        if kind_of_call(call):
            message = f"The {kind_of_call(call)} {call['id']!r} does not fit its item, and is written as a function's."
            self.notes.note("provider_tool", message, lossy=True)
            native = {}
        item = {"type": _FUNCTION, "call_id": call["id"], "name": call["name"], "arguments": self.arguments_text(call)}
        return item | native

    def _write_result(self, message: ToolMessage, blocks: list[Block]) -> list[JSON]:
        call = self.calls.get(message.tool_call_id, {})
        kind = kind_of_call(call) if _fields_of_own_kind(call) else _FUNCTION
        if kind in (_FUNCTION, CUSTOM):
            self.lose_error_flag(message)
            item = {"type": f"{kind}_output", "call_id": message.tool_call_id, "output": self._write_content(blocks)}
            return [item | without_none(caller=call.get("native", {}).get("caller"))]

        content = [block for block in blocks if block["type"] in ("text", "native", *MEDIA)]
        self.written([block for block in blocks if block["type"] not in ("text", "native", *MEDIA)], _write_part)
        result = {"id": call["id"], "name": call["name"], "content": content, "artifact": message.artifact}
        changes = Adjustments()
        items = ResultItems(changes).build([call], [{**result, "is_error": message.status == "error"}])
        for change in changes.values():
            self.notes.note(change["kind"], change["message"], lossy=True)
        return items


def _fields_of_own_kind(call: Block) -> JSON | None:
    """Return a call's item, unless it is a function's or its own kind of item cannot hold it."""
    kind = kind_of_call(call)
    if kind is None or isinstance(call["args"], str) or (kind == APPROVAL and "id" not in call["native"]):
        return None
    return call_fields(call)


def _write_part(block: Block) -> JSON | None:
    return content_part(block) if block["type"] in ("text", "image", "file") else None


def _is_message(item: JSON) -> bool:
    return "role" in item and item.get("type") in (None, "message")


def _is_result(item: JSON) -> bool:
    return item.get("type") in _RESULTS and _answered_id(item) is not None


def _is_bare_message(item: JSON) -> bool:
    """Return whether an item is a message with nothing to tie it to the items around it."""
    return _is_message(item) and not item.get("id") and not item.get("phase")


def _is_hosted_shell(item: JSON) -> bool:
    return item.get("type") == SHELL and isinstance(item.get("environment"), dict) and is_in_a_container(item)


def _answered_id(result: JSON) -> str | None:
    """Return the id of the call that an item answers. A local shell's may have it as its own."""
    own_id = id_in(result, "id") if result.get("type") == "local_shell_call_output" else None
    return id_in(result, "call_id") or id_in(result, "approval_request_id") or own_id
