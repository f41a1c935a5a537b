"""An incremental reading of unfinished JSON arguments, for display only."""

import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

from .._internal.json import JSON, MAX_DEPTH

# The longest stretch of a string that can be decoded now: it stops short of a cut escape or half a surrogate pair.
_STRING_BODY = re.compile(r'(?:[^"\\]+|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4})*+')
_TOKEN = re.compile(r'[\s,:]*+(?:([{\[])|([}\]])|"([^"\\]*+)"|(")|([^\s,:{}\[\]"]++)(?=[\s,}\]]))')
_LONGEST_PENDING = 4096


class Preview:
    """Takes argument text piece by piece, looking at each character once.

    Strings show as far as they have come. A number shows only when it is whole, since 12 is not a part of 1250.
    At the first fault the preview stays as it is; the strict parse reports the fault.
    """

    __slots__ = ("_key", "_open", "_pending", "_root", "_stopped", "_string")

    def __init__(self) -> None:
        self._root: JSON = {}
        self._open: list[tuple[Any, Any]] = []  # Each unfinished container, with its key in its parent.
        self._key: str | None = None
        self._string: str | None = None
        self._pending = ""
        self._stopped = False

    def feed(self, text: str) -> None:
        """Read the next piece."""
        if self._stopped:
            return
        try:
            self._pending = self._read(self._pending + text)
            self._stopped |= len(self._pending) > _LONGEST_PENDING
        except ValueError:
            self._stopped = True

    def snapshot(self) -> JSON:
        """The arguments so far. Later pieces do not change what this returns."""
        if not self._open:
            return self._root.copy()
        child: Any = self._string
        key = self._key
        for container, own_key in reversed(self._open):
            container = container.copy()
            if child is not None:
                if type(container) is list:
                    container.append(child)
                elif key is not None:
                    container[key] = child
            child, key = container, own_key
        return child  # type: ignore[no-any-return]

    def _read(self, text: str) -> str:
        at = 0
        while at < len(text) and not self._stopped:
            if self._string is not None:
                end = _STRING_BODY.match(text, at).end()  # type: ignore[union-attr]
                self._string += scanstring(text[at:end] + '"', 0, False)[0]
                if text[end : end + 1] != '"':
                    return text[end:]
                string, self._string, at = self._string, None, end + 1
                self._place(string)
                continue
            token = _TOKEN.match(text, at)
            if token is None:
                return text[at:].lstrip(" \t\r\n,:")
            at = token.end()
            opener, closer, whole_string, quote, scalar = token.groups()
            if (not self._open and opener != "{") or len(self._open) > MAX_DEPTH:
                raise ValueError("not an object that can be shown")
            if opener:
                self._open.append(({} if opener == "{" else [], self._key))
                self._key = None
            elif closer:
                container, self._key = self._open.pop()
                self._place(container)
            elif quote:
                self._string = ""
            else:
                self._place(whole_string if scalar is None else json.loads(scalar, parse_constant=int))
        return ""

    def _place(self, value: Any) -> None:
        if not self._open:
            self._root, self._stopped = value, True
        elif type(container := self._open[-1][0]) is list:
            container.append(value)
        elif self._key is not None:
            container[self._key], self._key = value, None
        elif type(value) is str:
            self._key = value
        else:
            raise ValueError("a key is not a string")
