"""Shows a structured answer while it is streamed."""

from typing import Any

from ..messages import AIMessage, AIMessageChunk
from ..messages.preview import Preview


class PartialAnswer(dict[str, Any]):
    """The fields of a structured answer that have arrived so far. It is for display: nothing in it is validated."""


class AnswerPreviews:
    """Follows the stream of one reply, whose answer is the arguments of its first call, or else its text."""

    def __init__(self) -> None:
        self._total = AIMessageChunk()
        self._text = Preview()
        self._shown: dict[str, Any] = {}

    def read(self, chunk: AIMessageChunk) -> PartialAnswer | None:
        """Take the next chunk. Return a preview if there is more to show."""
        self._total += chunk
        if chunk.chunk_position == "last":
            return None

        self._text.feed(chunk.text)
        calls = self._total.tool_calls
        fields = calls[0]["args"] if calls else self._text.snapshot()
        if not fields or fields == self._shown:
            return None
        self._shown = fields
        return PartialAnswer(fields)

    def reply(self) -> AIMessage:
        """Return the whole reply, once its stream has ended."""
        return self._total.to_message()
