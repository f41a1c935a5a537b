"""How Mistral replies. Its envelopes are those of Chat Completions."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..signatures import sign
from . import openai_chat
from .openai_chat import call_chunk, chunk, completion, usage
from .reply import Reply, chat_call, error_name, pieces

OVERFLOW = "Prompt contains 262145 tokens, too large for model with 262144 maximum context length"
OVERFLOW_CODE = "3051"
ERRORS = {401: "authentication_error", 404: "invalid_model", 429: "rate_limited"}

ends = openai_chat.ends


def call_id(key: str, name: str) -> str:
    """Return a call id in this wire's style."""
    return key[:9]


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    calls = [{"index": index, **chat_call(call)} for index, call in enumerate(reply.calls)]
    message = {"role": "assistant", "content": _content(reply), "tool_calls": calls or None}
    return completion(reply, message)


def events(reply: Reply) -> Iterator[JSON]:
    """Yield the reply as a stream of events."""
    yield chunk(reply, {"role": "assistant", "content": ""})
    for thought in _thinking_parts(reply, pieces(reply.reasoning)):
        yield chunk(reply, {"content": [thought]})
    for piece in pieces(reply.text):
        yield chunk(reply, {"content": piece})
    for index, call in enumerate(reply.calls):
        yield call_chunk(reply, index, chat_call(call.without_arguments()))
        for piece in pieces(call.text):
            yield call_chunk(reply, index, {"function": {"name": "", "arguments": piece}})
    last = chunk(reply, {"content": ""}, reply.finish)
    yield last | {"usage": usage(reply)}


def error(status: int, message: str) -> JSON:
    """Return the body of an HTTP error."""
    kind = error_name(status, ERRORS, server="internal_server_error", client="invalid_request_error")
    body: JSON = {"object": "error", "message": message, "type": kind, "param": None, "code": None}
    if status == 422:
        body["message"] = {"detail": [{"type": "extra_forbidden", "loc": ["body"], "msg": message}]}
    if message == OVERFLOW:
        body["code"] = OVERFLOW_CODE
    return body


def stream_error(status: int, message: str) -> JSON:
    """Return the event for an error inside a stream."""
    return {"error": error(status, message)}


def _content(reply: Reply) -> str | list[JSON]:
    if not reply.reasoning:
        return reply.text
    parts = _thinking_parts(reply, [reply.reasoning])
    if reply.text:
        parts.append({"type": "text", "text": reply.text})
    return parts


def _thinking_parts(reply: Reply, texts: list[str]) -> list[JSON]:
    """Return one part for each text. The last carries the signature."""
    parts: list[JSON] = []
    for text in texts:
        parts.append({"type": "thinking", "thinking": [{"type": "text", "text": text}]})
    if parts:
        parts[-1]["signature"] = sign("mistral", reply.reasoning)
    return parts
