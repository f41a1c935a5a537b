"""Calls that build on each other, such as a click and the typing after it.

A reply lists their tools in `response_metadata["ordered_tools"]`. They run one at a time, and stop at a failure.
"""

from typing import Any

from toolcall import ToolMessage
from toolcall.messages.types import all_calls
from toolcall.wire.client_tools import ORDERED_TOOLS

from ..threads.state import ThreadState
from .outputs import results_for


class ActionOrder:
    """The ordered calls of the latest reply."""

    def __init__(self, state: ThreadState) -> None:
        self._state = state
        self._call_ids: list[str] = []
        reply = state.last_reply()
        if reply is not None and ORDERED_TOOLS in reply.response_metadata:
            names = reply.response_metadata[ORDERED_TOOLS]
            self._call_ids = [call["id"] for call in all_calls(reply) if call["name"] in names]

    def includes(self, call: Any) -> bool:
        """Return whether this call has to wait for those before it."""
        return call["id"] in self._call_ids

    def must_skip(self, call: Any) -> bool:
        """Return whether an earlier action has failed or been rejected, and this one has not started."""
        if not self.includes(call) or self._state.progress.attempts_at(call["id"]).started:
            return False
        earlier_ids = self._call_ids[: self._call_ids.index(call["id"])]
        return any(result.status == "error" for call_id in earlier_ids for result in self._results(call_id))

    def _results(self, call_id: str) -> list[ToolMessage]:
        finished = self._state.progress.results.get(call_id)
        if finished is not None:
            return results_for(call_id, finished.output.update)
        return results_for(call_id, self._state.values)  # A hook answered it before this step.
