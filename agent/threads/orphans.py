"""Results whose call has gone, because a reply was replaced or removed before all its calls were answered."""

from collections.abc import Container

from toolcall import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from toolcall.messages.types import all_calls


def settle_orphans(
    reply: AIMessage, before: list[BaseMessage], after: list[BaseMessage], started: Container[str]
) -> list[BaseMessage]:
    """Return the update that leaves in `after` no result of a call that has gone from `reply`.

    A result that only says why its call did not run is removed. Any other becomes a note, since a model that did not
    know of an effect might repeat it.

    Args:
        reply: The reply, as it was before the change.
        before: The history before the change.
        after: The history after it.
        started: The ids of the calls that have been started.
    """
    gone = {call["id"]: call["name"] for call in all_calls(reply)}
    for message in after:
        if isinstance(message, AIMessage):
            for call in all_calls(message):
                gone.pop(call["id"], None)

    earlier_ids = {message.id for message in before}
    update: list[BaseMessage] = []
    for message in after:
        if not isinstance(message, ToolMessage) or message.tool_call_id not in gone or message.id not in earlier_ids:
            continue
        if message.status == "error" and message.tool_call_id not in started:
            assert message.id is not None, "every message in a history has an id"
            update.append(RemoveMessage(message.id))
        else:
            update.append(_as_note(message, gone[message.tool_call_id]))
    return update


def _as_note(result: ToolMessage, tool_name: str) -> HumanMessage:
    text = f"An earlier call to {tool_name} is no longer in this conversation. Its result was: {result.text}"
    return HumanMessage(text, id=result.id, additional_kwargs={"written_by": "agent"})
