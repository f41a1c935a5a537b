"""Takes one kind of value out of text."""

import hashlib
import re
from collections.abc import Iterable

from ..errors import PIIDetectionError
from .detectors import MARK, Detector, Span, mask_other
from .escapes import unescaped
from .vault import Vault


class Scrubber:
    """One middleware's work on one message or stream.

    Args:
        detects: Look for new values. Otherwise only those that already have a placeholder are replaced.
        vault: For `"tokenize"`, each placeholder's real value.
    """

    def __init__(self, pii_type: str, strategy: str, detector: Detector, detects: bool, vault: Vault) -> None:
        self.pii_type, self.strategy, self.detector, self.detects = pii_type, strategy, detector, detects
        self.vault, self.replaced = vault, 0
        self._spellings = set() if detects else {detector.plain(value) for value in vault.placeholders}
        self._meanings: dict[str, str] = {}  # What `find` read, by how it was written.
        self._spared: set[str] = set()
        own_mask = r"|\*{4}(?:\w{4})?" if strategy == "mask" and detector.mask is mask_other else ""
        self.marks = re.compile(MARK + own_mask)

    def spare(self, texts: Iterable[str]) -> None:
        """Leave alone the values that `texts` hold."""
        self._spared = {text[start:end] for text in texts for start, end in self.find(text)}

    def find(self, text: str) -> list[Span]:
        """What to replace, in order and without overlaps. What has been replaced already is left alone."""
        read, places = unescaped(text)
        spans = self._values(read)
        if read != text:
            values = {(places[start], places[end]): read[start:end] for start, end in spans}
            self._meanings.update((text[start:end], value) for (start, end), value in values.items())
            # What has a backslash of its own is found only as it is written.
            spans = _merged([*values, *((start, end) for start, end in self._values(text) if "\\" in text[start:end])])
        if not spans:
            return []
        unmarked = self.marks.sub(lambda mark: "\0" * len(mark[0]), text)
        return [part for span in spans for part in self._around_marks(unmarked, span)]

    def replace(self, text: str, spans: list[Span], start: int = 0, end: int | None = None) -> str:
        """`text[start:end]` with `spans`, which are inside it, replaced."""
        if spans and self.strategy == "block":
            matches = [{"type": self.pii_type, "value": text[a:b], "start": a, "end": b} for a, b in spans]
            raise PIIDetectionError(self.pii_type, matches)
        self.replaced += len(spans)
        parts = []
        for first, last in spans:
            written = text[first:last]
            parts += [text[start:first], self._stand_in(self._meanings.get(written, written))]
            start = last
        return "".join([*parts, text[start:end]])

    def plain_text(self, text: str) -> str:
        """`text` without the values."""
        for _ in range(4):  # Taking one value out can lay bare another, and a second pass must find nothing.
            if not (spans := self.find(text)):
                break
            text = self.replace(text, spans)
        return text

    def _values(self, text: str) -> list[Span]:
        found = [
            (start, end)
            for start, end in self.detector.find(text)
            if self.detects or self.detector.plain(text[start:end]) in self._spellings
        ]
        return [span for span in _merged([*found, *self.vault.find(text)]) if text[slice(*span)] not in self._spared]

    def _around_marks(self, unmarked: str, span: Span) -> list[Span]:
        if unmarked.find("\0", *span) < 0:
            return [span]
        parts = [part for part in re.compile("[^\0]+").finditer(unmarked, *span) if re.search(r"\w", part[0])]
        if self.strategy == "tokenize":  # A placeholder is never put inside another, so any order restores both.
            return [part.span() for part in parts if len(part[0]) > 3]
        return [(parts[0].start(), parts[-1].end())] if parts else []

    def _stand_in(self, value: str) -> str:
        if self.strategy == "redact":
            return f"[REDACTED_{self.pii_type.upper()}]"
        if self.strategy == "mask":
            return self.detector.mask(value)
        if self.strategy == "hash":
            return f"<{self.pii_type}_hash:{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:8]}>"
        return self.vault.placeholder(value)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged
