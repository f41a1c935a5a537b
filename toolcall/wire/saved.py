"""Reads what someone saved of a response. Loggers and shell pipes keep less of the framing than a server sends."""

import json
import re
from contextlib import suppress
from typing import Any

from .sse import BOM, DONE, looks_like_events, split_events

_DECODER = json.JSONDecoder(strict=False)
_WHITESPACE = re.compile(r"\s*")
# llama.cpp sends an `error` field, and Gemini a bare error object.
_DATA_LINE = re.compile(rb"data:|error:|(?=\{)")


def read_saved(data: bytes) -> Any:
    """Return a saved reply, or the list of a saved stream's events. What is neither is returned as it is."""
    if looks_like_events(data):
        return saved_events(data)
    try:
        values = json_values(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return data
    return values[0] if len(values) == 1 else values


def json_values(text: str) -> list[Any]:
    """Return the values in JSON, JSON Lines, or values printed one after another. Raises `ValueError`."""
    values: list[Any] = []
    position = _skip_whitespace(text, 0)
    while position < len(text):
        if text.startswith(DONE, position):  # It remains when `data:` is stripped from each line of a stream.
            values.append(DONE)
            position += len(DONE)
        else:
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
        position = _skip_whitespace(text, position)
    return values


def saved_events(data: bytes) -> list[Any]:
    """Return the events in JSON Lines, or in server-sent events with or without the blank lines between them."""
    if not looks_like_events(data):
        with suppress(ValueError, RecursionError):
            return json_values(data.decode("utf-8-sig"))
    lines = data.removeprefix(BOM).splitlines(keepends=True)
    return split_events(b"".join(_with_blank_lines(lines)))


def _skip_whitespace(text: str, position: int) -> int:
    whitespace = _WHITESPACE.match(text, position)
    return whitespace.end() if whitespace else position


def _with_blank_lines(lines: list[bytes]) -> list[bytes]:
    """Return the lines, with a blank one wherever an event ends without it."""
    result: list[bytes] = []
    payloads: list[bytes] = []  # The data lines of the event so far.
    end_of_data = 0  # The fields after this place in `result` are the next event's, if one follows directly.
    for line in lines:
        if not line.strip():
            result.append(line.lstrip(b" \t"))
            payloads = []
            continue

        result.append(line)
        data_line = _DATA_LINE.match(line)
        if data_line:
            payload = line[data_line.end() :].strip()
            if payloads and _is_complete(payloads, payload):
                result.insert(end_of_data, b"\r\n")
                payloads = []
            if payload:
                payloads.append(payload)
            end_of_data = len(result)
    return result


def _is_complete(payloads: list[bytes], following: bytes) -> bool:
    """Return whether an event's data ends before `following`. One object may be spread over several lines."""
    is_object = payloads[0].startswith(b"{")
    if not is_object:
        return following.startswith((b"{", b"["))
    # Within a JSON value, only these can come after a closing brace.
    return payloads[-1].endswith(b"}") and not following.startswith((b",", b"}", b"]"))
