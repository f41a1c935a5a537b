"""An incremental reading of unfinished JSON arguments, for display only."""

import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, cast

from .._internal.json import JSON, MAX_DEPTH

# The longest stretch of a string that can be decoded now: it stops short of a cut escape or half a surrogate pair.
_STRING_BODY = re.compile(r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4})*+')
_TOKEN = re.compile(
    r"""
    [\s,:]*+
    (?:
        ([{\[])                           # an opening bracket
      | ([}\]])                           # a closing bracket
      | "([^"\\]*+)"                      # a whole string with no escapes
      | (")                               # the start of any other string
      | ([^\s,:{}\[\]"]++)(?=[\s,}\]])    # a number or a constant that has ended
    )
    """,
    re.VERBOSE,
)
_SEPARATORS = " \t\r\n,:"
# Text that still makes no token at this length is taken for a fault.
_MAX_UNREAD = 4096

_Container = JSON | list[Any]


class Preview:
    """Takes argument text piece by piece, looking at each character once.

    Strings show as far as they have come. A number shows only when it is whole, since 12 is not a part of 1250.
    At the first fault the preview stays as it is; the strict parse reports the fault.
    """

    __slots__ = ("_key", "_open_containers", "_open_string", "_root", "_stopped", "_unread")

    def __init__(self) -> None:
        self._root: JSON = {}
        # Each unfinished container, outermost first, with its key in its parent.
        self._open_containers: list[tuple[_Container, str | None]] = []
        self._open_string: str | None = None
        # The key that is waiting for its value.
        self._key: str | None = None
        self._unread = ""
        self._stopped = False

    def feed(self, text: str) -> None:
        """Read the next piece."""
        if self._stopped:
            return
        try:
            self._unread = self._read(self._unread + text)
        except ValueError:
            self._stopped = True
        if len(self._unread) > _MAX_UNREAD:
            self._stopped = True

    def snapshot(self) -> JSON:
        """Return the arguments so far. Later pieces do not change the result."""
        if not self._open_containers:
            return self._root.copy()

        is_top_level = len(self._open_containers) == 1
        if is_top_level and self._open_string is not None and self._key is not None:
            # A long argument is nearly always one string, and this runs for each of its chunks.
            outermost, _ = self._open_containers[0]
            return {**cast(JSON, outermost), self._key: self._open_string}

        # From the inside out, put each unfinished value in a copy of its container.
        value: Any = self._open_string
        key = self._key
        for container, key_in_parent in reversed(self._open_containers):
            copy = container.copy()
            if value is not None:
                if isinstance(copy, list):
                    copy.append(value)
                elif key is not None:
                    copy[key] = value
            value = copy
            key = key_in_parent
        root: JSON = value
        return root

    def _read(self, text: str) -> str:
        """Read as much of `text` as possible, and return the rest. It runs for every chunk, so it is one loop."""
        position = 0
        while position < len(text) and not self._stopped:
            if self._open_string is not None:
                end = _STRING_BODY.match(text, position).end()  # type: ignore[union-attr]
                decoded, _ = scanstring(text[position:end] + '"', 0, False)
                self._open_string += decoded
                if text[end : end + 1] != '"':
                    return text[end:]
                string = self._open_string
                self._open_string = None
                self._add_value(string)
                position = end + 1
                continue

            token = _TOKEN.match(text, position)
            if token is None:
                return text[position:].lstrip(_SEPARATORS)
            position = token.end()
            opener, closer, whole_string, quote, scalar = token.groups()

            if not self._open_containers and opener != "{":
                raise ValueError("the arguments are not an object")
            if len(self._open_containers) > MAX_DEPTH:
                raise ValueError("the arguments are nested too deeply")

            if opener:
                container: _Container = {} if opener == "{" else []
                self._open_containers.append((container, self._key))
                self._key = None
            elif closer:
                container, self._key = self._open_containers.pop()
                self._add_value(container)
            elif quote:
                self._open_string = ""
            elif scalar:
                # `int` refuses NaN and Infinity.
                self._add_value(json.loads(scalar, parse_constant=int))
            else:
                self._add_value(whole_string)
        return ""

    def _add_value(self, value: Any) -> None:
        """Put a finished value in the innermost container. In an object, it may be the next key."""
        if not self._open_containers:
            self._root = value
            self._stopped = True
            return

        container, _ = self._open_containers[-1]
        if isinstance(container, list):
            container.append(value)
        elif self._key is not None:
            container[self._key] = value
            self._key = None
        elif isinstance(value, str):
            self._key = value
        else:
            raise ValueError("a key is not a string")
