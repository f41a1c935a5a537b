"""Reads the escapes of JSON and of Python's `repr`, wherever in a text their strings stand.

Only between quotes: elsewhere a backslash is more likely itself, as in a Windows account's name.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence

Reading = tuple[str, Sequence[int]]
"""A text as it is read, and where each of its characters, and its end, were in the original."""

UNICODE_ESCAPE = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
_DEPTH = 3
_ESCAPE = re.compile(UNICODE_ESCAPE + r"""|\\x[0-9a-fA-F]{2}|\\["'\\/bfnrt]""")
_QUOTED = re.compile(r"""(?<!\w)b?(?P<quote>["'])(?P<body>(?:[^"'\\\n]++|\\.?|(?!\1)["'])*+)(?P<end>\1)?""")


def unescaped(text: str, depth: int = _DEPTH) -> Reading:
    """`text` with the escapes in its strings read, and those in strings within them."""
    if "\\" not in text or not depth:
        return text, range(len(text) + 1)

    def string(body: str) -> Reading:
        once, outer = _read_once(body)
        read, inner = unescaped(once, depth - 1)
        return read, [outer[place] for place in inner]

    return _changed(text, (quoted.span("body") for quoted in _QUOTED.finditer(text) if "\\" in quoted[0]), string)


def open_quotes(text: str, depth: int = _DEPTH) -> str:
    """A short text that ends inside the same strings as `text` does."""
    for quoted in _QUOTED.finditer(text) if depth else ():
        if quoted.end() == len(text) and not quoted["end"]:
            inner = open_quotes(_read_once(quoted["body"])[0], depth - 1)
            return quoted["quote"] + " " + re.sub(r"""["'\\]""", r"\\\g<0>", inner)
    return ""


def _read_once(body: str) -> Reading:
    return _changed(body, (escape.span() for escape in _ESCAPE.finditer(body)), _character)


def _character(escape: str) -> Reading:
    return "'" if escape[1] == "'" else json.loads('"' + escape.replace("\\x", "\\u00") + '"'), (0, len(escape))


def _changed(text: str, spans: Iterable[tuple[int, int]], read: Callable[[str], Reading]) -> Reading:
    parts: list[str] = []
    places: list[int] = []
    at = 0
    for start, end in spans:
        new, inner = read(text[start:end])
        parts += [text[at:start], new]
        places += [*range(at, start), *(start + place for place in inner[:-1])]
        at = end
    return "".join([*parts, text[at:]]), [*places, *range(at, len(text) + 1)]
