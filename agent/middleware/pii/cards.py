"""Finding payment card numbers, which may be written in groups and stand next to other numbers.

One in ten numbers passes the Luhn check by chance. So a card together with the amount after it, or with the order
number before it, is often a candidate too. Where candidates overlap, the one that looks most like a card is taken.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from .ibans import find_ibans

_MIN_DIGITS = 13
_MAX_DIGITS = 19
_USUAL_LAYOUTS = {(4, 4, 4, 4), (4, 4, 4, 4, 3), (4, 6, 5), (4, 6, 4)}
# How the numbers of the payment networks begin.
_NETWORK_PREFIX = re.compile("[3-6]|2[2-7]|8[126]|9[78]")

# Matches before each group of digits that could begin a card, and captures the groups that could belong to it.
_GROUPS_FROM_HERE = re.compile(
    r"""
    (?<!\d) (?= \d{4} [\d -]{9} )
    (?! (?<=\d\.) \d{5} )  # A decimal fraction. Four digits may be a card's first group, in a numbered list.
    (?= (
        \d++
        (?: [ -] \d{3,}+ ){0,5}+
        (?: [ -] \d{1,2}+ (?!\d) )?  # Only the last group may be very short.
    ) )
    """,
    re.VERBOSE | re.ASCII,
)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")

# For the Luhn check: the value of each digit, and the sum of the digits of its double.
_VALUES = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED_VALUES = bytes.maketrans(b"0123456789", bytes([0, 2, 4, 6, 8, 1, 3, 5, 7, 9]))

# The most of a likely card that may stay in view: a group of four, and its separator.
_MAX_LEFT_IN_VIEW = 5


class _Candidate(NamedTuple):
    """Groups of digits that could be a card number. Candidates sort by likelihood, then by position and length."""

    has_odd_layout: bool
    has_odd_prefix: bool
    start: int
    end: int


def find_cards(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each card number in `text`."""
    text = _with_ascii_numbers(text)
    candidates = sorted(_candidates(text))
    if not candidates:
        return

    in_iban = bytearray(len(text))
    for start, end in find_ibans(text):
        _mark(in_iban, start, end)
    candidates = [candidate for candidate in candidates if 1 not in in_iban[candidate.start : candidate.end]]

    taken = bytearray(len(text))
    for candidate in candidates:
        if 1 not in taken[candidate.start : candidate.end]:
            _mark(taken, candidate.start, candidate.end)
            yield candidate.start, candidate.end

    # A likely card that lost to its neighbour may still be the real one.
    for candidate in candidates:
        if candidate.has_odd_layout or candidate.has_odd_prefix:
            break
        if taken.count(0, candidate.start, candidate.end) > _MAX_LEFT_IN_VIEW:
            _mark(taken, candidate.start, candidate.end)
            yield candidate.start, candidate.end


def _with_ascii_numbers(text: str) -> str:
    """Return a text of the same length, with plain digits and spaces."""
    if text.isascii():
        return text
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text).replace("\u00a0", " ")


def _mark(characters: bytearray, start: int, end: int) -> None:
    characters[start:end] = b"\1" * (end - start)


def _candidates(text: str) -> Iterator[_Candidate]:
    # Rows of zeros and the like pass the check at every group. The cache is not kept, since it holds card numbers.
    read = lru_cache(maxsize=64)(_candidates_at_start)
    for match in _GROUPS_FROM_HERE.finditer(text):
        start = match.start()
        for has_odd_layout, has_odd_prefix, _, length in read(match[1]):
            yield _Candidate(has_odd_layout, has_odd_prefix, start, start + length)


def _candidates_at_start(text: str) -> list[_Candidate]:
    """Return the candidates that begin with the first of the groups of digits in `text`."""
    groups = text.replace("-", " ").split()
    candidates = []
    digits = ""
    for count, group in enumerate(groups, start=1):
        digits += group
        if len(digits) > _MAX_DIGITS:
            break
        if len(digits) >= _MIN_DIGITS and _passes_luhn(digits):
            written = text[: len(digits) + count - 1]
            has_odd_prefix = not _NETWORK_PREFIX.match(digits)
            candidates.append(_Candidate(_has_odd_layout(written), has_odd_prefix, 0, len(written)))
    return candidates


def _has_odd_layout(written: str) -> bool:
    if " " in written and "-" in written:
        return True
    layout = tuple(map(len, written.replace("-", " ").split()))
    return len(layout) > 1 and layout not in _USUAL_LAYOUTS


def _passes_luhn(digits: str) -> bool:
    encoded = digits.encode()
    plain = encoded[-1::-2].translate(_VALUES)
    doubled = encoded[-2::-2].translate(_DOUBLED_VALUES)
    return sum(plain + doubled) % 10 == 0
