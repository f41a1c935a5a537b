"""Server-sent events, from bytes split anywhere to JSON values."""

import re
from typing import Any

from .._internal.json import MAX_EVENT_BYTES, loads
from ..errors import ProviderError

DONE = "[DONE]"
_BOM = b"\xef\xbb\xbf"
_STARTS_LIKE_EVENTS = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry)?:")


def looks_like_events(start: bytes | bytearray) -> bool:
    """Whether a body that begins with `start` is an event stream."""
    return bool(_STARTS_LIKE_EVENTS.match(start))


class EventSplitter:
    """Gives each event's data: a dict, or `DONE`. After an unreadable event it gives one that reports the fault."""

    def __init__(self) -> None:
        self._pending: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, data: bytes) -> list[Any]:
        """The events that `data` completes."""
        if data and (self._after_cr or b"\r" in data):
            skip, self._after_cr = self._after_cr and data[:1] == b"\n", data[-1:] == b"\r"
            data = data[skip:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not data:
            return []
        ends_one = b"\n\n" in data or (data[:1] == b"\n" and self._pending and self._pending[-1][-1:] == b"\n")
        self._pending.append(data)
        self._size += len(data)
        blocks = b"".join(self._pending).split(b"\n\n") if ends_one else []
        if self._size > MAX_EVENT_BYTES and max(map(len, blocks), default=self._size) > MAX_EVENT_BYTES:
            raise ProviderError(f"An event is larger than {MAX_EVENT_BYTES >> 20} MiB.", "server", retryable=False)
        if blocks:
            self._pending = [blocks.pop()]
            self._size = len(self._pending[0])
        events: list[Any] = []
        for block in blocks:
            try:
                if block.startswith(b"data: {") and b"\n" not in block:
                    events.append(loads(block[6:]))
                else:
                    events += _read(block)
            except ValueError as error:
                # Skipping it could drop a digit from an amount.
                events.append({"error": {"code": 502, "message": f"An event of the stream is not JSON: {error}"}})
        return events

    def finish(self) -> list[Any]:
        """The last event, if it is whole but the blank line after it never came."""
        try:
            return _read(b"".join(self._pending))
        except ValueError:
            return []


def _read(block: bytes) -> list[Any]:
    block = block.removeprefix(_BOM).strip()
    if block.startswith(b"{"):  # Gemini ends a failed stream with a bare error object.
        return [loads(block)]
    name, lines = b"", []
    for line in block.split(b"\n"):
        if line.startswith(b"data:"):
            lines.append(line[5:].removeprefix(b" "))
        elif line.startswith(b"event:"):
            name = line[6:].strip()
        elif line.startswith(b"error:"):  # llama.cpp
            name, lines = b"error", [line[6:]]
    data = b"\n".join(lines).strip()
    if data.startswith(b"{"):
        event = loads(data)
        return [{"error": event} if name == b"error" and "error" not in event else event]
    if name == b"error":
        return [{"error": {"message": data.decode(errors="replace")}}]
    return [DONE] if data == b"[DONE]" else []


def split_events(body: bytes) -> list[Any]:
    """All the events of a saved stream."""
    splitter = EventSplitter()
    return splitter.feed(body) + splitter.finish()
