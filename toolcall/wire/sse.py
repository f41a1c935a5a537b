"""Server-sent events, from bytes split anywhere to JSON values."""

import re
from collections.abc import Callable
from typing import Any

from .._internal.json import MAX_EVENT_BYTES, loads
from ..errors import ProviderError

DONE = "[DONE]"
BOM = b"\xef\xbb\xbf"
_STARTS_LIKE_EVENTS = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry)?:")


def looks_like_events(start: bytes | bytearray) -> bool:
    """Return whether a body that begins with `start` is an event stream."""
    return bool(_STARTS_LIKE_EVENTS.match(start))


def split_events(body: bytes) -> list[Any]:
    """Return all the events of a saved stream."""
    splitter = EventSplitter()
    return splitter.feed(body) + splitter.finish()


class EventSplitter:
    """Returns each event's data: a dict, or `DONE`. An unreadable event becomes an error event.

    Args:
        before_parsing: Sees the bytes of whole events first, and may refuse them by raising.
    """

    def __init__(self, before_parsing: Callable[[list[bytes]], None] = lambda blocks: None) -> None:
        self._before_parsing = before_parsing
        self._pending: list[bytes] = []
        self._pending_size = 0
        self._after_cr = False

    def feed(self, data: bytes) -> list[Any]:
        """Return the events that `data` completes."""
        if data and (self._after_cr or b"\r" in data):
            data = self._with_plain_newlines(data)
        if not data:
            return []
        events: list[Any] = []
        blocks = self._complete_blocks(data)
        self._before_parsing(blocks)
        for block in blocks:
            try:
                # This runs for every event, so the commonest form, one line of data, is read in place.
                if block.startswith(b"data: {") and b"\n" not in block:
                    events.append(loads(block[6:]))
                else:
                    events += _read_block(block)
            except ValueError as error:
                # Skipping it could drop a digit from an amount.
                events.append({"error": {"code": 502, "message": f"An event of the stream is not JSON: {error}"}})
        return events

    def finish(self) -> list[Any]:
        """Return the last event, if it is whole but the blank line after it never came."""
        block = b"".join(self._pending)
        self._before_parsing([block])
        try:
            return _read_block(block)
        except ValueError:
            return []

    def _with_plain_newlines(self, data: bytes) -> bytes:
        """Turn CRLF and CR into LF, even where a CRLF is split between two reads."""
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _complete_blocks(self, data: bytes) -> list[bytes]:
        """Buffer `data`, and return the blocks that a blank line has now ended."""
        has_blank_line = b"\n\n" in data
        if not has_blank_line and self._pending:
            has_blank_line = data.startswith(b"\n") and self._pending[-1].endswith(b"\n")
        self._pending.append(data)
        self._pending_size += len(data)

        blocks = []
        if has_blank_line:  # Joining on every read would take quadratic time over a long event.
            blocks = b"".join(self._pending).split(b"\n\n")
        if self._pending_size > MAX_EVENT_BYTES:
            longest = max(map(len, blocks), default=self._pending_size)
            if longest > MAX_EVENT_BYTES:
                raise ProviderError(f"An event is larger than {MAX_EVENT_BYTES >> 20} MiB.", "server", retryable=False)
        if blocks:
            unfinished = blocks.pop()
            self._pending = [unfinished]
            self._pending_size = len(unfinished)
        return blocks


def _read_block(block: bytes) -> list[Any]:
    """Return the event in a block of lines, if it has one."""
    block = block.removeprefix(BOM).strip()
    if block.startswith(b"{"):  # Gemini ends a failed stream with a bare error object.
        return [loads(block)]

    name = b""
    lines = []
    for line in block.split(b"\n"):
        if line.startswith(b"data:"):
            lines.append(line[5:].removeprefix(b" "))
        elif line.startswith(b"event:"):
            name = line[6:].strip()
        elif line.startswith(b"error:"):  # llama.cpp sends this field.
            name = b"error"
            lines = [line[6:]]
    data = b"\n".join(lines).strip()

    if data.startswith(b"{"):
        event = loads(data)
        if name == b"error" and "error" not in event:
            return [{"error": event}]
        return [event]
    if name == b"error":
        return [{"error": {"message": data.decode(errors="replace")}}]
    if data == b"[DONE]":
        return [DONE]
    return []
