"""The events that keep a client's messages equal to the thread's. There is no I/O here."""

from collections.abc import Iterable

from ag_ui import core

from toolcall import AIMessage, AIMessageChunk, BaseMessage, ToolMessage

from .messages import reasoning_id, shown_messages, shown_result
from .reply import Events, StreamedReply
from .thread import whole_chunk


class Transcript:
    """Tracks the messages that the client has. Where they differ from the thread's, a snapshot corrects them.

    Args:
        answered_calls: The calls for which the client has sent results. No snapshot is sent until the thread has
            those: if the run then stopped, the client would have lost its result, and would run its tool again.
    """

    def __init__(self, client_messages: Iterable[core.Message] = (), answered_calls: Iterable[str] = ()) -> None:
        self._client_messages = list(client_messages)
        self._unstored_results = set(answered_calls)
        self._reply: StreamedReply | None = None
        self._passing_ids: set[str] = set()

    def add(self, message: BaseMessage) -> Events:
        """Yield the events for an item of the `"messages"` stream."""
        if isinstance(message, AIMessageChunk):
            yield from self._add_chunk(message)
        elif isinstance(message, AIMessage):
            yield from self._add_chunk(whole_chunk(message))
            yield from self._end_reply()
        elif isinstance(message, ToolMessage) and message.tool_call_id not in self._unstored_results:
            yield self._add_result(message)

    def add_passing(self, message: core.Message) -> None:
        """Note a message that the client has been sent and that is not the thread's, for a snapshot to remove."""
        self._client_messages.append(message)
        self._passing_ids.add(message.id)

    def retract(self, message_id: str | None) -> Events:
        """Close whatever is open, and take back the reply with this id."""
        yield from self._end_reply()
        retracted_ids = (message_id, reasoning_id(message_id))
        remaining = [message for message in self._client_messages if message.id not in retracted_ids]
        yield from self._correct(remaining)

    def abandon(self) -> Events:
        """Take back what a failed run has sent and the thread does not have."""
        if self._reply is not None:
            yield from self.retract(self._reply.id)
        yield from self._correct([message for message in self._client_messages if message.id not in self._passing_ids])

    def reconcile(self, messages: list[BaseMessage], *, force_snapshot: bool = False) -> Events:
        """Make the client's messages equal to `messages`, which are the thread's."""
        yield from self._end_reply()
        if self._unstored_results:
            self._unstored_results -= {each.tool_call_id for each in messages if isinstance(each, ToolMessage)}
        if not self._unstored_results:
            yield from self._correct(shown_messages(messages), force_snapshot)

    def _add_chunk(self, chunk: AIMessageChunk) -> Events:
        if self._reply is None or self._reply.id != chunk.id:
            yield from self._end_reply()
            self._reply = StreamedReply(str(chunk.id), self._used_call_ids())

        if chunk.chunk_position:  # The last chunk only marks the end.
            yield from self._end_reply()
        else:
            yield from self._reply.add(chunk)

    def _add_result(self, message: ToolMessage) -> core.ToolCallResultEvent:
        result = shown_result(message)
        # The event carries neither of these, so the client's copy lacks them.
        client_copy = result.model_copy(update={"error": None, "metadata": None})
        self._client_messages.append(client_copy)
        return core.ToolCallResultEvent(
            message_id=result.id,
            tool_call_id=result.tool_call_id,
            content=result.content,
            role="tool",
        )

    def _used_call_ids(self) -> set[str]:
        ids: set[str] = set()
        for message in self._client_messages:
            if isinstance(message, core.AssistantMessage) and message.tool_calls:
                ids.update(call.id for call in message.tool_calls)
        return ids

    def _end_reply(self) -> Events:
        reply = self._reply
        if reply is not None:
            self._reply = None
            self._client_messages.extend(reply.messages())
            yield from reply.end()

    def _correct(self, target: list[core.Message], force_snapshot: bool = False) -> Events:
        current = self._client_messages
        self._client_messages = target.copy()
        if force_snapshot or current != target:
            yield from _remove_misplaced(current, target)
            yield core.MessagesSnapshotEvent(messages=target)


def _remove_misplaced(current: list[core.Message], target: list[core.Message]) -> Events:
    """Yield the snapshots that must come first, if a snapshot of `target` is to leave the client with exactly that.

    AG-UI's client merges a snapshot. It never moves a message, and it keeps its reasoning if the snapshot has none.
    """
    survivors = _surviving_messages(current, target)
    in_place = _common_prefix(target, survivors)
    if len(in_place) == len(survivors):
        return

    # Reasoning can be removed only after it has been given another role.
    in_place_ids = {message.id for message in in_place}
    blanks = []
    for message in current:
        if message.role == "reasoning" and message.id not in in_place_ids:
            blanks.append(core.AssistantMessage(id=message.id))
    if blanks:
        yield core.MessagesSnapshotEvent(messages=[*in_place, *blanks])

    if len(in_place) < len(target):
        yield core.MessagesSnapshotEvent(messages=in_place)


def _surviving_messages(current: list[core.Message], snapshot: list[core.Message]) -> list[core.Message]:
    """Return those of the client's messages that it would keep on merging `snapshot`."""
    kept_ids = {message.id for message in snapshot}
    keeps_reasoning = all(message.role != "reasoning" for message in snapshot)
    survivors = []
    for message in current:
        if message.id in kept_ids or (keeps_reasoning and message.role == "reasoning"):
            survivors.append(message)
    return survivors


def _common_prefix(messages: list[core.Message], others: list[core.Message]) -> list[core.Message]:
    """Return `messages` as far as their ids match those of `others`."""
    prefix = []
    for message, other in zip(messages, others, strict=False):
        if message.id != other.id:
            break
        prefix.append(message)
    return prefix
