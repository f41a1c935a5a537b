"""The placeholders of the `"tokenize"` strategy, and the values behind them.

They are stored with the thread, as `runtime.placeholders`.
"""

import re
from collections.abc import Iterable, Iterator

from toolcall.wire.names import digest

from ...hooks.placeholders import Placeholders
from .detectors import Span

# Values are indexed by this many of their first characters.
_PREFIX_LENGTH = 4
# A value of this length is not found inside a longer word by chance.
_DISTINCTIVE_LENGTH = 8


def placeholder_pattern(pii_type: str) -> re.Pattern[str]:
    """Return a pattern for all that is meant as a placeholder of this type, whoever made it."""
    return re.compile(rf"<{pii_type}_token:[\w-]{{1,32}}>")


def reserve(placeholders: Iterable[str], stored: Placeholders) -> None:
    """Make sure that none of `placeholders` is ever given to a new value."""
    for placeholder in placeholders:
        with stored.lock:
            if placeholder not in stored:
                stored[placeholder] = None


class Vault:
    """Hands out placeholders, and finds the values that already have one.

    Attributes:
        placeholders: The placeholder of each value.
        longest_value: The length of the longest value.
    """

    def __init__(self, pii_type: str, stored: Placeholders) -> None:
        self.placeholders: dict[str, str] = {}
        self.longest_value = 0

        self._stored = stored
        self._indexed_version = 0
        self._next_number = 1
        self._opening = f"<{pii_type}_token:"
        if stored.caller:
            # These go back to an outer run, whose own they must differ from.
            self._opening += f"{digest(stored.caller, 8)}-"

        # The lengths of the values that start with each prefix. The prefixes are grouped by their own length.
        self._index: dict[int, dict[str, set[int]]] = {}
        self._index_stored()

    def placeholder_for(self, value: str) -> str:
        """Return the placeholder of `value`, and store a new one if it has none."""
        with self._stored.lock:
            # A concurrent tool call may have added some.
            if self._stored.version != self._indexed_version:
                self._index_stored()

            if value not in self.placeholders:
                placeholder = self._first_free_placeholder()
                self._stored[placeholder] = value
                self._indexed_version += 1
                self._index_value(value, placeholder)
            return self.placeholders[value]

    def find(self, text: str) -> Iterator[Span]:
        """Yield the values that have a placeholder, even where a detector would not see them."""
        for start, end in self._candidates(text):
            if text[start:end] in self.placeholders and stands_alone(text, start, end):
                yield start, end

    def _candidates(self, text: str) -> Iterator[Span]:
        """Yield the spans that have the prefix and the length of a known value."""
        for prefix_length, lengths_by_prefix in self._index.items():
            starts = [start for start in range(len(text)) if text[start : start + prefix_length] in lengths_by_prefix]
            for start in starts:
                prefix = text[start : start + prefix_length]
                for length in lengths_by_prefix[prefix]:
                    if start + length <= len(text):
                        yield start, start + length

    def _first_free_placeholder(self) -> str:
        while True:
            placeholder = f"{self._opening}{self._next_number}>"
            if placeholder not in self._stored:
                return placeholder
            self._next_number += 1

    def _index_stored(self) -> None:
        self._indexed_version = self._stored.version
        for placeholder, value in self._stored.items():
            if value is not None:
                self._index_value(value, placeholder)

    def _index_value(self, value: str, placeholder: str) -> None:
        self.placeholders[value] = placeholder
        self.longest_value = max(self.longest_value, len(value))

        prefix = value[:_PREFIX_LENGTH]
        lengths_by_prefix = self._index.setdefault(len(prefix), {})
        lengths_by_prefix.setdefault(prefix, set()).add(len(value))


def stands_alone(text: str, start: int, end: int) -> bool:
    """Return whether a span is neither a part of a longer number, nor a short part of a longer word."""
    is_short = end - start < _DISTINCTIVE_LENGTH
    for edge in (start, end):
        if edge in (0, len(text)):
            continue
        both_sides = text[edge - 1 : edge + 1]
        if both_sides.isdigit() or (is_short and both_sides.isalpha()):
            return False
    return True
