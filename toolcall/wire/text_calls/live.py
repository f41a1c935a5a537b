"""Rewrites a stream's chunks as its text is scanned. They are only for display: the message is read afresh."""

from collections.abc import Callable

from ...messages import AIMessageChunk
from ...messages.chunks import make_chunk
from ...messages.deltas import Delta
from .cursor import Cursor
from .findings import Findings, Passage
from .thinking import read_leading_block

# Returns the id and the tool's own name for a call, given its place among the passages.
Identify = Callable[[int, Passage], tuple[str, str]]


class ThinkSplitter:
    """Reads a leading think block, and passes on everything after it as text.

    Attributes:
        is_done: From here on, text passes through unchanged.
    """

    def __init__(self, starts_in_reasoning: bool) -> None:
        self.cursor = Cursor()
        self.findings = Findings()
        self.is_done = False
        self.cursor.start(self._read(starts_in_reasoning))

    async def _read(self, starts_in_reasoning: bool) -> None:
        await read_leading_block(self.cursor, self.findings, starts_in_reasoning)
        self.is_done = True
        await self.cursor.copy_rest(self.findings.add_text)
        self.findings.flush()


class LiveView:
    """Feeds the text of chunks to `cursor`, and turns what is added to `findings` into chunks.

    `call_count` is how many calls the server has begun so far.
    """

    def __init__(self, cursor: Cursor, findings: Findings, identify: Identify, call_count: int) -> None:
        self._cursor = cursor
        self._passages = findings.passages
        self._identify = identify
        # The latest passage, and how many of its pieces have been shown.
        self._place = 0
        self._shown_count = 0
        # The index in the stream of each call, by its passage or by the index that its wire gave it.
        self._indexes: dict[Passage | int | None, int] = {index: index for index in range(call_count)}

    def rewrite(self, chunks: list[AIMessageChunk], message_id: str | None) -> list[AIMessageChunk]:
        """Return what to show in place of `chunks`."""
        shown = []
        for chunk in chunks:
            if chunk.text:
                self._cursor.feed(chunk.text)
                shown += [make_chunk(delta, message_id) for delta in self._new_deltas()]
            else:
                shown.append(self._renumbered(chunk))
        return shown

    def end(self, was_cut: bool, message_id: str | None) -> list[AIMessageChunk]:
        """Return the chunks for what was still held back."""
        self._cursor.end(was_cut)
        return [make_chunk(delta, message_id) for delta in self._new_deltas(has_ended=True)]

    def _renumbered(self, chunk: AIMessageChunk) -> AIMessageChunk:
        """Keep a call that the server parsed from sharing an index with one from the text."""
        for piece in chunk.tool_call_chunks:
            index = self._indexes.setdefault(piece["index"], len(self._indexes))
            if index != piece["index"]:
                return make_chunk(("", "", None, False, index, piece["id"], piece["name"], piece["args"]), chunk.id)
        return chunk

    def _new_deltas(self, has_ended: bool = False) -> list[Delta]:
        deltas = []
        for place in range(self._place, len(self._passages)):
            if place > self._place:
                self._place = place
                self._shown_count = 0
            passage = self._passages[place]
            may_grow = passage is self._passages[-1] and not has_ended
            if passage.kind == "call" and not passage.name and may_grow:
                break  # Its name may follow its arguments.
            text = "".join(passage.pieces[self._shown_count :])
            self._shown_count = len(passage.pieces)
            if passage.kind == "call":
                deltas += self._call_deltas(place, passage, text)
            elif text and passage.kind == "text":
                deltas.append((text, "", None, False))
            elif text:
                deltas.append(("", text, None, False))
        return deltas

    def _call_deltas(self, place: int, call: Passage, arguments: str) -> list[Delta]:
        deltas: list[Delta] = []
        if call not in self._indexes:
            self._indexes[call] = len(self._indexes)
            call_id, name = self._identify(place, call)
            deltas.append(("", "", None, False, self._indexes[call], call_id, name, ""))
        if arguments:
            deltas.append(("", "", None, False, self._indexes[call], None, None, arguments))
        return deltas
