"""Keeps a fixture's waits when it is recorded again, so that its diff shows only what was said."""

import math

from .fixture import Exchange
from .matching import Matcher

# Where timing matters, waits that are this close count as the same.
_SAME_RATIO = 0.25
_SAME_MS = 50


def with_earlier_waits(exchange: Exchange, earlier: Matcher, paced: bool) -> Exchange:
    """Return `exchange` with the waits that its request had in the `earlier` fixture, if they still serve."""
    old = earlier.find(exchange)
    if old is None or len(old.waits_ms) != len(exchange.waits_ms) or old.closed_early != exchange.closed_early:
        return exchange
    # Any replay uses the waits of a reply that was left early, to give its caller the time to leave.
    timing_matters = paced or exchange.closed_early
    if timing_matters and not all(map(_is_close, old.waits_ms, exchange.waits_ms)):
        return exchange
    return exchange.model_copy(update={"waits_ms": old.waits_ms})


def _is_close(old_ms: int, new_ms: int) -> bool:
    return math.isclose(old_ms, new_ms, rel_tol=_SAME_RATIO, abs_tol=_SAME_MS)
