"""Arithmetic on the token counts that providers report."""

from typing import Any


def sum_of_counts(*counts: Any) -> int:
    """Add counts that may be missing, or quoted as some gateways and loggers write them."""
    return sum(int(count or 0) for count in counts)
