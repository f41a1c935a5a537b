"""OpenAI Chat Completions, and the hosts that copy it."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from . import _openai as openai
from . import _rules as rules
from ._reply import CREATED, Reply, chat_call, pieces
from ._rules import Request

OVERFLOW = openai.OVERFLOW
FIELDS = (
    "messages model audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens "
    "max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key "
    "prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier "
    "stop store stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity "
    "web_search_options"
)
REFUSED_MESSAGE_FIELDS = {"groq": ("name", "reasoning_content"), "cerebras": ("reasoning_content",)}
REASONING_FIELD_HOSTS = ("groq", "cerebras", "openrouter", "ollama", "vllm")

tool_names = rules.chat_tool_names
error = stream_error = openai.error


def violations(request: Request) -> Iterator[str]:
    """What the provider refuses in `request`."""
    body = request.body
    yield from rules.required("the request", body, "messages")
    yield from openai.functions(request, rules.chat_functions(body))
    yield from openai.sampling(request, body.get("reasoning_effort"))
    yield from tool_choice(body, "auto required none")
    if (body.get("response_format") or {}).get("type") == "json_schema":
        yield from openai.output_format(request, body["response_format"]["json_schema"])
    turns = rules.chat_turns(body["messages"])
    yield from rules.pairing(turns)
    for where, message in rules.numbered("messages", body["messages"]):
        yield from _message(where, message, request)
    if openai.maybe_openai(request):
        yield from rules.spelling("the call id", rules.call_ids(turns), ".{1,40}")
        yield from rules.at_most("tools", len(body.get("tools") or ()), 128)
        yield from rules.need_tools(body, "tool_choice parallel_tool_calls")
        if body.get("tools") == []:
            yield "tools may not be an empty list"
        if body.get("stream_options") and not body.get("stream"):
            yield "stream_options is only allowed with stream"
    yield from _openai_models(request) if openai.surely_openai(request) else _other_hosts(request)


def tool_choice(body: JSON, words: str) -> Iterator[str]:
    """The choice is one of `words`, or names a tool on offer."""
    match body.get("tool_choice"):
        case {"type": "function", "function": {"name": name}}:
            yield from rules.offered(name, tool_names(body))
        case None | {"type": "allowed_tools", "allowed_tools": _} | {"type": "custom", "custom": _}:
            pass
        case other:
            yield from rules.one_of("tool_choice", other, words)


def _message(where: str, message: JSON, request: Request) -> Iterator[str]:
    role = message["role"]
    yield from rules.one_of(f"{where}.role", role, "system developer user assistant tool")
    if message.get("content") in (None, []) and not (message.get("tool_calls") or message.get("refusal")):
        yield f"{where}: a message needs content or tool_calls"
    for call in message.get("tool_calls") or ():
        if "function" in call and not isinstance(call["function"]["arguments"], str):
            yield f"{where}: a call's arguments must be a string"
    for key in REFUSED_MESSAGE_FIELDS.get(request.host, ()):
        if key in message:
            yield f"{rules.UNKNOWN_FIELD} {key!r} in {where}"
    if not openai.maybe_openai(request):
        return
    if message.get("tool_calls") == []:
        yield f"{where}: tool_calls may not be an empty list"
    names = (call["function"]["name"] for call in message.get("tool_calls") or () if "function" in call)
    yield from rules.spelling(f"{where}: the tool name", names, "[a-zA-Z0-9_-]+")
    allowed = {"user": "text image_url input_audio file", "assistant": "text refusal"}.get(role, "text")
    for part in rules.blocks(message.get("content")):
        yield from rules.one_of(f"{where}: the type of a {role} message's part", part.get("type"), allowed)


def _openai_models(request: Request) -> Iterator[str]:
    body = request.body
    yield from rules.known_fields("the request", body, FIELDS)
    if "max_tokens" in body and request.model_is(openai.REASONING_MODELS):
        yield "Unsupported parameter: 'max_tokens' is not supported with this model; use 'max_completion_tokens'"
    reasoning = openai.reasons(request, body.get("reasoning_effort"))
    if reasoning and tool_names(body) and request.model_is(r"^gpt-(5\.[456]|6)"):
        yield f"function tools are not supported while {request.model} reasons; use /v1/responses"


def _other_hosts(request: Request) -> Iterator[str]:
    body = request.body
    output = (body.get("response_format") or {}).get("type", "text")
    if request.host in ("groq", "fireworks") and output != "text" and body.get("tools"):
        yield "response_format cannot be combined with tools"
    if request.host == "groq":
        yield from (f"{key} is not supported" for key in ("logprobs", "logit_bias") if body.get(key))
    if request.host != "deepseek":
        return
    if output == "json_schema":
        yield "the response_format json_schema is not supported"
    switch = (body.get("thinking") or {}).get("type", "disabled" if request.model == "deepseek-chat" else "enabled")
    if switch != "disabled" and body.get("reasoning_effort") != "none":
        if body.get("tool_choice") not in (None, "auto", "none"):
            yield "a forced tool_choice is not supported while thinking"
        for where, message in rules.numbered("messages", body["messages"]):
            if message.get("tool_calls") and message.get("reasoning_content") is None:
                yield f"{where}: reasoning_content must come back on a turn with calls"


def call_id(key: str, name: str) -> str:
    """An id in this wire's style."""
    return f"call_{key[:24]}"


def whole(reply: Reply) -> JSON:
    """The reply as one body."""
    message: JSON = {"role": "assistant", "content": reply.text or (None if reply.calls else ""), "refusal": None}
    if reply.reasoning:
        message[_reasoning_field(reply)] = reply.reasoning
    if reply.calls:
        message["tool_calls"] = [chat_call(call) for call in reply.calls]
    return completion(reply, message)


def events(reply: Reply) -> Iterator[JSON]:
    """The reply as a stream."""
    yield chunk(reply, {"role": "assistant", "content": None if reply.calls and not reply.text else ""})
    yield from (chunk(reply, {_reasoning_field(reply): piece}) for piece in pieces(reply.reasoning))
    yield from (chunk(reply, {"content": piece}) for piece in pieces(reply.text))
    for index, call in enumerate(reply.calls):
        yield chunk(reply, {"tool_calls": [{"index": index, **chat_call(call._replace(text=""))}]})
        for piece in pieces(call.text):
            yield chunk(reply, {"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk(reply, {}, reply.finish)
    # With no request to go by, the stream carries all that the whole reply does.
    if not reply.request.body or (reply.request.body.get("stream_options") or {}).get("include_usage"):
        yield chunk(reply, {}) | {"choices": [], "usage": usage(reply)}


def ends(event: JSON) -> bool:
    """Whether a client may take `event` for the end of the reply."""
    return any(choice["finish_reason"] for choice in event["choices"])


def completion(reply: Reply, message: JSON) -> JSON:
    """The envelope of a whole reply."""
    choice = {"index": 0, "message": message, "finish_reason": reply.finish}
    return _envelope(reply, "chat.completion", choice) | {"usage": usage(reply)}


def chunk(reply: Reply, delta: JSON, finish: str | None = None) -> JSON:
    """The envelope of one delta."""
    return _envelope(reply, "chat.completion.chunk", {"index": 0, "delta": delta, "finish_reason": finish})


def usage(reply: Reply) -> JSON:
    """The token counts."""
    counts = reply.usage
    return {
        "prompt_tokens": counts.input,
        "completion_tokens": counts.output,
        "total_tokens": counts.total,
        "prompt_tokens_details": {"cached_tokens": counts.cache_read, "cache_write_tokens": counts.cache_write},
        "completion_tokens_details": {"reasoning_tokens": counts.reasoning},
    }


def _envelope(reply: Reply, kind: str, choice: JSON) -> JSON:
    identity = {"id": f"chatcmpl-{reply.key[:29]}", "object": kind, "created": CREATED, "model": reply.request.model}
    return identity | {"choices": [choice]}


def _reasoning_field(reply: Reply) -> str:
    return "reasoning" if reply.request.host in REASONING_FIELD_HOSTS else "reasoning_content"
