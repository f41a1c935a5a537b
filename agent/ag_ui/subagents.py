"""Sub-agents' activity as AG-UI events. There is no I/O here.

A sub-agent's messages are sent whole, once it has kept them, so none is ever open when a snapshot of the thread comes.
They are not the thread's, so the first snapshot after their tools step removes them.
"""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

from ag_ui import core

from toolcall import BaseMessage, HumanMessage
from toolcall._internal.json import JSON

from .messages import shown_messages
from .reply import Events
from .transcript import Transcript

Namespace = tuple[str, ...]
Ending = Literal["finished", "suspended", "failed", "stopped"]


@dataclass
class _Subagent:
    """The agent or agents inside one call.

    Attributes:
        call_id: That call's id in the run that made it.
        call_ids: The id under which the client knows each of its own calls.
    """

    tool_name: str
    call_id: str
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    has_started: bool = False
    seen_ids: set[str] = field(default_factory=set)
    call_ids: dict[str, str] = field(default_factory=dict)


class Subagents:
    """Translates the items of a stream that come from sub-agents, and those that start and end them."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # Every call that is running, under the namespace that an agent inside it would have.
        self._by_namespace: dict[Namespace, _Subagent] = {}

    def translate(self, namespace: Namespace, stream_mode: str, item: Any) -> Events:
        """Yield the events for an item of the stream, at any depth."""
        if stream_mode == "tools":
            yield from self._on_tool_event(namespace, item)
        elif stream_mode == "values" and namespace:
            yield from self._on_state(namespace, item)

    def end_all(self, is_paused: bool) -> Events:
        """End those that the run's end has cut short."""
        return self._end((), "suspended" if is_paused else "stopped")

    def _on_tool_event(self, namespace: Namespace, item: JSON) -> Events:
        call_id = item["tool_call_id"]
        if item["event"] == "tool-started":
            inside = (*namespace, f"{item['tool_name']}:{call_id}")
            self._by_namespace.setdefault(inside, _Subagent(item["tool_name"], call_id))
        elif item["event"] == "tool-finished":
            for inside, subagent in list(self._by_namespace.items()):
                if inside[:-1] == namespace and subagent.call_id == call_id:
                    yield from self._end(inside, "failed" if item["output"].status == "error" else "finished")

    def _on_state(self, namespace: Namespace, state: JSON) -> Events:
        subagent = self._by_namespace.get(namespace)
        if subagent is None:
            return  # It has outlived its call.
        if not subagent.has_started:
            subagent.has_started = True
            yield self._started(subagent, self._by_namespace.get(namespace[:-1]))
        for message in shown_messages(_since_last_input(state["messages"])):
            if message.id not in subagent.seen_ids:
                subagent.seen_ids.add(message.id)
                yield from self._add(subagent, message)

    def _started(self, subagent: _Subagent, parent: _Subagent | None) -> core.BaseEvent:
        return core.SubagentStartedEvent(
            subagent_run_id=subagent.run_id,
            name=subagent.tool_name,
            parent_subagent_run_id=parent.run_id if parent else None,
            parent_tool_call_id=parent.call_ids.get(subagent.call_id) if parent else subagent.call_id,
        )

    def _end(self, outermost: Namespace, ending: Ending) -> Events:
        inside = [namespace for namespace in self._by_namespace if namespace[: len(outermost)] == outermost]
        for namespace in sorted(inside, key=len, reverse=True):
            subagent = self._by_namespace.pop(namespace)
            is_cut_short = namespace != outermost and ending != "suspended"
            if subagent.has_started:
                yield _last_event(subagent.run_id, "stopped" if is_cut_short else ending)

    def _add(self, subagent: _Subagent, message: core.Message) -> Events:
        # Its ids are unique only in its own log.
        message_id = f"{subagent.run_id}:{message.id}"
        own: JSON = {"subagent_run_id": subagent.run_id}
        if isinstance(message, core.AssistantMessage):
            self._transcript.add_passing(core.AssistantMessage(id=message_id))
            yield from self._reply(subagent, message, message_id, own)
        elif isinstance(message, core.ToolMessage) and message.tool_call_id in subagent.call_ids:
            call_id = subagent.call_ids[message.tool_call_id]
            yield core.ToolCallResultEvent(
                message_id=message_id, tool_call_id=call_id, content=message.content, role="tool", **own
            )

    def _reply(self, subagent: _Subagent, reply: core.AssistantMessage, message_id: str, own: JSON) -> Events:
        if reply.content:
            yield core.TextMessageStartEvent(message_id=message_id, role="assistant", **own)
            yield core.TextMessageContentEvent(message_id=message_id, delta=reply.content, **own)
            yield core.TextMessageEndEvent(message_id=message_id, **own)
        for call in reply.tool_calls or ():
            call_id = f"{subagent.run_id}:{call.id}"
            subagent.call_ids[call.id] = call_id
            yield core.ToolCallStartEvent(
                tool_call_id=call_id, tool_call_name=call.function.name, parent_message_id=message_id, **own
            )
            yield core.ToolCallArgsEvent(tool_call_id=call_id, delta=call.function.arguments, **own)
            yield core.ToolCallEndEvent(tool_call_id=call_id, **own)


def _last_event(run_id: str, ending: Ending) -> core.BaseEvent:
    match ending:
        case "finished":
            return core.SubagentFinishedEvent(subagent_run_id=run_id)
        case "suspended":
            return core.SubagentFinishedEvent(subagent_run_id=run_id, outcome=core.SubagentFinishedSuspendedOutcome())
        case "failed":
            return core.SubagentErrorEvent(subagent_run_id=run_id, message="The sub-agent failed.", code=ending)
        case "stopped":
            return core.SubagentErrorEvent(subagent_run_id=run_id, message="The sub-agent did not finish.", code=ending)


def _since_last_input(messages: list[BaseMessage]) -> list[BaseMessage]:
    """A sub-agent's input may be a whole conversation, which is not its own work."""
    for index in reversed(range(len(messages))):
        if isinstance(messages[index], HumanMessage):
            return messages[index + 1 :]
    return messages
