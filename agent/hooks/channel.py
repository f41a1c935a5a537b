"""Where a run sends the items of its stream."""

from collections.abc import Sequence
from typing import Any


class Channel:
    """The sending end of a stream. This one has no reader, as under `invoke`."""

    modes: Sequence[str] = ()

    def send(self, mode: str, item: Any) -> None:
        """Offer `item`, from any thread."""

    async def drain(self) -> None:
        """Wait until the reader asks for more. If it has left, the run stops here."""

    def for_subagent(self, name: str) -> "Channel | None":
        """Return the channel for a sub-agent that `name` runs, if the reader asked to hear from sub-agents."""
        return None
