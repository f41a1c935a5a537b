"""The agent's filters, for a message that is used before it is stored."""

from toolcall import BaseMessage

from ..pauses import running


async def apply_filters(message: BaseMessage) -> BaseMessage:
    """`message` after every `filter_message` of the running agent. For `@inline` hooks."""
    filtered: BaseMessage = await running("apply_filters").run.admit.message(message)
    return filtered
