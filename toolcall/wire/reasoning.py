"""The levels of `reasoning_effort`, and the choice of one that a model takes."""

from collections.abc import Collection
from typing import Literal, get_args

ReasoningLevel = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

# From the least reasoning to the most.
LEVELS: tuple[ReasoningLevel, ...] = get_args(ReasoningLevel)


def nearest_level(asked: str, taken: Collection[str]) -> str:
    """Return the level in `taken` that is nearest to `asked`, or the higher of two that are as near.

    Reasoning that was asked for is never turned off while the model has any other level. A word that is not one of
    `LEVELS` is returned as it is: it may be a host's own, and otherwise the provider says what is wrong with it.
    """
    if asked in taken or asked not in LEVELS:
        return asked
    offered = [level for level in LEVELS if level in taken]
    reasoning = [level for level in offered if level != "none"]

    def distance(level: str) -> int:
        return abs(LEVELS.index(level) - LEVELS.index(asked))

    highest_first = reversed(reasoning or offered)
    return min(highest_first, key=distance, default=asked)
