"""Settles what a custom model gives in the same way as a provider's reply."""

import json
from collections.abc import Container
from typing import Any

from .._internal.json import JSON
from ..messages import AIMessage, AIMessageChunk
from ..messages.chunks import finished_reply
from ..messages.deltas import add_counts
from ..messages.types import Fault
from ..wire.part import Part
from ..wire.reply import Reply
from ..wire.toolset import Toolset


class CustomReply(Reply):
    """A reply that is read from messages or chunks rather than from a wire."""

    def __init__(self, options: JSON, taken: Container[str], seed: str) -> None:
        super().__init__(Toolset(options.get("tools") or None), "custom", taken, seed)
        self._open: dict[Any, Part] = {}
        self._verdicts: dict[Part, tuple[JSON, Fault, str]] = {}
        self._whole: AIMessage | None = None
        self._name: str | None = None
        self._additional: JSON = {}

    def read_whole(self, message: AIMessage) -> None:
        """Take a finished message, in place of any chunks of it."""
        self.parts, self.calls, self._ids, self.usage, self._whole = [], [], set(), None, message
        self._read_common(message)
        for call in message.tool_calls:
            part = self.add_call(call["id"], call["name"], json.dumps(call["args"], ensure_ascii=False))
            part.cut_off = call.get("partial", False)
        self._read_invalid(message)

    def read_chunk(self, chunk: AIMessageChunk) -> None:
        """Take the next chunk."""
        if not isinstance(chunk, AIMessageChunk):
            raise TypeError(f"_stream must yield AIMessageChunks, not {chunk!r:.80}.")
        if whole := finished_reply(chunk):  # The model passes on another model's stream.
            self.read_whole(whole)
            self.take()
            return
        self._read_common(chunk)
        for piece in chunk.tool_call_chunks:
            call = self._open.get(piece["index"])
            if call is None or (piece["index"] is None and piece["name"]):
                call = self._open[piece["index"]] = self.add_call(piece["id"], piece["name"])
            elif piece["id"] or piece["name"]:
                self.identify(call, piece["id"], piece["name"])
            self.write(call, piece["args"])
        self._read_invalid(chunk)

    def settle(self) -> AIMessage:
        """The checked message, with the content that the model gave."""
        message = super().settle()
        message.name, message.additional_kwargs = self._name, self._additional
        if self._whole is not None:
            message.content = self._whole.content
        if self._whole is not None and isinstance(message.content, list):
            ids = {call.given_id: call.id for call in reversed(self.calls)}  # A reused id has been replaced.
            message.content = [
                {**block, "id": ids[block["id"]]} if block["type"] == "tool_call" and block.get("id") in ids else block
                for block in message.content
            ]
        return message

    def _read_invalid(self, message: AIMessage) -> None:
        for failed in message.invalid_tool_calls:
            part = self.add_call(failed["id"], failed["name"], failed["args"])
            self._verdicts[part] = {}, failed.get("kind", "malformed"), failed["error"]

    def _read_common(self, message: AIMessage) -> None:
        self.id, self._name = self.id or message.id, self._name or message.name
        self._additional |= message.additional_kwargs
        self.finish = message.finish_reason or self.finish
        self.usage = add_counts(self.usage, message.usage_metadata)
        self.metadata |= message.response_metadata
        for kind, text in (("reasoning", message.reasoning), ("text", message.text)):
            if text:
                self.extend(kind, text)

    def _read(self, call: Part, name: str, raw: str) -> tuple[JSON, Fault | None, str]:
        return self._verdicts.get(call) or super()._read(call, name, raw)
