"""Reading a file that the user saved, in whatever encoding and with or without HTTP headers."""

import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from toolcall.wire.saved import json_values, saved_events
from toolcall.wire.sse import looks_like_events

from ._io import BadInput

# One or more status lines, each with its headers, as `curl -i` prints them. The group is the last status.
_HTTP_HEADERS = re.compile(r"\s*(?:HTTP/[\d.]+ (?P<status>\d{3}).*\n(?:[^\r\n].*\n)*\r?\n)+")
_QUOTED_LENGTH = 30


class SavedFile(NamedTuple):
    """A file's text. If `curl -i` saved it, the headers are removed and `status` is theirs."""

    name: str
    text: str
    status: int = 200

    def values(self) -> list[Any]:
        """Return the file's one JSON value, or its lines' or events' values. Raises `BadInput`."""
        if self.is_event_stream:
            return saved_events(self.text.encode())
        try:
            return json_values(self.text)
        except json.JSONDecodeError as error:
            found = self.text[error.pos : error.pos + _QUOTED_LENGTH].partition("\n")[0]
            place = f", at {found!r}" if found else ""
            raise BadInput(f"{self.name} is not JSON or JSON Lines: {error}{place}.") from None
        except ValueError as error:  # Such as a number with too many digits.
            raise BadInput(f"{self.name} cannot be read as JSON: {error}.") from None

    @property
    def is_event_stream(self) -> bool:
        """Whether the text is server-sent events."""
        return looks_like_events(self.text.encode())


def display_name(path: str) -> str:
    """Return what to call a file in a message."""
    return "standard input" if path == "-" else path


def read_file(path: str) -> SavedFile:
    """Read a file, or standard input for `-`. Raises `BadInput`."""
    name = display_name(path)
    try:
        data = _read_bytes(path)
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeError as error:
        raise BadInput(f"Cannot read {name} as text ({error}). Save it as UTF-8.") from None

    if headers := _HTTP_HEADERS.match(text):
        saved = SavedFile(name, text[headers.end() :], int(headers["status"]))
    else:
        saved = SavedFile(name, text)

    if saved.status < 300 and not saved.text.strip():
        raise BadInput(f"There is nothing in {name}.")
    return saved


def _read_bytes(path: str) -> bytes:
    if path != "-":
        return Path(path).read_bytes()
    if sys.stdin.isatty():
        raise BadInput("Name a file, or pipe one in.")
    return sys.stdin.buffer.read()
