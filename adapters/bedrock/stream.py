"""Reads a Converse stream."""

import base64

from toolcall._internal.json import JSON
from toolcall.wire import Part, Reply, failure

from ..citations.blocks import bedrock_citations
from .reply import BedrockParser


class BedrockDecoder(BedrockParser):
    """Reads a response, whole or streamed. `messageStop` is the end marker.

    Only the blocks of tools have a start event. Text and reasoning begin with their first delta.
    """

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._started: dict[int | None, Part] = {}
        # Text and reasoning are kept apart, so that they can never land in a call's arguments.
        self._prose: dict[int | None, Part] = {}

    def event(self, event: JSON) -> None:
        """Read an event, which is an object whose one key is its type."""
        for event_type, fields in event.items():
            match event_type:
                case "contentBlockDelta":
                    self._read_delta(fields.get("contentBlockIndex"), fields["delta"])
                case "contentBlockStart" if fields.get("start"):
                    self._read_block_start(fields.get("contentBlockIndex"), fields["start"])
                case "contentBlockStop":
                    self._read_block_stop(fields.get("contentBlockIndex"))
                case "messageStop":
                    self._read_stop(fields)
                    self.reply.ended = True
                case "metadata":
                    self._read_usage(fields)
                case _ if event_type.endswith("Exception"):
                    raise failure({"type": event_type, **fields})

    def close(self) -> None:
        """Refuse an empty call that had no end."""
        self.reply.require_ends()
        super().close()

    def _read_block_start(self, index: int | None, block: JSON) -> None:
        part = self._started.get(index)
        call = block.get("toolUse") or {}
        if part is not None and part.just_began(call.get("toolUseId")):
            self.reply.write_arguments(part, call.get("input") or None)
        else:
            self._started[index] = self._start_block(block)

    def _read_block_stop(self, index: int | None) -> None:
        self._prose.pop(index, None)
        if index in self._started:
            self._started[index].closed = True

    def _read_delta(self, index: int | None, delta: JSON) -> None:
        if "toolUse" in delta:
            self.reply.write_arguments(self._started[index], delta["toolUse"].get("input"))
        elif "text" in delta:
            self.reply.write(self._prose_part(index, "text"), delta["text"])
        elif delta.get("reasoningContent"):
            self._read_reasoning(index, delta["reasoningContent"])
        elif "citation" in delta:
            self.reply.cited += bedrock_citations([delta["citation"]], self._prose_part(index, "text"))
        elif "toolResult" in delta:
            self._read_server_result(index, delta["toolResult"])

    def _prose_part(self, index: int | None, kind: str) -> Part:
        """Return the text or reasoning at `index`, and start it if there is none of that kind."""
        part = self._prose.get(index)
        if part is None or part.kind != kind:
            part = self.reply.add(kind)
            self._prose[index] = part
        return part

    def _read_reasoning(self, index: int | None, piece: JSON) -> None:
        part = self._prose_part(index, "reasoning")
        self.reply.write(part, piece.get("text"))
        if part.native is None:
            part.native = {}
        native = part.native
        if "signature" in piece:
            native["signature"] = native.get("signature", "") + piece["signature"]
        if "redactedContent" in piece:
            native["redactedContent"] = _joined_base64(native.get("redactedContent", ""), piece["redactedContent"])

    def _read_server_result(self, index: int | None, pieces: list[JSON]) -> None:
        part = self._started.get(index)
        if part is not None and part.native:
            content = part.native["toolResult"].setdefault("content", [])
            content.extend(pieces)


def _joined_base64(first: str, second: str) -> str:
    """Join two pieces of binary data. Their base64 texts cannot be joined, since the first may end in padding."""
    data = base64.b64decode(first) + base64.b64decode(second)
    return base64.b64encode(data).decode()
