"""The placeholders of `"tokenize"`, and the values behind them."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from toolcall.wire.names import digest

from .detectors import Span

if TYPE_CHECKING:
    from ...hooks.runtime import Notes

_HEAD = 4


def placeholder_pattern(pii_type: str) -> re.Pattern[str]:
    """Matches what is meant as a placeholder of this type, whoever made it."""
    return re.compile(rf"<{pii_type}_token:[\w-]{{1,32}}>")


class Vault:
    """An index of `notes`, which hold each placeholder's value, or `None` for one that was made elsewhere.

    Args:
        caller: The tool call that this run is inside. Its placeholders go back to a run with a mapping of its own,
            so they are made to differ from that one's.
    """

    def __init__(self, pii_type: str, notes: "Notes", caller: str) -> None:
        self._notes, self._prefix = notes, f"<{pii_type}_token:{caller and digest(caller, 8) + '-'}"
        self.placeholders: dict[str, str] = {}
        self.longest = self._number = 0
        self._sizes: dict[int, dict[str, set[int]]] = {}  # The values' lengths, by their first few characters.
        self._read()

    def placeholder(self, value: str) -> str:
        """The one that `value` has, or else the first that is free."""
        with self._notes.lock:
            if len(self._notes) != self._count:  # A concurrent tool call has added some.
                self._read()
            if value not in self.placeholders:
                while (placeholder := f"{self._prefix}{self._number + 1}>") in self._notes:
                    self._number += 1
                self._notes[placeholder] = value
                self._count += 1
                self._index(value, placeholder)
            return self.placeholders[value]

    def find(self, text: str) -> Iterator[Span]:
        """Values with a placeholder, even where a detector would not see them, but not inside a word or number."""
        for head, sizes in self._sizes.items():
            for start in [start for start in range(len(text)) if text[start : start + head] in sizes]:
                for end in (start + size for size in sizes[text[start : start + head]]):
                    if end <= len(text) and (value := text[start:end]) in self.placeholders:
                        edges = (text[start - 1 : start] + value[0], value[-1] + text[end : end + 1])
                        if not any(len(e) == 2 and (e.isdigit() or (e.isalpha() and len(value) < 8)) for e in edges):
                            yield start, end

    def _read(self) -> None:
        known = dict(self._notes)
        self._count = len(known)
        for placeholder, value in known.items():
            if value is not None:
                self._index(value, placeholder)

    def _index(self, value: str, placeholder: str) -> None:
        self.placeholders[value], self.longest, head = placeholder, max(self.longest, len(value)), value[:_HEAD]
        self._sizes.setdefault(len(head), {}).setdefault(head, set()).add(len(value))
