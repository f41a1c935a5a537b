"""Where a run sends the items of its stream."""

import asyncio
from collections.abc import Sequence
from typing import Any


class Channel:
    """The sending end of a stream. This one has no reader, as under `invoke`.

    Attributes:
        is_waiting_for_reader: The run cannot go on until its reader asks for more.
        reader_is_away: The reader has been given an item, and has not come back for the next.
        reader: The task that reads an async stream. Cancelling it cancels the run.
    """

    modes: Sequence[str] = ()
    is_waiting_for_reader = False
    reader_is_away = False
    reader: asyncio.Task[Any] | None = None

    def send(self, mode: str, item: Any) -> None:
        """Offer `item`, from any thread."""

    async def drain(self) -> None:
        """Wait until the reader asks for more. If it has left, the run stops here."""

    async def flush(self) -> None:
        """Send on any items that have been held back."""

    def for_subagent(self, name: str) -> "Channel | None":
        """Return the channel for a sub-agent that `name` runs, if the reader asked to hear from sub-agents."""
        return None
