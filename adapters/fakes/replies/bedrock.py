"""How Bedrock Converse replies. A stream event is `{name: payload}`, as boto3 returns it."""

from collections.abc import Iterator
from typing import NamedTuple

from toolcall._internal.json import JSON

from ..signatures import sign
from . import anthropic
from .reply import Reply, error_name, pieces

OVERFLOW = "Input is too long for requested model."
FINISH = anthropic.FINISH | {"content_filter": "content_filtered", "other": "other"}
ERRORS = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


class StreamedBlock(NamedTuple):
    """One content block of a stream. Only a call's block has a start event."""

    deltas: list[JSON]
    start: JSON | None = None


def call_id(key: str, name: str) -> str:
    """Return a call id in this wire's style."""
    return f"tooluse_{key[:22]}"


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    content: list[JSON] = []
    if reply.reasoning:
        thought = {"text": reply.reasoning, "signature": sign("bedrock", reply.reasoning)}
        content.append({"reasoningContent": {"reasoningText": thought}})
    if reply.text:
        content.append({"text": reply.text})
    for call in reply.calls:
        content.append({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.value}})
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": FINISH[reply.finish],
        **_metadata(reply),
    }


def events(reply: Reply) -> Iterator[JSON]:
    """Yield the reply as a stream of events."""
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(_streamed_blocks(reply)):
        if block.start:
            yield {"contentBlockStart": {"contentBlockIndex": index, "start": block.start}}
        for delta in block.deltas:
            yield {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}
        yield {"contentBlockStop": {"contentBlockIndex": index}}
    yield {"messageStop": {"stopReason": FINISH[reply.finish]}}
    yield {"metadata": _metadata(reply)}


def ends(event: JSON) -> bool:
    """Return whether a client may take `event` for the end of the reply."""
    return "messageStop" in event


def exception_name(status: int) -> str:
    """Return the kind of an error, which goes in the header `x-amzn-ErrorType`."""
    return error_name(status, ERRORS, server="InternalServerException", client="ValidationException")


def error(status: int, message: str) -> JSON:
    """Return the body of an HTTP error."""
    return {"message": message}


def stream_error(status: int, message: str) -> JSON:
    """Return the event for an error inside a stream."""
    name = exception_name(status)
    event_name = name[0].lower() + name[1:]
    return {event_name: error(status, message)}


def _streamed_blocks(reply: Reply) -> Iterator[StreamedBlock]:
    if reply.reasoning:
        thoughts = [{"text": piece} for piece in pieces(reply.reasoning)]
        thoughts.append({"signature": sign("bedrock", reply.reasoning)})
        yield StreamedBlock([{"reasoningContent": thought} for thought in thoughts])
    if reply.text:
        yield StreamedBlock([{"text": piece} for piece in pieces(reply.text)])
    for call in reply.calls:
        start = {"toolUse": {"toolUseId": call.id, "name": call.name}}
        deltas = [{"toolUse": {"input": piece}} for piece in pieces(call.text)]
        yield StreamedBlock(deltas, start)


def _metadata(reply: Reply) -> JSON:
    counts = reply.usage
    usage = {
        "inputTokens": counts.uncached,
        "outputTokens": counts.output,
        "totalTokens": counts.total,
        "cacheReadInputTokens": counts.cache_read,
        "cacheWriteInputTokens": counts.cache_write,
    }
    return {"usage": usage, "metrics": {"latencyMs": 1}}
