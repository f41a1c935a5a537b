"""A sub-agent's stream on its way to the outermost reader, past the filters of the agents above it."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from toolcall import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from toolcall._internal.mode import Mode
from toolcall.messages.chunks import finished_reply, last_chunk

from ..hooks.channel import Channel
from ..hooks.scope import RunHandle, Scope
from ..hooks.stream_filtering import filter_for_stream
from .reply_stream import whole_chunk


def channel_for_subagent(outer: Scope, mode: Mode) -> Channel:
    """Return the channel of a run inside `outer` that has no reader of its own."""
    channel = outer.run.channel.for_subagent(f"{outer.tool_name}:{outer.path.task}")
    if channel is None:
        return Channel()
    filtering_runs = [run for run in outer.run.lineage() if run.has_filters_of_its_own]
    if not filtering_runs:
        return channel
    return _FilteredChannel(channel, filtering_runs, mode)


class _FilteredChannel(Channel):
    """Holds items until the next `drain`, since filters cannot be awaited in `send`. Replies go whole."""

    def __init__(self, channel: Channel, runs: Sequence[RunHandle], mode: Mode) -> None:
        self._channel = channel
        self._runs = runs
        self._mode = mode
        self._held: deque[tuple[str, Any]] = deque()
        self.modes = channel.modes

    def send(self, mode: str, item: Any) -> None:
        if mode == "custom":  # Users' own are not filtered, and a tool's progress has been.
            self._channel.send(mode, item)
        elif mode in self.modes:
            self._held.append((mode, item))

    async def drain(self) -> None:
        await self.flush()

    async def flush(self) -> None:
        while self._held:
            # Another call may have taken the last item, and a filter may refuse one. Neither should end the run.
            with suppress(Exception):
                mode, item = self._held.popleft()
                for filtered in await self._filtered_items(mode, item):
                    self._channel.send(mode, filtered)

    def for_subagent(self, name: str) -> Channel | None:
        return self._channel.for_subagent(name)

    async def _filtered_items(self, mode: str, item: Any) -> list[Any]:
        if mode == "tools":
            return [await self._tool_event(item)]
        if mode != "messages" or not isinstance(item[0], AIMessageChunk):
            return [await self._with_filtered_messages(item)]

        chunk, metadata = item
        reply = finished_reply(chunk)
        if reply is None:
            return []
        filtered = await self._filter(reply)
        return [(whole_chunk(filtered), metadata), (last_chunk(filtered), metadata)]

    async def _tool_event(self, event: dict[str, Any]) -> Any:
        if "input" in event:
            call: Any = {"name": event["tool_name"], "args": event["input"], "id": event["tool_call_id"]}
            reply = await self._filter(AIMessage(tool_calls=[call]))
            return event | {"input": reply.tool_calls[0]["args"]}
        if "message" in event:
            error = await self._filter(ToolMessage(event["message"], tool_call_id="", status="error"))
            return event | {"message": error.text}
        return await self._with_filtered_messages(event)

    async def _with_filtered_messages(self, value: Any) -> Any:
        if isinstance(value, BaseMessage):
            return await self._filter(value)
        if isinstance(value, dict):
            return {key: await self._with_filtered_messages(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)([await self._with_filtered_messages(item) for item in value])
        return value

    async def _filter(self, message: BaseMessage) -> Any:
        return await filter_for_stream(message, self._runs, self._mode)
