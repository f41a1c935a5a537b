"""The items of each stream mode."""

from collections.abc import Awaitable
from typing import Any

from toolcall import BaseMessage
from toolcall._internal.json import JSON
from toolcall.messages.types import printable

from ..hooks.channel import Channel
from ..threads.access import configured
from ..threads.events import CallFinished
from ..threads.log import ThreadLog
from ..threads.steps import TOOLS, Step
from .definition import Definition
from .outputs import results_for


class Reporter:
    """Tells the reader of a run's stream, if there is one, what the run does."""

    def __init__(
        self, channel: Channel, agent: Definition, log: ThreadLog, config: JSON, may_print: bool = True
    ) -> None:
        self._channel = channel
        self._schema = agent.schema
        self._debug = agent.debug and may_print
        self._log = log
        self._config = config
        self.agent_name = agent.name

    def wants(self, stream_mode: str) -> bool:
        """Return whether the reader asked for this mode."""
        return stream_mode in self._channel.modes

    def drain(self) -> Awaitable[None]:
        """Wait until the reader asks for more. If it has left, the run stops here."""
        return self._channel.drain()

    def message(self, message: BaseMessage, step: Step, **metadata: Any) -> None:
        """Send a message or a chunk."""
        if self.wants("messages"):
            self._channel.send("messages", (message, self._metadata(step) | metadata))

    def _metadata(self, step: Step) -> JSON:
        """Return the config's own metadata, and where a message comes from, also under LangChain's keys."""
        metadata = dict(self._config.get("metadata") or {})
        metadata["langgraph_node"] = str(step)
        metadata["agent_name"] = self.agent_name
        metadata["langgraph_step"] = self._log.state.step_count
        if self.agent_name is not None:
            metadata["lc_agent_name"] = self.agent_name
        if tags := self._config.get("tags"):
            metadata["tags"] = list(tags)
        if thread_id := configured(self._config, "thread_id"):
            metadata["thread_id"] = thread_id
        return metadata

    def update(self, step: Step, update: JSON) -> None:
        """Send a step's update."""
        if self._debug:
            print(printable(f"[{step}] {self._schema.public(update) or None}"))
        if self.wants("updates"):
            self._channel.send("updates", {str(step): self._schema.public(update) or None})

    def values(self, log: ThreadLog) -> None:
        """Send the whole state."""
        if self.wants("values"):
            self._channel.send("values", self._schema.public(log.current_values()))

    def tool_started(self, call_id: str, tool_name: str, args: JSON) -> None:
        """Say that an attempt at a call is about to begin."""
        event = {"event": "tool-started", "tool_call_id": call_id, "tool_name": tool_name, "input": args}
        self._channel.send("tools", event)

    def tool_raised(self, call_id: str, text: str) -> None:
        """Say that an attempt has raised."""
        self._channel.send("tools", {"event": "tool-error", "tool_call_id": call_id, "message": text})

    def call_finished(self, finished: CallFinished) -> None:
        """Send a call's final result, and the update that it came in."""
        update = finished.output.update
        own_results = results_for(finished.call_id, update)
        for message in update["messages"]:
            self.message(message, TOOLS)
            if any(message is result for result in own_results):
                event = {"event": "tool-finished", "tool_call_id": finished.call_id, "output": message}
                self._channel.send("tools", event)
        self.update(TOOLS, update)
