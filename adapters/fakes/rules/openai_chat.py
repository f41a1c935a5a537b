"""What OpenAI Chat Completions refuses, and what the hosts that copy it refuse."""

from collections.abc import Iterator

from toolcall._internal.json import JSON

from ..request import Request
from . import common, openai
from .common import Turn, list_at, object_at, words
from .models import gpt, hosts

FIELDS = words(
    "messages model audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens "
    "max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key "
    "prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier "
    "stop store stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity "
    "web_search_options"
)
ROLES = ("system", "developer", "user", "assistant", "tool")
PART_TYPES = {
    "user": ("text", "image_url", "input_audio", "file"),
    "assistant": ("text", "refusal"),
}
REFUSED_MESSAGE_FIELDS = {
    "groq": ("name", "reasoning_content"),
    "cerebras": ("reasoning_content",),
}

tool_names = common.chat_tool_names


def violations(request: Request) -> Iterator[str]:
    """Yield each reason for which the provider would refuse `request`."""
    body = request.body
    yield from common.required("the request", body, "messages")
    yield from openai.functions(request, common.chat_functions(body))
    yield from common.in_range(body, "temperature", 0, 2)
    yield from tool_choice(body, ("auto", "required", "none"))
    if _output_type(body) == "json_schema":
        yield from openai.output_format(request, body["response_format"]["json_schema"])
    turns = common.chat_turns(body["messages"])
    yield from common.pairing(turns)
    for where, message in common.numbered("messages", body["messages"]):
        yield from _message(where, message, request.host)
        if openai.maybe_openai(request):
            yield from _openai_message(where, message)
    if openai.maybe_openai(request):
        yield from _openai_limits(body, turns)
    if openai.surely_openai(request):
        yield from common.known_fields("the request", body, FIELDS)
        yield from gpt.on_chat_completions(request)
    else:
        yield from _other_hosts(request)
        yield from hosts.violations(request)


def tool_choice(body: JSON, allowed: tuple[str, ...]) -> Iterator[str]:
    """The choice is one of the `allowed` words, or names a tool on offer."""
    match body.get("tool_choice"):
        case {"type": "function", "function": {"name": name}}:
            yield from common.offered(name, tool_names(body))
        case None | {"type": "allowed_tools", "allowed_tools": _} | {"type": "custom", "custom": _}:
            pass
        case other:
            yield from common.one_of("tool_choice", other, allowed)


def _output_type(body: JSON) -> object:
    return object_at(body, "response_format").get("type", "text")


def _called_functions(message: JSON) -> list[JSON]:
    return [call["function"] for call in list_at(message, "tool_calls") if "function" in call]


def _message(where: str, message: JSON, host: str) -> Iterator[str]:
    yield from common.one_of(f"{where}.role", message["role"], ROLES)
    has_content = message.get("content") not in (None, [])
    if not (has_content or message.get("tool_calls") or message.get("refusal")):
        yield f"{where}: a message needs content or tool_calls"
    for function in _called_functions(message):
        if not isinstance(function["arguments"], str):
            yield f"{where}: a call's arguments must be a string"
    for key in REFUSED_MESSAGE_FIELDS.get(host, ()):
        if key in message:
            yield f"{common.UNKNOWN_FIELD} {key!r} in {where}"


def _openai_message(where: str, message: JSON) -> Iterator[str]:
    if message.get("tool_calls") == []:
        yield f"{where}: tool_calls may not be an empty list"
    names = (function["name"] for function in _called_functions(message))
    yield from common.matches(f"{where}: the tool name", names, "[a-zA-Z0-9_-]+")
    role = message["role"]
    part_types = PART_TYPES.get(role, ("text",))
    for part in common.blocks(message.get("content")):
        yield from common.one_of(f"{where}: the type of a {role} message's part", part.get("type"), part_types)


def _openai_limits(body: JSON, turns: list[Turn]) -> Iterator[str]:
    yield from common.matches("the call id", common.call_ids(turns), ".{1,40}")
    yield from common.at_most("tools", len(list_at(body, "tools")), 128)
    yield from common.need_tools(body, "tool_choice", "parallel_tool_calls")
    if body.get("tools") == []:
        yield "tools may not be an empty list"
    if body.get("stream_options") and not body.get("stream"):
        yield "stream_options is only allowed with stream"


def _other_hosts(request: Request) -> Iterator[str]:
    body = request.body
    if request.host in ("groq", "fireworks") and _output_type(body) != "text" and body.get("tools"):
        yield "response_format cannot be combined with tools"
    if request.host == "groq":
        for key in ("logprobs", "logit_bias"):
            if body.get(key):
                yield f"{key} is not supported"
    if request.host == "deepseek" and _output_type(body) == "json_schema":
        yield "the response_format json_schema is not supported"
