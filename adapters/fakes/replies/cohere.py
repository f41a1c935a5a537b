"""How Cohere v2 chat replies."""

import uuid
from collections.abc import Iterator

from toolcall._internal.json import JSON

from .reply import Reply, chat_call, pieces

OVERFLOW = "too many tokens: size limit exceeded by 1 tokens. The limit for this model is 288000 tokens."
FINISH = {
    "stop": "COMPLETE",
    "tool_calls": "TOOL_CALL",
    "length": "MAX_TOKENS",
    # Version 2 has no word for these two.
    "content_filter": "ERROR_TOXIC",
    "other": "OTHER",
}


def call_id(key: str, name: str) -> str:
    """Return a call id in this wire's style."""
    return f"{name}_{key[:12]}"


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    message: JSON = {"role": "assistant"}
    content = [{"type": kind, kind: text} for kind, text in _texts(reply)]
    if content:
        message["content"] = content
    if reply.calls:
        message["tool_calls"] = [chat_call(call) for call in reply.calls]
    return {"id": _reply_id(reply), "message": message, **_ending(reply)}


def events(reply: Reply) -> Iterator[JSON]:
    """Yield the reply as a stream of events."""
    yield {"type": "message-start", "id": _reply_id(reply), "delta": {"message": {"role": "assistant"}}}
    for index, (kind, text) in enumerate(_texts(reply)):
        yield _delta("content-start", index, content={"type": kind, kind: ""})
        for piece in pieces(text):
            yield _delta("content-delta", index, content={kind: piece})
        yield {"type": "content-end", "index": index}
    for index, call in enumerate(reply.calls):
        yield _delta("tool-call-start", index, tool_calls=chat_call(call.without_arguments()))
        for piece in pieces(call.text):
            yield _delta("tool-call-delta", index, tool_calls={"function": {"arguments": piece}})
        yield {"type": "tool-call-end", "index": index}
    yield {"type": "message-end", "delta": _ending(reply)}


def ends(event: JSON) -> bool:
    """Return whether a client may take `event` for the end of the reply."""
    return bool(event["type"] == "message-end")


def error(status: int, message: str) -> JSON:
    """Return the body of an HTTP error."""
    return {"id": str(uuid.UUID(int=status)), "message": message}


def stream_error(status: int, message: str) -> JSON:
    """Return the event for an error inside a stream. It has no place for a status."""
    return {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": message}}


def _reply_id(reply: Reply) -> str:
    return str(uuid.UUID(reply.key[:32]))


def _texts(reply: Reply) -> Iterator[tuple[str, str]]:
    if reply.reasoning:
        yield "thinking", reply.reasoning
    if reply.text:
        yield "text", reply.text


def _delta(kind: str, index: int, **message: JSON) -> JSON:
    return {"type": kind, "index": index, "delta": {"message": message}}


def _ending(reply: Reply) -> JSON:
    counts = reply.usage
    tokens = {"input_tokens": counts.input, "output_tokens": counts.output}
    billed = {key: count // 2 for key, count in tokens.items()}  # Lower, as in real replies, so a mix-up shows.
    usage = {"tokens": tokens, "billed_units": billed, "cached_tokens": counts.cache_read}
    return {"finish_reason": FINISH[reply.finish], "usage": usage}
