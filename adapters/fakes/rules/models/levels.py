"""Reasoning levels, and tables of what each model takes."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")

Levels = tuple[str, ...]

LEVELS: Levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def span(lowest: str, highest: str) -> Levels:
    """Return the levels from `lowest` to `highest`, both included."""
    return LEVELS[LEVELS.index(lowest) : LEVELS.index(highest) + 1]


def look_up(table: Mapping[str, T], model: str) -> T | None:
    """Return the value of the first pattern in `table` that occurs in the model's name."""
    for pattern, value in table.items():
        if re.search(pattern, model):
            return value
    return None


def listed(levels: Sequence[str], *, quote: str, conjunction: str) -> str:
    """Return the levels as running text, such as `'low', 'medium', and 'high'`."""
    *others, last = [f"{quote}{level}{quote}" for level in levels]
    if not others:
        return last
    if len(others) == 1:
        return f"{others[0]} {conjunction} {last}"
    return f"{', '.join(others)}, {conjunction} {last}"
