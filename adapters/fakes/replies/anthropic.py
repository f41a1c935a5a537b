"""How Anthropic Messages replies."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..rules.anthropic import merged_turns, prefix_digest
from ..rules.anthropic_toolsets import toolset_of
from ..rules.models.claude import BINDS_THINKING
from ..signatures import sign
from .reply import Call, Reply, error_name, pieces

OVERFLOW = "prompt is too long: 1000001 tokens > 1000000 maximum"
FINISH = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
    "other": "pause_turn",
}
ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def call_id(key: str, name: str) -> str:
    """Return a call id in this wire's style."""
    return f"toolu_{key[:24]}"


def whole(reply: Reply) -> JSON:
    """Return the reply as one body."""
    content: list[JSON] = []
    if reply.reasoning:
        content.append({"type": "thinking", "thinking": reply.reasoning, "signature": _signature(reply)})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        content.append(_tool_use(call, reply.request.body))
    return {
        "id": f"msg_{reply.key[:24]}",
        "type": "message",
        "role": "assistant",
        "model": reply.request.model,
        "content": content,
        "stop_reason": FINISH[reply.finish],
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.usage.uncached,
            "cache_read_input_tokens": reply.usage.cache_read,
            "cache_creation_input_tokens": reply.usage.cache_write,
            "output_tokens": reply.usage.output,
        },
    }


def events(reply: Reply) -> Iterator[JSON]:
    """Yield the reply as a stream of events."""
    final = whole(reply)
    opening_usage = final["usage"] | {"output_tokens": 1}
    opening: JSON = final | {"content": [], "stop_reason": None, "usage": opening_usage}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    calls = iter(reply.calls)
    for index, block in enumerate(final["content"]):
        if block["type"] == "tool_use":
            empty_block = block | {"input": {}}
            deltas = _argument_deltas(next(calls))
        else:
            empty_block = dict.fromkeys(block, "") | {"type": block["type"]}
            deltas = _text_deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": empty_block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": final["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": final["usage"]}
    yield {"type": "message_stop"}


def ends(event: JSON) -> bool:
    """Return whether a client may take `event` for the end of the reply."""
    return bool(event["type"] == "message_stop")


def error(status: int, message: str) -> JSON:
    """Return the body of an HTTP error, which is also the event for an error inside a stream."""
    kind = error_name(status, ERRORS, server="api_error", client="invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_fake"}


stream_error = error


def _tool_use(call: Call, request: JSON) -> JSON:
    block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.value}
    toolset_name = toolset_of(call.name, request)
    if toolset_name:
        block["toolset_name"] = toolset_name
    return block


def _signature(reply: Reply) -> str:
    body = reply.request.body
    prefix = ""
    if body and reply.request.model_is(BINDS_THINKING):
        prefix = prefix_digest(body, merged_turns(body))
    return sign("anthropic", reply.reasoning, prefix)


def _argument_deltas(call: Call) -> Iterator[JSON]:
    for piece in ["", *pieces(call.text)]:
        yield {"type": "input_json_delta", "partial_json": piece}


def _text_deltas(block: JSON) -> Iterator[JSON]:
    kind = block["type"]
    for piece in pieces(block[kind]):
        yield {"type": f"{kind}_delta", kind: piece}
    if kind == "thinking":
        yield {"type": "signature_delta", "signature": block["signature"]}
