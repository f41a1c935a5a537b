"""Keeps secrets out of fixtures and out of the diffs that mismatches print."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from .._internal.json import JSON
from ..wire import Request, Transport
from .credentials import CREDENTIAL_PATTERNS, known_credentials
from .fixture import Exchange

SCRUBBED = "<scrubbed>"
Pattern = re.Pattern[str]
Patterns = str | Pattern | Iterable[str | Pattern]

# Where wires put text that arrives in pieces.
_DELTA_FIELDS = {
    *("text", "content", "delta", "refusal", "tool_plan"),
    *("arguments", "partial_json", "input", "stringValue"),
    *("thinking", "reasoning", "reasoning_content", "summary"),
}
# The fields that say which block a piece belongs to.
_BLOCK_FIELDS = ("index", "output_index", "content_index", "item_id", "contentBlockIndex", "jsonPath")
_ARGUMENT_FIELDS = ("input", "args", "arguments", "numberValue")

_LOOKS_LIKE_A_PATTERN = re.compile(r"\\[dwsDWS]|\][+*{]|\.[*+]\??$")
_START_OF_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?P<number>-?\d[\d.eE+-]*)')


class Scrubber:
    """Replaces the credentials that it has been shown, text that has a credential's shape, and the user's `scrub`."""

    def __init__(self, scrub: Patterns) -> None:
        self._secrets: set[str] = set()
        self._patterns = list(CREDENTIAL_PATTERNS)
        for item in listed(scrub):
            if not isinstance(item, str):
                self._patterns.append(re.compile(item))
            elif _LOOKS_LIKE_A_PATTERN.search(item):  # Taken as text, it would let the secret through.
                raise ValueError("A string in scrub= is exact text, but one looks like a pattern. Use re.compile(...).")
            elif item:
                self._secrets.add(item)

    def learn(self, request: Request, transport: Transport) -> None:
        """Note every credential that could be echoed in this exchange."""
        self._secrets.update(known_credentials(request, transport))

    def exchange(self, exchange: Exchange) -> Exchange:
        """Return a scrubbed copy of an exchange."""
        clean = {
            "model": self.value(exchange.model),
            "request": self.value(exchange.request),
            "headers": self.value(exchange.headers),
            "body": self.value(exchange.body),
        }
        if exchange.events:
            clean["events"] = self.events(exchange.events)
        if exchange.failure:
            message = self.value(exchange.failure.message)
            clean["failure"] = exchange.failure.model_copy(update={"message": message})
        return exchange.model_copy(update=clean)

    def value(self, value: object) -> Any:
        """Return a scrubbed copy of a JSON value."""
        patterns = self._exact_patterns() + self._patterns

        def scrub(text: str) -> str:
            return _scrub_pieces([text], patterns)[0]

        return map_text(_zero_secret_numbers(value, patterns), scrub)

    def events(self, events: list[object]) -> list[object]:
        """Return a copy of a stream, scrubbed even where a secret is split over several events."""
        events = copy_json(events)
        # Calls can interleave, so pieces are joined by block. But some hosts number only a call's first piece.
        self._scrub_split_texts(events, by_block=True)
        self._scrub_split_texts(events, by_block=False)
        return list(self.value(events))

    def _scrub_split_texts(self, events: list[object], by_block: bool) -> None:
        """Scrub, in place, the texts that are made by joining the same field of successive events."""
        holders_by_field: dict[_Field, list[JSON]] = defaultdict(list)
        for field, holder in _string_fields(events, (), by_block):
            holders_by_field[field].append(holder)

        exact_patterns = self._exact_patterns()
        for field, holders in holders_by_field.items():
            patterns = exact_patterns
            if field.key in _DELTA_FIELDS:  # Other fields, such as ids, could fit a pattern by chance when joined.
                patterns = exact_patterns + self._patterns
            pieces = [holder[field.key] for holder in holders]
            for holder, piece in zip(holders, _scrub_pieces(pieces, patterns), strict=True):
                holder[field.key] = piece

    def _exact_patterns(self) -> list[Pattern]:
        spellings: set[str] = set()
        for secret in self._secrets.copy():  # Another thread may be adding to it.
            spellings |= _spellings(secret)
        return [re.compile(re.escape(spelling)) for spelling in spellings]


def listed(patterns: Patterns) -> list[str | Pattern]:
    """Return one pattern or several as a list."""
    if isinstance(patterns, str | re.Pattern):
        return [patterns]
    return list(patterns)


def map_text(value: object, change: Callable[[str], str]) -> Any:
    """Return a copy of a JSON value with every string changed, keys included."""
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    if isinstance(value, str):
        return change(value)
    return value


def copy_json(value: object) -> Any:
    """Return a deep copy of a JSON value."""
    return map_text(value, str)


def _spellings(secret: str) -> set[str]:
    """Return a secret as it is, as it is inside a call's argument text, and as it is in a URL."""
    in_ascii_json = json.dumps(secret)[1:-1]
    in_unicode_json = json.dumps(secret, ensure_ascii=False)[1:-1]
    with_escaped_slashes = in_ascii_json.replace("/", r"\/")
    in_url = quote(secret, safe="", errors="replace")
    return {secret, in_ascii_json, in_unicode_json, with_escaped_slashes, in_url}


class _Field(NamedTuple):
    """Where a string is in an event. The pieces of one text are all in the same field."""

    path: tuple[str, ...]
    key: str


def _string_fields(value: object, path: tuple[str, ...], by_block: bool) -> Iterator[tuple[_Field, JSON]]:
    """Yield the field of each string, with the object that holds it."""
    if isinstance(value, list):
        for item in value:
            yield from _string_fields(item, path, by_block)
    elif isinstance(value, dict):
        if by_block:
            block = [value.get(key) for key in _BLOCK_FIELDS]
            path = (*path, repr(block))
        for key, item in value.items():
            if isinstance(item, str):
                yield _Field(path, key), value
            else:
                yield from _string_fields(item, (*path, key), by_block)


def _zero_secret_numbers(value: object, patterns: list[Pattern], in_arguments: bool = False) -> object:
    """Return a copy with 0 for each secret number in a call's parsed arguments. The wire's own numbers must stay."""
    if isinstance(value, dict):
        return {
            key: _zero_secret_numbers(item, patterns, in_arguments or key in _ARGUMENT_FIELDS)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_zero_secret_numbers(item, patterns, in_arguments) for item in value]
    is_number = type(value) in (int, float)
    if in_arguments and is_number and any(pattern.search(str(value)) for pattern in patterns):
        return 0
    return value


def _scrub_pieces(pieces: list[str], patterns: list[Pattern]) -> list[str]:
    """Return `pieces` with each secret in their joined text replaced, in the piece where it starts."""
    text = "".join(pieces)
    hidden = _secret_positions(text, patterns)
    if not hidden:
        return pieces

    # One entry for each character, so that the result can be cut where the pieces were.
    replacements = list(text)
    for position in hidden:
        starts_a_secret = position - 1 not in hidden
        replacements[position] = SCRUBBED if starts_a_secret else ""
    for number in _numbers_in_json_object(text):
        if not hidden.isdisjoint(number):
            for position in number:
                replacements[position] = ""
            replacements[number.start] = "0"  # It has to stay a number for the text to parse.

    scrubbed = []
    start = 0
    for piece in pieces:
        end = start + len(piece)
        scrubbed.append("".join(replacements[start:end]))
        start = end
    return scrubbed


def _secret_positions(text: str, patterns: list[Pattern]) -> set[int]:
    positions: set[int] = set()
    for pattern in patterns:
        for match in pattern.finditer(text):
            group = pattern.groupindex.get("secret", 0)
            positions.update(range(*match.span(group)))
    return positions


def _numbers_in_json_object(text: str) -> Iterator[range]:
    """Yield the positions of each number outside a string, if `text` is a JSON object."""
    if not _START_OF_JSON_OBJECT.match(text):
        return
    for token in _STRING_OR_NUMBER.finditer(text):
        if token["number"]:
            yield range(*token.span())
