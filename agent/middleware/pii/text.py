"""Replacing one type of value in a text."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable

from ..errors import PIIDetectionError
from .detectors import REPLACEMENT, Detector, Span, find_words
from .escapes import decode_escapes
from .vault import Vault, stands_alone

# Removing one value can expose another, so a text is scrubbed until it is clean, at most this many times.
_MAX_PASSES = 4
# What is left of a value beside an earlier replacement gets a placeholder only if it is this long.
_MIN_TOKENIZED_PART = 4

# Each character of an earlier replacement is blanked with this while new values are fitted around it.
_BLANK = "\0"
_NOT_BLANK = re.compile(f"[^{_BLANK}]+")


class Scrubber:
    """Finds and replaces values for one middleware, in one message or one streamed reply.

    Attributes:
        detects_new: Whether to look for new values. If not, only those that have a placeholder are replaced.
        replacement_pattern: Matches what has already been put in the place of a value.
        replaced_count: How many values it has replaced so far.
    """

    def __init__(self, pii_type: str, strategy: str, detector: Detector, vault: Vault, *, detects_new: bool) -> None:
        self.detector = detector
        self.vault = vault
        self.detects_new = detects_new
        self.replacement_pattern = _replacement_pattern(strategy, detector)
        self.replaced_count = 0

        self._pii_type = pii_type
        self._strategy = strategy
        self._allowed: set[str] = set()
        # The decoded form of the values that were found in a text with escapes, by how they were written.
        self._decoded_values: dict[str, str] = {}
        self._normalized_known_values: set[str] = set()
        if not detects_new:
            self._normalized_known_values = {detector.normalize(value) for value in vault.placeholders}

    def allow_values_in(self, texts: Iterable[str]) -> None:
        """From now on, leave alone the values that `texts` hold."""
        allowed = set()
        for text in texts:
            for start, end in self.find(text):
                allowed.add(text[start:end])
        self._allowed = allowed

    def scrub(self, text: str) -> str:
        """Return `text` with all its values replaced."""
        for _ in range(_MAX_PASSES):
            spans = self.find(text)
            if not spans:
                break
            text = self.replace(text, spans)
        return text

    def find(self, text: str) -> list[Span]:
        """Return the spans to replace, in order and without overlaps. Earlier replacements are left alone."""
        spans = self._find_through_escapes(text)
        if not spans:
            return []

        blanked = self.replacement_pattern.sub(lambda match: _BLANK * len(match[0]), text)
        fitted = []
        for span in spans:
            fitted += self._fit_around_replacements(blanked, span)
        return fitted

    def replace(self, text: str, spans: list[Span], start: int = 0, end: int | None = None) -> str:
        """Return `text[start:end]` with `spans`, which lie inside it, replaced. The `"block"` strategy raises."""
        if spans and self._strategy == "block":
            raise self._detection_error(text, spans)
        self.replaced_count += len(spans)

        parts = []
        position = start
        for value_start, value_end in spans:
            written = text[value_start:value_end]
            value = self._decoded_values.get(written, written)
            parts.append(text[position:value_start])
            parts.append(self._replacement_for(value))
            position = value_end
        parts.append(text[position:end])
        return "".join(parts)

    def _find_values(self, text: str) -> list[Span]:
        detected = list(self.detector.find(text))
        spans = [span for span in detected if self.detects_new or self._is_known(text, span)]
        spans += self._find_around_known_values(text, detected)
        return [(start, end) for start, end in _merge(spans) if text[start:end] not in self._allowed]

    def _is_known(self, text: str, span: Span) -> bool:
        start, end = span
        value = self.detector.normalize(text[start:end])
        return value in self._normalized_known_values and stands_alone(text, start, end)

    def _find_around_known_values(self, text: str, detected: list[Span]) -> list[Span]:
        """Return the values that have a placeholder, each widened to the whole value that it is a part of.

        `mary.ann@example.com` is not Ann's address, so it must not get her placeholder. It does give her address away,
        so it gets one of its own.
        """
        known = list(self.vault.find(text))
        if not known:
            return []

        spans = known + _overlapping(detected, known)
        undetected = set(known).difference(_overlapping(known, detected))
        if undetected:
            spans += _overlapping(find_words(text), undetected)
        return spans

    def _find_through_escapes(self, text: str) -> list[Span]:
        """Search `text` with its escapes decoded, and return the spans in the original."""
        decoded = decode_escapes(text)
        if decoded.text == text:
            return self._find_values(text)

        spans = []
        for decoded_start, decoded_end in self._find_values(decoded.text):
            start = decoded.offsets[decoded_start]
            end = decoded.offsets[decoded_end]
            self._decoded_values[text[start:end]] = decoded.text[decoded_start:decoded_end]
            spans.append((start, end))

        # A value with a backslash of its own is found only as it is written.
        for start, end in self._find_values(text):
            if "\\" in text[start:end]:
                spans.append((start, end))
        return _merge(spans)

    def _fit_around_replacements(self, blanked: str, span: Span) -> list[Span]:
        """Return what to replace of a span that may hold earlier replacements, such as a URL with an email in it."""
        start, end = span
        if _BLANK not in blanked[start:end]:
            return [span]

        parts = [part for part in _NOT_BLANK.finditer(blanked, start, end) if re.search(r"\w", part[0])]
        if not parts:
            return []
        if self._strategy == "tokenize":
            # A placeholder is never put inside another, so that they can be restored in any order.
            return [part.span() for part in parts if len(part[0]) >= _MIN_TOKENIZED_PART]
        return [(parts[0].start(), parts[-1].end())]

    def _replacement_for(self, value: str) -> str:
        match self._strategy:
            case "redact":
                return f"[REDACTED_{self._pii_type.upper()}]"
            case "mask":
                return self.detector.mask(value)
            case "hash":
                digest = hashlib.sha256(value.encode(errors="replace")).hexdigest()
                return f"<{self._pii_type}_hash:{digest[:8]}>"
            case _:
                return self.vault.placeholder_for(value)

    def _detection_error(self, text: str, spans: list[Span]) -> PIIDetectionError:
        matches = []
        for start, end in spans:
            matches.append({"type": self._pii_type, "value": text[start:end], "start": start, "end": end})
        return PIIDetectionError(self._pii_type, matches)


def _replacement_pattern(strategy: str, detector: Detector) -> re.Pattern[str]:
    if strategy == "mask" and detector.mask_pattern:
        return re.compile(f"{REPLACEMENT}|{detector.mask_pattern}")
    return re.compile(REPLACEMENT)


def _overlapping(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    """Return those of `spans` that share a character with one of `others`."""
    merged = _merge(others)
    ends = [end for _, end in merged]
    found = []
    for start, end in spans:
        index = bisect_right(ends, start)
        if index < len(merged) and merged[index][0] < end:
            found.append((start, end))
    return found


def _merge(spans: Iterable[Span]) -> list[Span]:
    """Return `spans` in order, with those that overlap joined and the empty ones left out."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged:
            previous_start, previous_end = merged[-1]
            if start < previous_end:
                merged[-1] = (previous_start, max(end, previous_end))
                continue
        if start < end:
            merged.append((start, end))
    return merged
