"""Finding payment card numbers, which may be written in groups and stand next to other numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_MIN_DIGITS = 13
_MAX_DIGITS = 19
_MAX_GROUPS = 6
_USUAL_LAYOUTS = {(4, 4, 4, 4), (4, 4, 4, 4, 3), (4, 6, 5), (4, 6, 4)}

_RUN_OF_GROUPS = re.compile(r"\d++(?:[ \u00a0-]\d++)*+")
_GROUP = re.compile(r"\d+")
_DECIMAL_POINT = re.compile(r"\d\.")


class _Candidate(NamedTuple):
    """Consecutive groups of digits that could be a card number. `groups` holds their indexes in the run."""

    groups: range
    has_usual_layout: bool


def find_cards(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each card number in `text`."""
    for run in _RUN_OF_GROUPS.finditer(text):
        if len(run[0]) < _MIN_DIGITS:
            continue
        groups = list(_GROUP.finditer(text, run.start(), run.end()))
        if _is_decimal_fraction(text, groups[0]):
            del groups[0]

        candidates = list(_candidates([group[0] for group in groups]))
        for indexes in _choose(candidates):
            first = groups[indexes[0]]
            last = groups[indexes[-1]]
            yield first.start(), last.end()


def _is_decimal_fraction(text: str, group: re.Match[str]) -> bool:
    # Up to four digits after a point may also be the first group of a card, as in a numbered list.
    if len(group[0]) <= 4:
        return False
    before = text[max(group.start() - 2, 0) : group.start()]
    return _DECIMAL_POINT.fullmatch(before) is not None


def _candidates(groups: list[str]) -> Iterator[_Candidate]:
    """Yield the candidates from left to right, and the longest first among those that start together."""
    for start in range(len(groups)):
        furthest_end = min(start + _MAX_GROUPS, len(groups))
        for end in range(furthest_end, start, -1):
            digits = groups[start:end]
            layout = tuple(map(len, digits))
            if _is_possible_layout(layout) and _passes_luhn("".join(digits)):
                is_usual = len(layout) == 1 or layout in _USUAL_LAYOUTS
                yield _Candidate(range(start, end), is_usual)


def _is_possible_layout(layout: tuple[int, ...]) -> bool:
    if not _MIN_DIGITS <= sum(layout) <= _MAX_DIGITS:
        return False
    # Only the last group may be very short.
    return layout[0] >= 4 and all(size >= 3 for size in layout[:-1])


def _passes_luhn(digits: str) -> bool:
    checksum = 0
    for position, character in enumerate(reversed(digits)):
        digit = int(character)
        if position % 2 == 1:
            digit *= 2
        checksum += digit // 10 + digit % 10
    return checksum % 10 == 0


def _choose(candidates: list[_Candidate]) -> Iterator[range]:
    """Yield the groups of the candidates to treat as cards. Usual layouts take precedence."""
    usual = [candidate.groups for candidate in candidates if candidate.has_usual_layout]
    unusual = [candidate.groups for candidate in candidates if not candidate.has_usual_layout]
    taken: set[int] = set()

    for groups in usual:
        if taken.isdisjoint(groups):
            taken.update(groups)
            yield groups

    # Either of two usual layouts that overlap may be the card, so both are hidden.
    for groups in usual:
        if not taken.issuperset(groups):
            taken.update(groups)
            yield groups

    for groups in unusual:
        if taken.isdisjoint(groups):
            taken.update(groups)
            yield groups
