"""Names the tool result that made a request too long, since every later request on its thread holds it too."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolcall import AIMessage, BaseMessage, ProviderError, ToolMessage
from toolcall.messages import count_tokens_approximately
from toolcall.messages.block_size import content_size
from toolcall.messages.text_size import SIZE_OF_TOKEN
from toolcall.messages.types import all_calls

# A result that is smaller than either of these is not what filled the context.
_LEAST_TOKENS = 500
_LEAST_SHARE = 0.1

_LIMIT_RESULTS = (
    "To send only its start and end, add ToolResultLimitMiddleware(max_tokens=...) to the agent, or lower that limit. "
    "A stored thread then carries on, with new input or with invoke(None, config)."
)
_SUMMARIZE = "Most of the request is other messages, which SummarizationMiddleware can shorten."


@contextmanager
def explaining_overflow(messages: list[BaseMessage]) -> Iterator[None]:
    """Add the cause and the way out to a `context_overflow` error, if a result in `messages` is to blame."""
    try:
        yield
    except ProviderError as error:
        if error.kind == "context_overflow":
            explanation = _explain(messages)
            # Not a note, which `str(error)` leaves out. A custom model may raise one error object many times.
            if explanation and explanation not in str(error):
                error.args = (f"{error}\n{explanation}",)
        raise


def _explain(messages: list[BaseMessage]) -> str | None:
    """Describe the longest result without quoting it, since errors end up in logs."""
    results = [message for message in messages if isinstance(message, ToolMessage)]
    if not results:
        return None
    longest = max(results, key=_tokens)
    tokens = _tokens(longest)
    total = sum(map(_tokens, messages))
    if tokens < max(_LEAST_TOKENS, total * _LEAST_SHARE):
        return None

    tool_name = _tool_name(longest, messages)
    sentences = [
        f"The result of {tool_name!r} (call {longest.tool_call_id!r}) takes about {tokens:,} "
        f"of the {total:,} tokens in the request's messages.",
        _LIMIT_RESULTS,
    ]
    if tokens < total / 2:
        sentences.append(_SUMMARIZE)
    return " ".join(sentences)


def _tokens(message: BaseMessage) -> int:
    if isinstance(message, AIMessage):
        return count_tokens_approximately([message])
    return content_size(message.content) // SIZE_OF_TOKEN


def _tool_name(result: ToolMessage, messages: list[BaseMessage]) -> str:
    """Return the name in the result's call, since a result from an imported history may have none."""
    replies = [message for message in messages if isinstance(message, AIMessage)]
    for reply in replies:
        for call in all_calls(reply):
            if call["id"] == result.tool_call_id:
                return call["name"]
    return result.name or "a tool"
