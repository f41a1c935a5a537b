"""The record of what had to change for a provider to accept a request."""

import warnings
from contextlib import suppress
from typing import TypedDict

from ..errors import AdjustmentWarning

_WARNINGS_REMEMBERED = 1000


class Adjustment(TypedDict):
    """One change to a request. `lossy` is true when the provider was told less than the caller asked."""

    kind: str
    message: str
    lossy: bool


class Adjustments(dict[str, Adjustment]):
    """The changes to one request, each noted once."""

    def note(self, kind: str, message: str, *, lossy: bool = False) -> None:
        """Record a change."""
        self[message] = {"kind": kind, "message": message, "lossy": lossy}

    def warn(self, model: str, warned: dict[str, None]) -> None:
        """Warn of each loss that is not yet in `warned`."""
        for message, adjustment in self.items():
            if adjustment["lossy"] and message not in warned:
                warnings.warn(f"{model}: {message}", AdjustmentWarning, stacklevel=2)
                warned[message] = None
        with suppress(KeyError):  # Another thread may be trimming the same dict.
            while len(warned) > _WARNINGS_REMEMBERED:
                warned.popitem()
