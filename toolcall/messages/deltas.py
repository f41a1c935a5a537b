"""What a streamed chunk is made of, and how a sum of chunks is added up.

A chunk is a list of deltas, and a sum of chunks is a longer list. Successive sums share one `Log`, each seeing its own
length of it, so `a + b` takes constant time. The log is folded into a `Total` only when a sum is read, and then only
the deltas that are new.
"""

from typing import Any, Final

from .content import Content, as_blocks, normalize
from .preview import Preview
from .types import AIMessage, ToolCall

# A piece of one call: its index, id and name, and some text of its arguments.
Fragment = tuple[Any, str | None, str | None, str]
_FRAGMENT_SIZE = 4

# The fields that are named below, and then those of any fragments. A stream makes thousands, so it is a flat tuple:
# the garbage collector soon stops visiting a tuple of plain values, but not a nested one or an instance of a class.
Delta = tuple[str, str, AIMessage | None, bool, *tuple[Any, ...]]
TEXT: Final = 0
REASONING: Final = 1
# The finished reply if `IS_LAST` is true. Otherwise `None`, or a message that only carries metadata.
MESSAGE: Final = 2
IS_LAST: Final = 3
_FIRST_FRAGMENT: Final = 4
_SIZE_WITH_ONE_FRAGMENT = _FIRST_FRAGMENT + _FRAGMENT_SIZE


def fragments_of(delta: tuple[Any, ...]) -> list[Fragment]:
    """Return the pieces of calls in a delta."""
    starts = range(_FIRST_FRAGMENT, len(delta), _FRAGMENT_SIZE)
    return [delta[start : start + _FRAGMENT_SIZE] for start in starts]


class StreamedCall:
    """The fragments of one call so far."""

    __slots__ = ("_preview", "_previewed_count", "id", "index", "name", "pieces")

    def __init__(self, index: int | None) -> None:
        self.index = index
        self.id = ""
        self.name = ""
        self.pieces: list[str] = []
        self._preview = Preview()
        self._previewed_count = 0

    def as_fragment(self) -> Fragment:
        """Return the whole call as one fragment."""
        return self.index, self.id or None, self.name or None, "".join(self.pieces)

    def as_preview(self) -> ToolCall:
        """Return the call as far as it has come, for display. Only the pieces that are new are parsed."""
        if self._previewed_count < len(self.pieces):
            self._preview.feed("".join(self.pieces[self._previewed_count :]))
            self._previewed_count = len(self.pieces)
        args = self._preview.snapshot()
        return {"name": self.name, "args": args, "id": self.id, "type": "tool_call", "partial": True}


class Total:
    """The first deltas of a log, added up. A sum may run over several replies, of which only the last can be open.

    Attributes:
        delta_count: How many deltas have been added.
        message: The replies that have finished, and all the metadata, joined.
        is_finished: Whether the latest delta ended a reply.
        calls: The calls of every reply.
    """

    __slots__ = (
        "_finished_call_count",
        "_open_calls",
        "_open_reasoning",
        "_open_text",
        "calls",
        "delta_count",
        "is_finished",
        "message",
    )

    def __init__(self) -> None:
        self.delta_count = 0
        self.message = AIMessage()
        self.is_finished = False
        self.calls: list[StreamedCall] = []
        self._start_reply()

    def add(self, deltas: list[Delta]) -> None:
        """Add the next deltas of the log."""
        self.delta_count += len(deltas)
        # This runs for every chunk of a stream, so it is one loop with few calls.
        for delta in deltas:
            text, reasoning, message, self.is_finished = delta[:_FIRST_FRAGMENT]
            if text:
                self._open_text.append(text)
            if reasoning:
                self._open_reasoning.append(reasoning)

            # Nearly every delta of a call has exactly one fragment.
            has_one_fragment = len(delta) == _SIZE_WITH_ONE_FRAGMENT
            fragments = (delta[_FIRST_FRAGMENT:],) if has_one_fragment else fragments_of(delta)
            for index, call_id, name, arguments in fragments:
                call = self._open_calls.get(index)
                # Where calls have no index, each name starts a new one.
                if call is None or (index is None and name):
                    call = self._start_call(index)
                if call_id:
                    call.id = call_id
                if name:
                    call.name = name
                call.pieces.append(arguments)

            if message is not None:
                self.message = _join_messages(self.message, message)
            if self.is_finished:
                self._start_reply()

    def text(self) -> str:
        """Return all the visible text."""
        return self.message.text + _join_in_place(self._open_text)

    def reasoning(self) -> str:
        """Return all the readable reasoning."""
        return self.message.reasoning + _join_in_place(self._open_reasoning)

    def tool_calls(self) -> list[ToolCall]:
        """Return the checked calls of the finished replies, and then previews of the open reply's calls."""
        if self.is_finished:
            return self.message.tool_calls
        open_calls = self.calls[self._finished_call_count :]
        previews = [call.as_preview() for call in open_calls if call.name]
        if not self._finished_call_count:
            return previews
        return self.message.tool_calls + previews

    def _start_reply(self) -> None:
        self._open_text: list[str] = []
        self._open_reasoning: list[str] = []
        self._open_calls: dict[int | None, StreamedCall] = {}
        self._finished_call_count = len(self.calls)

    def _start_call(self, index: int | None) -> StreamedCall:
        call = StreamedCall(index)
        self._open_calls[index] = call
        self.calls.append(call)
        return call


class Log(list[Delta]):
    """The deltas that successive sums share. It only grows."""

    # Most logs are never read, so their totals are made on demand.
    _latest: Total | None = None
    # A second total serves an earlier sum, so that comparing each sum with the one before it stays linear.
    _earlier: Total | None = None

    def total(self, count: int) -> Total:
        """Return the total of the first `count` deltas."""
        if self._latest is None:
            self._latest = Total()
        total = self._latest

        if total.delta_count > count:
            if self._earlier is None or self._earlier.delta_count > count:
                self._earlier = Total()
            total = self._earlier

        if total.delta_count < count:
            total.add(self[total.delta_count : count])
        return total


def add_counts(first: Any, second: Any) -> Any:
    """Return the sum of two usage reports, either of which may be `None`."""
    if first is None:
        return second
    if second is None:
        return first
    if isinstance(first, dict):
        return {key: add_counts(first.get(key), second.get(key)) for key in first | second}
    return first + second


def _join_in_place(pieces: list[str]) -> str:
    """Return the joined pieces, and keep them joined for the next reading."""
    joined = "".join(pieces)
    pieces[:] = [joined]
    return joined


def _join_messages(first: AIMessage, second: AIMessage) -> AIMessage:
    return AIMessage(
        _join_content(first.content, second.content),
        tool_calls=first.tool_calls + second.tool_calls,
        invalid_tool_calls=first.invalid_tool_calls + second.invalid_tool_calls,
        finish_reason=second.finish_reason or first.finish_reason,
        usage_metadata=add_counts(first.usage_metadata, second.usage_metadata),
        response_metadata=first.response_metadata | second.response_metadata,
        additional_kwargs=first.additional_kwargs | second.additional_kwargs,
    )


def _join_content(first: Content, second: Content) -> Content:
    if first and second:
        return normalize([*as_blocks(first), *as_blocks(second)])
    return second or first
