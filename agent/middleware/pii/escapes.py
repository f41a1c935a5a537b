"""Decoding the escapes of JSON and of Python's `repr`, wherever in a text such a string stands.

An escape can hide a value from a detector, or look like a part of one. Only those between quotes are decoded:
elsewhere a backslash is more likely itself, as in the name of a Windows account.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from .detectors import Span

_SURROGATE_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
UNICODE_ESCAPE = _SURROGATE_PAIR + r"|\\u[0-9a-fA-F]{4}"
_ESCAPE = re.compile(UNICODE_ESCAPE + r"""|\\x[0-9a-fA-F]{2}|\\["'\\/bfnrt]""")

# A string that is not closed runs to the end of its line.
_STRING = re.compile(r"""(?<!\w)b?(?P<quote>["'])(?P<body>(?:[^"'\\\n]++|\\.?|(?!\1)["'])*+)(?P<end>\1)?""")
_NEEDS_ESCAPING = re.compile(r"""["'\\]""")

# How many levels of strings within strings are decoded.
_MAX_DEPTH = 3


class Decoded(NamedTuple):
    """A text with its escapes decoded.

    Attributes:
        offsets: Where each character of `text`, and then its end, was in the original.
    """

    text: str
    offsets: Sequence[int]


def decode_escapes(text: str, depth: int = _MAX_DEPTH) -> Decoded:
    """Decode the escapes in the quoted strings of `text`, and in the strings within those."""
    if "\\" not in text or depth == 0:
        return Decoded(text, range(len(text) + 1))
    bodies = [string.span("body") for string in _STRING.finditer(text) if "\\" in string[0]]
    return _decode_spans(text, bodies, partial(_decode_nested, depth=depth))


def open_quotes(text: str, depth: int = _MAX_DEPTH) -> str:
    """Return a short text that ends inside the same strings as `text` does.

    A stream keeps this in place of all that it has sent, so that it still knows which escapes to decode.
    """
    if depth == 0:
        return ""
    for string in _STRING.finditer(text):
        is_open = string.end() == len(text) and not string["end"]
        if is_open:
            body = _decode_one_level(string["body"]).text
            inner_quotes = open_quotes(body, depth - 1)
            escaped = _NEEDS_ESCAPING.sub(r"\\\g<0>", inner_quotes)
            return f"{string['quote']} {escaped}"
    return ""


def _decode_nested(body: str, depth: int) -> Decoded:
    outer = _decode_one_level(body)
    inner = decode_escapes(outer.text, depth - 1)
    offsets = [outer.offsets[offset] for offset in inner.offsets]
    return Decoded(inner.text, offsets)


def _decode_one_level(body: str) -> Decoded:
    escapes = [escape.span() for escape in _ESCAPE.finditer(body)]
    return _decode_spans(body, escapes, _decode_escape)


def _decode_escape(escape: str) -> Decoded:
    # JSON has neither Python's \' nor its \xNN.
    if escape == "\\'":
        character = "'"
    else:
        as_json = escape.replace("\\x", "\\u00")
        character = json.loads(f'"{as_json}"')
    return Decoded(character, (0, len(escape)))


def _decode_spans(text: str, spans: Iterable[Span], decode: Callable[[str], Decoded]) -> Decoded:
    """Apply `decode` to each span, and keep the text between them as it is."""
    parts: list[str] = []
    offsets: list[int] = []
    position = 0
    for start, end in spans:
        parts.append(text[position:start])
        offsets.extend(range(position, start))

        decoded = decode(text[start:end])
        parts.append(decoded.text)
        offsets.extend([start + offset for offset in decoded.offsets[:-1]])
        position = end

    parts.append(text[position:])
    offsets.extend(range(position, len(text) + 1))
    return Decoded("".join(parts), offsets)
