"""How OpenAI Chat Completions replies, and the hosts that copy it."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from .openai_kinds import free_text
from .reply import CREATED, Call, Reply, chat_call, pieces

OVERFLOW = "Your input exceeds the context window of this model: it is over the maximum context length."
ERROR_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
REASONING_FIELD_HOSTS = ("groq", "cerebras", "openrouter", "ollama", "vllm")


def call_id(key: str, name: str) -> str:
    """Return a call id in this wire's style."""
    return f"call_{key[:24]}"


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    content = reply.text or _empty_content(reply)
    message: JSON = {"role": "assistant", "content": content, "refusal": None}
    if reply.reasoning:
        message[_reasoning_field(reply)] = reply.reasoning
    if reply.calls:
        message["tool_calls"] = [_whole_call(reply, call) for call in reply.calls]
    return completion(reply, message)


def events(reply: Reply) -> Iterator[JSON]:
    """Yield the reply as a stream of events."""
    yield chunk(reply, {"role": "assistant", "content": _empty_content(reply)})
    for piece in pieces(reply.reasoning):
        yield chunk(reply, {_reasoning_field(reply): piece})
    for piece in pieces(reply.text):
        yield chunk(reply, {"content": piece})
    for index, call in enumerate(reply.calls):
        for fragment in _fragments(reply, call):
            yield call_chunk(reply, index, fragment)
    yield chunk(reply, {}, reply.finish)
    if _wants_usage(reply.request.body):
        yield chunk(reply, {}) | {"choices": [], "usage": usage(reply)}


def ends(event: JSON) -> bool:
    """Return whether a client may take `event` for the end of the reply."""
    return any(choice["finish_reason"] for choice in event["choices"])


def error(status: int, message: str) -> JSON:
    """Return the body of an HTTP error, which is also the event for an error inside a stream."""
    kind = "invalid_request_error"
    code = ERROR_CODES.get(status)
    if status == 429:
        kind = "rate_limit_error"
    elif status >= 500:
        kind = "server_error"
        code = "server_error"
    if message == OVERFLOW:
        code = "context_length_exceeded"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


stream_error = error


def completion(reply: Reply, message: JSON) -> JSON:
    """Wrap a whole message in its envelope."""
    choice = {"index": 0, "message": message, "finish_reason": reply.finish}
    envelope = _envelope(reply, "chat.completion", choice)
    return envelope | {"usage": usage(reply)}


def chunk(reply: Reply, delta: JSON, finish: str | None = None) -> JSON:
    """Wrap one delta in its envelope."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return _envelope(reply, "chat.completion.chunk", choice)


def call_chunk(reply: Reply, index: int, fields: JSON) -> JSON:
    """Wrap one piece of a call in its envelope."""
    return chunk(reply, {"tool_calls": [{"index": index, **fields}]})


def usage(reply: Reply) -> JSON:
    """Return the token counts."""
    counts = reply.usage
    return {
        "prompt_tokens": counts.input,
        "completion_tokens": counts.output,
        "total_tokens": counts.total,
        "prompt_tokens_details": {"cached_tokens": counts.cache_read, "cache_write_tokens": counts.cache_write},
        "completion_tokens_details": {"reasoning_tokens": counts.reasoning},
    }


def _whole_call(reply: Reply, call: Call) -> JSON:
    if _is_custom(reply, call):
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": free_text(call)}}
    return chat_call(call)


def _fragments(reply: Reply, call: Call) -> Iterator[JSON]:
    yield _whole_call(reply, call.without_arguments())
    if _is_custom(reply, call):
        yield from ({"custom": {"input": piece}} for piece in pieces(free_text(call)))
    else:
        yield from ({"function": {"arguments": piece}} for piece in pieces(call.text))


def _is_custom(reply: Reply, call: Call) -> bool:
    tools = reply.request.body.get("tools") or []
    return any(tool["custom"]["name"] == call.name for tool in tools if "custom" in tool)


def _envelope(reply: Reply, kind: str, choice: JSON) -> JSON:
    return {
        "id": f"chatcmpl-{reply.key[:29]}",
        "object": kind,
        "created": CREATED,
        "model": reply.request.model,
        "choices": [choice],
    }


def _empty_content(reply: Reply) -> str | None:
    """The content is null in a reply that has calls and no text."""
    if reply.calls and not reply.text:
        return None
    return ""


def _wants_usage(body: JSON) -> bool:
    if not body:  # With no request to go by, the stream carries all that the whole reply does.
        return True
    options = body.get("stream_options") or {}
    return bool(options.get("include_usage"))


def _reasoning_field(reply: Reply) -> str:
    if reply.request.host in REASONING_FIELD_HOSTS:
        return "reasoning"
    return "reasoning_content"
