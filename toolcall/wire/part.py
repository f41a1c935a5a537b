"""One block of a reply, while it is still arriving."""

from typing import Any

from .._internal.json import JSON

# Hosts also send these in place of arguments that come elsewhere.
NO_ARGUMENTS: tuple[object, ...] = (None, {}, "", "{}", "null")


class Part:
    """One block of a reply: `text`, `reasoning`, `tool_call`, or `native` for what only its provider understands.

    Attributes:
        native: Data that must go back to the provider with this block.
        pieces: Its text, or a call's arguments, as they arrived.
        held: The first half of a surrogate pair whose second half has not arrived.
        closed: The wire has marked its end.
        id: A call's id in the message.
        given_id: The id that the provider sent for a call, which may be missing or reused.
        name: The tool's name on the wire.
        index: A call's position among the calls.
        size: The length of a call's arguments.
        cut_off: For a call, the wire has said that it is unfinished.
    """

    __slots__ = ("closed", "cut_off", "given_id", "held", "id", "index", "kind", "name", "native", "pieces", "size")

    def __init__(self, kind: str, native: JSON | None) -> None:
        self.kind = kind
        self.native = native
        self.pieces: list[str] = []
        self.held = ""
        self.closed = False
        self.id = ""
        self.given_id = ""
        self.name = ""
        self.index = 0
        self.size = 0
        self.cut_off = False

    @property
    def text(self) -> str:
        """Its text, or a call's arguments, so far."""
        text = "".join(self.pieces)
        if self.held:
            text += "\ufffd"
        return text

    @property
    def bare(self) -> bool:
        """Whether this call has no arguments so far."""
        return self.size < 16 and self.text.strip() in NO_ARGUMENTS

    def just_began(self, call_id: Any) -> bool:
        """Return whether this is the call `call_id` with nothing in it yet, so that a second start is a repeat."""
        if not call_id or call_id != self.given_id:
            return False
        return not self.pieces and not self.closed
